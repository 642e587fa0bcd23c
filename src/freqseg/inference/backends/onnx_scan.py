"""The selective scan in an ONNX graph, where it is a marker node.

ONNX has no fused scan. On the CPU the graph is partitioned at the markers, and the numba kernel
runs between the partitions. Elsewhere, and in an exported file, a marker becomes a loop.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from onnx import helper

from freqseg.inference.backends.onnx_nodes import get_shape, list_input_names, select_required_nodes

SCAN_DOMAIN = "freqseg.scan"
SCAN_OPERATOR = "SelectiveScan"
"""Its inputs and its output are those of `selective_scan`."""

_SCAN_FUNCTION = f"""
<domain: "{SCAN_DOMAIN}", opset_import: ["" : 20]>
{SCAN_OPERATOR} (values, raw_steps, rates, writes, reads, orders) => (output) {{
    axis_0 = Constant<value_ints = [0]>()
    axis_1 = Constant<value_ints = [1]>()
    axis_2 = Constant<value_ints = [2]>()
    axis_3 = Constant<value_ints = [3]>()
    steps = Softplus(raw_steps)
    shared_values = Unsqueeze(values, axis_1)
    inputs = Mul(steps, shared_values)
    indices = Unsqueeze(orders, axis_2)
    # From (B, K, L, C) to (K, L, B, 1, C), in scan order.
    {
    "".join(
        f'''
    transposed_{name} = Transpose<perm = [1, 2, 0, 3]>({name})
    gathered_{name} = GatherND<batch_dims = 1>(transposed_{name}, indices)
    ordered_{name} = Unsqueeze(gathered_{name}, axis_3)'''
        for name in ("steps", "inputs", "writes", "reads")
    )
}
    write_columns = Transpose<perm = [0, 1, 2, 4, 3]>(ordered_writes)
    batch_rates = Unsqueeze(rates, axis_1)
    direction_count = Shape<end = 1>(rates)
    batch_size = Shape<end = 1>(values)
    state_size = Shape<start = 1>(rates)
    state_shape = Concat<axis = 0>(direction_count, batch_size, state_size)
    zeros = ConstantOfShape(state_shape)
    final_state, ordered_outputs = Scan<
        num_scan_inputs = 4, scan_input_axes = [1, 1, 1, 1], scan_output_axes = [1],
        body = advance (state, step, input, write, read) => (
            float[?, ?, ?, ?] next_state, float[?, ?, ?, ?] token_output
        ) {{
            exponent = Mul(step, batch_rates)
            decay = Exp(exponent)
            decayed_state = Mul(decay, state)
            increment = Mul(write, input)
            next_state = Add(decayed_state, increment)
            token_output = MatMul(read, next_state)
        }}
    >(zeros, ordered_steps, ordered_inputs, write_columns, ordered_reads)
    length = Shape<start = 1>(orders)
    tokens, positions = TopK<largest = 0>(orders, length)
    inverse_indices = Unsqueeze(positions, axis_2)
    outputs = GatherND<batch_dims = 1>(ordered_outputs, inverse_indices)
    summed_axes = Concat<axis = 0>(axis_0, axis_3)
    total = ReduceSum<keepdims = 0>(outputs, summed_axes)
    output = Transpose<perm = [1, 0, 2]>(total)
}}"""


def has_scan_nodes(model: onnx.ModelProto) -> bool:
    return any(node.domain == SCAN_DOMAIN for node in model.graph.node)


def inline_scan_nodes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return `model` with each scan as a loop of standard operators. This modifies `model`."""
    if has_scan_nodes(model):
        model.functions.append(onnx.parser.parse_function(_SCAN_FUNCTION))
        model = onnx.inliner.inline_local_functions(model)
    opsets = [opset for opset in model.opset_import if opset.domain != SCAN_DOMAIN]
    model.ClearField("opset_import")
    model.opset_import.extend(opsets)
    return model


@dataclass(frozen=True)
class _Partition:
    nodes: list[onnx.NodeProto]
    input_names: list[str]
    output_names: list[str]
    scans: list[onnx.NodeProto]
    """They run after `nodes`, and do not depend on each other."""


class PartitionedSession:
    """Runs `model` on one image, with the fused scan. It has `InferenceSession.run`'s signature."""

    def __init__(
        self,
        model: onnx.ModelProto,
        create_session: Callable[[onnx.ModelProto], onnxruntime.InferenceSession],
        thread_count: int,
    ) -> None:
        self._thread_count = thread_count
        self._steps: list[tuple[_Partition, onnxruntime.InferenceSession]] = []
        # One run gives each partition's input shapes, which lets ONNX Runtime optimise it.
        values = {value.name: _create_example_input(value) for value in model.graph.input}
        for partition in _partition_graph(model.graph):
            session = create_session(_build_partition_model(model, partition, values))
            self._steps.append((partition, session))
            self._run_partition(partition, session, values)

    def run(self, output_names: Sequence[str], inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        values = dict(inputs)
        for partition, session in self._steps:
            self._run_partition(partition, session, values)
        return [values[name] for name in output_names]

    def _run_partition(
        self,
        partition: _Partition,
        session: onnxruntime.InferenceSession,
        values: dict[str, np.ndarray],
    ) -> None:
        from freqseg.networks import scan_arrays  # Imports numba, which is slow.

        outputs = session.run(None, {name: values[name] for name in partition.input_names})
        values.update(zip(partition.output_names, outputs, strict=True))
        arguments = [[values[name] for name in scan.input] for scan in partition.scans]
        outputs = scan_arrays(arguments, self._thread_count)
        values.update(zip((scan.output[0] for scan in partition.scans), outputs, strict=True))


def _partition_graph(graph: onnx.GraphProto) -> list[_Partition]:
    """Group the nodes by their depth, the number of consecutive scans that they depend on.

    Nodes that depend only on weights and shapes are repeated in each partition that needs them,
    where they are folded to constants.
    """
    depth_by_name = {value.name: 0 for value in graph.input}
    static_names = {"", *(tensor.name for tensor in graph.initializer)}
    nodes = []
    for node in graph.node:
        input_names = list_input_names(node)
        depth = max((depth_by_name.get(name, 0) for name in input_names), default=0)
        depth_by_name |= dict.fromkeys(node.output, depth + (node.domain == SCAN_DOMAIN))
        if node.op_type == "Shape" or static_names.issuperset(input_names):
            static_names.update(node.output)
        nodes.append((node, depth))
    partitions = []
    required_names = {value.name for value in graph.output}
    for partition_depth in range(max(depth_by_name.values()), -1, -1):
        layer = [node for node, depth in nodes if depth == partition_depth]
        scans = [node for node in layer if node.domain == SCAN_DOMAIN]
        required_names.update(name for scan in scans for name in scan.input)
        local_names = {name for node in layer if node.domain != SCAN_DOMAIN for name in node.output}
        output_names = sorted(required_names & local_names)
        available_names = local_names | static_names
        selected_nodes, read_names = select_required_nodes(
            [node for node, _ in nodes if node.output[0] in available_names], output_names
        )
        input_names = sorted(read_names & depth_by_name.keys() - available_names)
        required_names.update(input_names)
        partitions.append(_Partition(selected_nodes, input_names, output_names, scans))
    return partitions[::-1]


def _create_example_input(value: onnx.ValueInfoProto) -> np.ndarray:
    dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    return np.ones([size or 1 for size in get_shape(value)], dtype)


def _build_partition_model(
    model: onnx.ModelProto, partition: _Partition, values: dict[str, np.ndarray]
) -> onnx.ModelProto:
    read_names = {name for node in partition.nodes for name in list_input_names(node)}
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(values[name].dtype), values[name].shape
        )
        for name in partition.input_names
    ]
    graph = helper.make_graph(
        partition.nodes,
        model.graph.name,
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in partition.output_names],
        [tensor for tensor in model.graph.initializer if tensor.name in read_names],
    )
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
