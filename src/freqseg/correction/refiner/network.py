"""Inference with the bundled refiner, in ONNX Runtime. The GUI calls it in a worker process."""

from functools import cache

import numpy as np
import onnx

from freqseg.correction.refiner.crop_selection import REFINER_INPUT_SIZE
from freqseg.correction.refiner.inputs import PLANE_COUNT
from freqseg.filesystem import RESOURCES
from freqseg.inference import OnnxSession, get_graph_name, load_graph
from freqseg.models import read_weight_arrays

REFINER_DIRECTORY = RESOURCES / "refiner"
_INPUT_SHAPE = (REFINER_INPUT_SIZE, REFINER_INPUT_SIZE, PLANE_COUNT)
_OUTPUT_NAME = "logits"


def predict_refiner_logits(planes: np.ndarray) -> np.ndarray:
    """Map `RefinerInput.build_planes()`, uint8 (S, S, 10), to float32 logits (S, S)."""
    return _load_session().run_graph(planes[None])[_OUTPUT_NAME][0, 0]


def preload_refiner() -> None:
    """Load and warm up the network before the first click."""
    predict_refiner_logits(np.zeros(_INPUT_SHAPE, np.uint8))


def get_refiner_graph_name() -> str:
    return get_graph_name("refiner", read_weight_arrays(REFINER_DIRECTORY), _INPUT_SHAPE)


def trace_refiner() -> onnx.ModelProto:
    import torch

    from freqseg.inference import trace_module
    from freqseg.networks import Refiner, convert_to_network_input

    network, weights = Refiner().eval(), read_weight_arrays(REFINER_DIRECTORY)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return trace_module(
        network,
        lambda planes: {_OUTPUT_NAME: network(convert_to_network_input(planes))},
        _INPUT_SHAPE,
        np.uint8,
    )


@cache
def _load_session() -> OnnxSession:
    graph = load_graph(get_refiner_graph_name(), trace_refiner)
    weights = read_weight_arrays(REFINER_DIRECTORY)
    # The input is too small to gain from a GPU, and several threads would stall at their barriers
    # while background predictions occupy the cores.
    return OnnxSession(graph, weights, [_OUTPUT_NAME], thread_count=1, batch_size=1)
