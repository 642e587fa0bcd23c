"""The frozen encoders that a few-shot head is trained on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from freqseg.models import Card, find_model, read_card, read_weights
from freqseg.networks import DINOV2_WEIGHTS, FewShotConfig, FewShotNetwork

_ENCODER_MODEL = "fbnet-skin"
"""The bundled model whose encoder provides features without a download."""
_SIZE_STEP, _SIZE_RANGE = 64, (128, 512)


class Encoders(NamedTuple):
    network: FewShotNetwork
    """Its head is untrained."""
    config: FewShotConfig
    source_card: Card
    """The card of the bundled model that the convolutional encoder is from."""


def select_input_size(image_size: int) -> int:
    """Return the network's input size for images whose longer side is `image_size`."""
    return int(np.clip(round(image_size / _SIZE_STEP) * _SIZE_STEP, *_SIZE_RANGE))


def load_encoders(
    class_count: int, size: int, dinov2: bool | None, device: torch.device
) -> Encoders:
    """`dinov2=None` uses DINOv2 if it has been downloaded."""
    directory = find_model(_ENCODER_MODEL)
    card = read_card(directory)
    config = FewShotConfig(
        encoder=card.config["encoder"],
        dinov2=DINOV2_WEIGHTS.find_local_path() is not None if dinov2 is None else dinov2,
    )
    network = FewShotNetwork(config, class_count, size, pretrained=False)
    network.exclusive_class_count = class_count
    network.encoder.load_state_dict(read_module_state(directory, "encoder"))
    return Encoders(network.eval().move_to_device(device), config, card)


def read_module_state(model_directory: Path, module_name: str) -> dict[str, torch.Tensor]:
    weights, prefix = read_weights(model_directory, read_card(model_directory)), f"{module_name}."
    return {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}
