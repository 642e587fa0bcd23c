"""Queries on the nodes and values of an ONNX graph."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import onnx


def iter_nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Yield `nodes`, and the nodes in their branches and loop bodies."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from iter_nested_nodes(attribute.g.node)


def get_shape(value: onnx.ValueInfoProto) -> list[Any]:
    """Return the tensor's shape with None for symbolic axes; empty if its rank is unknown."""
    dimensions = value.type.tensor_type.shape.dim
    return [dimension.dim_value if dimension.dim_value > 0 else None for dimension in dimensions]


def list_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Return the inputs that a caller must give. Older exporters also list the weights."""
    weight_names = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weight_names]


def list_input_names(node: onnx.NodeProto) -> list[str]:
    """Return the names that `node` reads, also inside its branches and loop bodies."""
    return [name for inner_node in iter_nested_nodes([node]) for name in inner_node.input]


def select_required_nodes(
    nodes: Sequence[onnx.NodeProto], output_names: Iterable[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """Return the `nodes` that `output_names` depend on, in order, and all names that they read."""
    required_names, required_nodes = set(output_names), []
    for node in reversed(nodes):
        if required_names.intersection(node.output):
            required_nodes.append(node)
            required_names.update(list_input_names(node))
    return required_nodes[::-1], required_names
