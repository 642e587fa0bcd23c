"""Update resources/graphs, the weightless ONNX graphs of the bundled networks.

Usage: python scripts/generate_graphs.py [--all]

It adds the graphs of new architectures and deletes unused ones. Give --all after changing a
network's forward pass or the tracing, which a graph's name does not reflect.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

from freqseg.correction.propagation import features
from freqseg.correction.refiner.network import get_refiner_graph_name, trace_refiner
from freqseg.inference.backends.onnx_graphs import (
    BUNDLED_GRAPHS_DIRECTORY,
    get_card_graph_name,
    write_graph,
)
from freqseg.models import Card, find_bundled_models, read_card, read_weight_arrays


def trace_model(directory: Path, card: Card) -> onnx.ModelProto:
    from freqseg.inference.backends.onnx_tracing import trace_card_network
    from freqseg.models import load_network

    return trace_card_network(card, load_network(directory, card), card.maps)


def main(replace_all: bool) -> None:
    tracers: dict[str, Callable[[], onnx.ModelProto]] = {get_refiner_graph_name(): trace_refiner}
    for size in features.FEATURE_SIZES:
        tracers[features.get_encoder_graph_name(size)] = partial(features.trace_encoder, size)
    for directory in find_bundled_models().values():
        card = read_card(directory)
        name = get_card_graph_name(card, read_weight_arrays(directory, card))
        tracers[name] = partial(trace_model, directory, card)
    for name, trace_graph in tracers.items():
        path = BUNDLED_GRAPHS_DIRECTORY / name
        if replace_all or not path.exists():
            write_graph(path, trace_graph())
            print(f"Wrote {name}, {path.stat().st_size // 1024} KiB")
    for path in BUNDLED_GRAPHS_DIRECTORY.iterdir():
        if path.name not in tracers:
            path.unlink()
            print(f"Deleted {path.name}")


if __name__ == "__main__":
    main(replace_all="--all" in sys.argv[1:])
