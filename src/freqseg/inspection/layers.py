"""The descriptions of a network's layers, and of the maps computed from them. Imports no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from freqseg.networks import MapSpace, MapSpec

type TensorLayout = Literal["NCHW", "NHWC", "NLC"]
"""NLC is a row-major square grid of tokens, after any class and register tokens."""

_DEFAULT_LAYER_HEIGHT = 32

ACTIVATIONS_MAP = MapSpec(
    "activations",
    "Layer activations",
    "image",
    (None, None),
    "The output of one layer.",
    "activation",
)
GRAD_CAM_MAP = MapSpec(
    "grad_cam",
    "Seg-Grad-CAM",
    "image",
    (0, 1),
    "Where a layer's activations raise the logits of the predicted class, relative to the maximum.",
    "relevance",
)


@dataclass(frozen=True)
class LayerInfo:
    name: str
    """The module's name in `model.network`, or in the `nn.Module` that was imported."""
    module_type: str
    shape: tuple[int, int, int]
    """Channels, height and width of its output."""
    layout: TensorLayout
    space: MapSpace


def select_default_layer(layers: Sequence[LayerInfo]) -> LayerInfo:
    """Return the last image-space layer whose height is nearest to 32, usually a decoder stage.

    A bottleneck is too coarse to locate anything, and the last layers only repeat the mask.
    """
    return min(
        reversed(layers),
        key=lambda layer: (
            layer.space != "image",
            abs(math.log(layer.shape[1] / _DEFAULT_LAYER_HEIGHT)),
        ),
    )
