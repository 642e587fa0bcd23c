"""Tracing of a torch module to an ONNX graph whose inputs include the module's weights."""

import io
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any
from unittest import mock

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from freqseg.errors import FreqsegError
from freqseg.inference.backends.onnx_graphs import (
    BATCH_AXIS,
    INPUT_NAME,
    OUTPUT_NAME,
    format_map_output_name,
)
from freqseg.inference.backends.onnx_nodes import iter_nested_nodes
from freqseg.inference.backends.onnx_operators import OperatorMode
from freqseg.inference.backends.onnx_session import OnnxSession
from freqseg.inference.backends.onnx_switches import (
    SWITCH_DOMAIN,
    SWITCH_OPERATOR,
    format_switch_input_name,
)
from freqseg.inference.backends.real_fft import RealFftMode
from freqseg.inference.backends.torch_backend import predict_probabilities
from freqseg.models import Card
from freqseg.networks import LazyTensor, MapRecorder, Network, evaluate_tensor

type TracedFunction = Callable[[Tensor], dict[str, Tensor]]
"""Maps the input to the outputs by name."""

_OPSET_VERSION = 20
_MAX_RELATIVE_ERROR = 1e-3


def trace_card_network(card: Card, network: Network, map_names: Collection[str]) -> onnx.ModelProto:
    """Return the graph from uint8 (B, size, size, 3) to the probabilities and `map_names`."""

    def compute_outputs(pixels: Tensor) -> dict[str, Tensor]:
        recorder = _TracingRecorder(map_names)
        probabilities = predict_probabilities(network, pixels, card.outputs.extra_views, recorder)
        return {OUTPUT_NAME: probabilities} | {
            format_map_output_name(name, stage): stages[stage]
            for name, stages in recorder.recorded.items()
            for stage in sorted(stages)
        }

    size = card.preprocessing.size
    return trace_module(network, compute_outputs, (size, size, 3), np.uint8)


def trace_module(
    module: nn.Module,
    compute_outputs: TracedFunction,
    image_shape: Sequence[int],
    dtype: Any,
    batch_size: int | None = None,
) -> onnx.ModelProto:
    """Trace `compute_outputs`, which calls `module`, for inputs of shape (B, *image_shape).

    Each tensor of `module.state_dict()` that is used becomes a graph input of that name. The
    batch axis is dynamic unless `batch_size` is given. Raise if the graph's first output differs
    from torch's on other images, as after data-dependent control flow.
    """
    example_count, test_count = batch_size or 1, batch_size or 2
    values = np.random.default_rng(0).integers(0, 256, (example_count + test_count, *image_shape))
    images = torch.from_numpy((values if dtype == np.uint8 else values / 255).astype(dtype))
    example_images, test_images = images[:example_count], images[example_count:]
    buffer = io.BytesIO()
    # After a failure the exporter's log prints the whole graph to stdout. The exporter enables the
    # log if this function is truthy, without calling it.
    torch._C._jit_set_onnx_log_enabled(False)
    disabled_log = mock.patch.object(torch._C, "_jit_is_onnx_log_enabled", False)
    with torch.no_grad(), warnings.catch_warnings(), disabled_log:
        # Tracer warnings are covered by the comparison below. This exporter is deprecated, but the
        # one based on torch.export needs onnxscript and cannot run the networks' Python code as is.
        warnings.simplefilter("ignore")
        expected_outputs = compute_outputs(test_images)
        torch.onnx.export(
            _TracedModule(module, compute_outputs).eval(),
            (example_images,),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET_VERSION,
            export_params=False,
            # Otherwise weights that happen to be equal are merged into one input.
            keep_initializers_as_inputs=True,
            do_constant_folding=False,
            input_names=[INPUT_NAME],
            output_names=list(expected_outputs),
            dynamic_axes=None
            if batch_size
            else {name: {0: BATCH_AXIS} for name in (INPUT_NAME, *expected_outputs)},
        )
    graph = onnx.load_from_string(buffer.getvalue())
    _remove_wrapper_names(graph.graph)
    name, expected = next(iter(expected_outputs.items()))
    session = OnnxSession(graph, get_state_arrays(module), [name], thread_count=1)
    error = np.abs(session.run_graph(test_images.numpy())[name] - expected.numpy()).mean()
    if not error <= _MAX_RELATIVE_ERROR * max(1, float(expected.abs().mean())):
        raise FreqsegError(f"the traced graph's output differs from torch's by {error:.3g}")
    return graph


def get_state_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


class _SwitchMarker(torch.autograd.Function):
    """Returns its first input, and exports as the marker node of `onnx_switches`."""

    @staticmethod
    def forward(context: Any, if_on: Tensor, if_off: Tensor, input_name: str) -> Tensor:
        return if_on.clone()

    @staticmethod
    def symbolic(graph: Any, if_on: Any, if_off: Any, input_name: str) -> Any:
        marker = graph.op(f"{SWITCH_DOMAIN}::{SWITCH_OPERATOR}", if_on, if_off, input_s=input_name)
        return marker.setType(if_on.type())


class _TracingRecorder(MapRecorder):
    def select_branch(
        self, switch_name: str, stage: int, if_on: LazyTensor, if_off: LazyTensor
    ) -> Tensor:
        input_name = format_switch_input_name(switch_name, stage)
        return _SwitchMarker.apply(evaluate_tensor(if_on), evaluate_tensor(if_off), input_name)


class _TracedModule(nn.Module):
    def __init__(self, module: nn.Module, compute_outputs: TracedFunction) -> None:
        super().__init__()
        self.traced = module
        self._compute_outputs = compute_outputs

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        with RealFftMode(), OperatorMode():
            return tuple(self._compute_outputs(images).values())


def _remove_wrapper_names(graph: onnx.GraphProto) -> None:
    """Name the weights as in the wrapped module, and drop the node names and stack traces."""
    for value in graph.input:
        value.name = value.name.removeprefix("traced.")
    for node in iter_nested_nodes(graph.node):
        node.input[:] = [name.removeprefix("traced.") for name in node.input]
        node.ClearField("name")
        node.ClearField("doc_string")
