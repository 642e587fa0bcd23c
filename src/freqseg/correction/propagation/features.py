"""Dense image features from the encoder of a bundled model, in ONNX Runtime."""

from functools import cache, partial
from typing import Any

import numpy as np
import onnx

from freqseg.images import resize_image, resize_to_square_rgb
from freqseg.inference import OnnxSession, get_graph_name, load_graph
from freqseg.models import find_model, read_card, read_weight_arrays

FRAME_FEATURE_SIZE = 320
CROP_FEATURE_SIZE = 192
FEATURE_SIZES = (FRAME_FEATURE_SIZE, CROP_FEATURE_SIZE)
"""The input sizes whose graphs are bundled."""
_ENCODER_MODEL = "fbnet-polyp"
_GAIN_BY_STAGE = {1: 0.5, 2: 0.7, 3: 1.0, 4: 1.0, 5: 1.0}
"""These stages of EfficientNet-B0 have strides 4, 8, 16, 16 and 32."""
_OUTPUT_NAMES = {stage: f"stage{stage}" for stage in _GAIN_BY_STAGE}

type FeatureMaps = list[np.ndarray]
"""float32 (h, w, C) maps that cover the same image, the finest first."""


def extract_features(pixels: np.ndarray, size: int) -> FeatureMaps:
    """Return the colours and the unit-length encoder features of `pixels` at (size, size)."""
    image = resize_to_square_rgb(pixels, size)
    stages = _load_session(size).run_graph(image[None]).values()
    maps = [resize_image(image, (size // 4, size // 4)) / np.float32(255)]
    for stage, gain in zip(stages, _GAIN_BY_STAGE.values(), strict=True):
        vectors = stage[0] * (gain / (np.linalg.norm(stage[0], axis=0) + np.float32(1e-6)))
        maps.append(np.ascontiguousarray(vectors.transpose(1, 2, 0)))
    return maps


def get_encoder_graph_name(size: int) -> str:
    return get_graph_name("propagation", _read_encoder_weights(), size, list(_GAIN_BY_STAGE))


def trace_encoder(size: int) -> onnx.ModelProto:
    from freqseg.inference import trace_module
    from freqseg.models import load_network
    from freqseg.networks import convert_to_network_input

    directory = find_model(_ENCODER_MODEL)
    network = load_network(directory, read_card(directory)).eval()
    encoder: Any = network.get_submodule("encoder")

    def compute_outputs(pixels: Any) -> dict[str, Any]:
        images = encoder.standardise(convert_to_network_input(pixels))
        features, outputs = encoder.body.bn1(encoder.body.conv_stem(images)), {}
        for stage in range(max(_GAIN_BY_STAGE) + 1):
            features = outputs[stage] = encoder.body.blocks[stage](features)
        return {name: outputs[stage] for stage, name in _OUTPUT_NAMES.items()}

    return trace_module(network, compute_outputs, (size, size, 3), np.uint8)


@cache
def _read_encoder_weights() -> dict[str, np.ndarray]:
    directory = find_model(_ENCODER_MODEL)
    weights = read_weight_arrays(directory, read_card(directory))
    return {name: array for name, array in weights.items() if name.startswith("encoder.")}


@cache
def _load_session(size: int) -> OnnxSession:
    graph = load_graph(get_encoder_graph_name(size), partial(trace_encoder, size))
    return OnnxSession(graph, _read_encoder_weights(), list(_OUTPUT_NAMES.values()), batch_size=1)
