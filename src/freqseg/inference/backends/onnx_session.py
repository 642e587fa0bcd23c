"""An ONNX Runtime session on the CPU or on an installed GPU provider."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnxruntime

from freqseg.errors import FreqsegError
from freqseg.inference.backends.hardware import get_thread_count, is_out_of_memory
from freqseg.inference.backends.onnx_graphs import BATCH_AXIS, build_runnable_graph
from freqseg.inference.backends.onnx_nodes import list_inputs
from freqseg.inference.backends.onnx_scan import PartitionedSession, has_scan_nodes
from freqseg.inference.backends.onnx_switches import format_switch_input_name
from freqseg.networks import Knockouts

_CPU_PROVIDER = "CPUExecutionProvider"
_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
_FATAL_LOG_LEVEL = 4


def find_gpu_provider(device: str) -> str | None:
    """Return the installed GPU provider that serves `device`, "auto" or "cuda[:N]", if any."""
    if device.partition(":")[0] not in ("auto", "cuda"):
        return None
    installed_providers = onnxruntime.get_available_providers()
    return next((name for name in _GPU_PROVIDERS if name in installed_providers), None)


class OnnxSession:
    """Computes `output_names` of `graph`. Several threads may call `run_graph` at once."""

    def __init__(
        self,
        graph: onnx.ModelProto,
        weights: Mapping[str, np.ndarray] | None,
        output_names: Sequence[str],
        device: str = "cpu",
        thread_count: int | None = None,
        batch_size: int | None = None,
        is_switchable: bool = False,
    ) -> None:
        """`weights` is None for a graph that contains them. A fixed `batch_size` lets ONNX Runtime
        fold the shape arithmetic. Knock-outs require `is_switchable`."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_LOG_LEVEL  # Errors are also raised.
        options.intra_op_num_threads = thread_count or get_thread_count()
        # Threads that spin after a run take the cores from decoding and from the GUI.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if batch_size:
            options.add_free_dimension_override_by_name(BATCH_AXIS, batch_size)
        providers: list[str | tuple[str, dict[str, int]]] = [_CPU_PROVIDER]
        if gpu_provider := find_gpu_provider(device):
            providers.insert(0, (gpu_provider, {"device_id": int(device.partition(":")[2] or 0)}))
        is_partitioned = batch_size == 1 and not gpu_provider and has_scan_nodes(graph)
        if weights is not None:
            graph = build_runnable_graph(
                graph, weights, output_names, is_switchable, keep_scan_nodes=is_partitioned
            )
        self._output_names = list(output_names)
        self._input_name, *self._switch_names = (value.name for value in list_inputs(graph.graph))

        def create_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
            return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)

        self._session: PartitionedSession | onnxruntime.InferenceSession
        if is_partitioned:
            self._session = PartitionedSession(graph, create_session, options.intra_op_num_threads)
            self.is_on_gpu = False
        else:
            self._session = session = create_session(graph)
            # A provider whose libraries are missing is dropped without an error.
            self.is_on_gpu = session.get_providers()[0] != _CPU_PROVIDER
        if device not in ("auto", "cpu") and not self.is_on_gpu:
            raise FreqsegError(f"{device}: ONNX Runtime has no working provider for this device")

    def run_graph(
        self, images: np.ndarray, knockouts: Knockouts = frozenset()
    ) -> dict[str, np.ndarray]:
        inputs = {self._input_name: images} | dict.fromkeys(self._switch_names, np.array(True))
        inputs |= {format_switch_input_name(*switch): np.array(False) for switch in knockouts}
        try:
            outputs = self._session.run(self._output_names, inputs)
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise
        return dict(zip(self._output_names, outputs, strict=True))
