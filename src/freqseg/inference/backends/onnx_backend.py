"""The ONNX Runtime backend for torch networks. With a stored graph it imports no torch."""

import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import repeat

import numpy as np
import onnx

from freqseg.errors import wrap_errors
from freqseg.inference.backends.base import ModelSource, Prediction
from freqseg.inference.backends.hardware import get_thread_count
from freqseg.inference.backends.onnx_graphs import OUTPUT_NAME, get_card_graph_name, load_graph
from freqseg.inference.backends.onnx_nodes import get_shape
from freqseg.inference.backends.onnx_session import OnnxSession, find_gpu_provider
from freqseg.models import Card, read_weight_arrays
from freqseg.networks import Knockouts

_MAX_SESSION_COUNT = 3
_GPU_BATCH_SIZE = 8
_MAX_CPU_STREAM_COUNT = 16


class OnnxBackend:
    """On the CPU, one image uses all threads, and a batch runs as one single-threaded stream per
    image, which avoids the synchronisation between threads after every layer."""

    runs_torch_module = False

    def __init__(self, source: ModelSource, device: str) -> None:
        self._source = source
        self._weights = self._read_weights()
        self._graph = self._load_graph()
        self._add_pretrained_weights()
        self._get_session = lru_cache(_MAX_SESSION_COUNT)(self._create_session)
        self._session_lock = threading.Lock()
        self._requested_device = device
        is_on_gpu = device != "cpu" and self._get_session(frozenset(), False, False).is_on_gpu
        self.device = device.replace("auto", "cuda") if is_on_gpu else "cpu"
        self.device_name = f"GPU ({find_gpu_provider(device)})" if is_on_gpu else "CPU"
        stream_count = min(get_thread_count(), _MAX_CPU_STREAM_COUNT)
        self.batch_size = _GPU_BATCH_SIZE if is_on_gpu else stream_count

    def predict(
        self,
        images: np.ndarray,
        map_names: Collection[str] = (),
        knockouts: Knockouts = frozenset(),
    ) -> Prediction:
        is_stream = self.device == "cpu" and len(images) > 1
        with self._session_lock:
            session = self._get_session(frozenset(map_names), is_stream, bool(knockouts))
        if not is_stream:
            outputs = session.run_graph(images, knockouts)
        else:
            with ThreadPoolExecutor(self.batch_size) as pool:
                parts = list(pool.map(session.run_graph, images[:, None], repeat(knockouts)))
            outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        prediction = Prediction(outputs.pop(OUTPUT_NAME))
        for output_name, values in outputs.items():
            map_name, _, stage = output_name.rpartition(":")
            prediction.maps.setdefault(map_name, {})[int(stage)] = values
        return prediction

    def _create_session(
        self, map_names: frozenset[str], is_stream: bool, is_switchable: bool
    ) -> OnnxSession:
        output_names = [
            value.name
            for value in self._graph.graph.output
            if value.name == OUTPUT_NAME or value.name.rpartition(":")[0] in map_names
        ]
        device = self._requested_device
        return OnnxSession(
            self._graph,
            self._weights,
            output_names,
            device,
            thread_count=max(1, get_thread_count() // self.batch_size) if is_stream else None,
            batch_size=None if find_gpu_provider(device) else 1,
            is_switchable=is_switchable,
        )

    def _load_graph(self) -> onnx.ModelProto:
        card = self._source.card

        def trace_graph() -> onnx.ModelProto:
            from freqseg.inference.backends.onnx_tracing import trace_card_network

            network = self._source.get_network()
            with wrap_errors(card.name, "cannot be converted to ONNX"):
                return trace_card_network(card, network, card.maps)

        return load_graph(get_card_graph_name(card, self._weights), trace_graph)

    def _read_weights(self) -> dict[str, np.ndarray]:
        source = self._source
        if source.directory and has_readable_weights(source.card):
            return read_weight_arrays(source.directory, source.card)
        from freqseg.inference.backends.onnx_tracing import get_state_arrays

        return get_state_arrays(source.get_network())

    def _add_pretrained_weights(self) -> None:
        """Read the frozen encoders, which the weights file omits."""
        config = self._source.card.create_network_config()
        for prefix, weights in config.get_pretrained_weights().items():
            shapes = {
                value.name.removeprefix(prefix): get_shape(value)
                for value in self._graph.graph.input
                if value.name.startswith(prefix) and value.name not in self._weights
            }
            arrays = weights.read_arrays(shapes)
            self._weights |= {prefix + name: array for name, array in arrays.items()}


def has_readable_weights(card: Card) -> bool:
    """Return whether all weights of `card`, with its frozen encoders, load without torch."""
    config = card.create_network_config()
    return len(config.downloads()) == len(config.get_pretrained_weights())
