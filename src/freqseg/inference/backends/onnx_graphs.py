"""Weightless ONNX graphs: their storage, and their combination with weights.

A graph depends on the architecture only, so models that differ in their weights share one. The
bundled architectures' graphs are in resources/graphs. Any other is traced once and cached.
"""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Mapping
from compression import zstd
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import platformdirs

from freqseg.filesystem import RESOURCES, atomic_write
from freqseg.inference.backends.onnx_nodes import select_required_nodes
from freqseg.inference.backends.onnx_scan import inline_scan_nodes
from freqseg.inference.backends.onnx_switches import SWITCH_DOMAIN, lower_switch_nodes
from freqseg.models import Card

INPUT_NAME = "images"
OUTPUT_NAME = "probabilities"
BATCH_AXIS = "batch"
BUNDLED_GRAPHS_DIRECTORY = RESOURCES / "graphs"
_COMPRESSION_LEVEL = 12


def format_map_output_name(map_name: str, stage: int) -> str:
    return f"{map_name}:{stage}"


def get_card_graph_name(card: Card, weights: Mapping[str, np.ndarray]) -> str:
    """Return the file name of the graph that `trace_card_network` gives with all maps."""
    return get_graph_name(
        card.network,
        weights,
        card.create_network_config().model_dump(mode="json", exclude_defaults=True),
        card.preprocessing.size,
        card.outputs.model_dump(mode="json", exclude={"min_object_fraction"}),
        list(card.maps),
        len(card.output_names),
    )


def get_graph_name(network: str, weights: Mapping[str, np.ndarray], *settings: Any) -> str:
    """Return a file name that changes with the shapes of `weights` and the JSON `settings`."""
    shapes = {name: array.shape for name, array in weights.items()}
    digest = hashlib.sha256(json.dumps([shapes, settings], sort_keys=True).encode()).hexdigest()
    return f"{network}-{digest[:16]}.onnx.zst"


def load_graph(name: str, trace_graph: Callable[[], onnx.ModelProto]) -> onnx.ModelProto:
    """Return the bundled or cached graph `name`; else call `trace_graph` and cache its result."""
    with suppress(FileNotFoundError):
        return _read_graph(BUNDLED_GRAPHS_DIRECTORY / name)
    cache_directory = os.environ.get("FREQSEG_CACHE") or platformdirs.user_cache_dir(
        "napari-freqseg", appauthor=False
    )
    cached_path = Path(cache_directory) / "graphs" / _compute_source_digest() / name
    with suppress(OSError, zstd.ZstdError):
        return _read_graph(cached_path)
    graph = trace_graph()
    with suppress(OSError):  # A read-only cache costs only time.
        write_graph(cached_path, graph)
    return graph


def write_graph(path: Path, graph: onnx.ModelProto) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(zstd.compress(graph.SerializeToString(), _COMPRESSION_LEVEL))


def build_runnable_graph(
    graph: onnx.ModelProto,
    weights: Mapping[str, np.ndarray],
    output_names: Collection[str],
    is_switchable: bool = False,
    keep_scan_nodes: bool = False,
) -> onnx.ModelProto:
    """Return a copy of `graph` that contains `weights` and computes only `output_names`.

    ONNX Runtime runs every node of a graph, so the nodes of other outputs are removed. With
    `is_switchable`, each switch of the network is a further input. With `keep_scan_nodes`, the
    result is for a `PartitionedSession`.
    """
    all_nodes, switch_inputs = lower_switch_nodes(graph.graph.node, is_switchable)
    nodes, required_names = select_required_nodes(all_nodes, output_names)
    inputs = [
        value for value in (*graph.graph.input, *switch_inputs) if value.name in required_names
    ]
    initializers = [
        onnx.numpy_helper.from_array(weights[value.name], value.name)
        for value in inputs
        if value.name in weights
    ]
    pruned_graph = onnx.helper.make_graph(
        nodes,
        graph.graph.name,
        [value for value in inputs if value.name not in weights],
        [value for value in graph.graph.output if value.name in output_names],
        [*graph.graph.initializer, *initializers],
    )
    opsets = [opset for opset in graph.opset_import if opset.domain != SWITCH_DOMAIN]
    model = onnx.helper.make_model(pruned_graph, ir_version=graph.ir_version, opset_imports=opsets)
    return model if keep_scan_nodes else inline_scan_nodes(model)


def _read_graph(path: Path) -> onnx.ModelProto:
    return onnx.load_from_string(zstd.decompress(path.read_bytes()))


@cache
def _compute_source_digest() -> str:
    """Return a digest of the code that a cached graph was traced from."""
    digest = hashlib.sha256(f"{version('timm')} {version('segmentation-models-pytorch')}".encode())
    backends_directory = Path(__file__).parent
    for directory in (backends_directory, backends_directory.parents[1] / "networks"):
        for path in sorted(directory.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
