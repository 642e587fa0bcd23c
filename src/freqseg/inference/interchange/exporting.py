"""Export of a model as a self-contained ONNX file."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write
from freqseg.inference.backends.onnx_graphs import (
    BATCH_AXIS,
    INPUT_NAME,
    OUTPUT_NAME,
    build_runnable_graph,
)
from freqseg.inference.backends.onnx_nodes import iter_nested_nodes
from freqseg.inference.backends.onnx_tracing import get_state_arrays, trace_card_network
from freqseg.inference.interchange.onnx_files import CARD_METADATA_KEY
from freqseg.inference.loading import load_model
from freqseg.inference.model import Model
from freqseg.inference.result import DEFAULT_THRESHOLD
from freqseg.models import Card

MASK_OUTPUT_NAME = "mask"
_NETWORK_INPUT, _NETWORK_OUTPUT = "network_input", "network_output"


def export_model(model: Model | str | Path, out: str | Path) -> Path:
    """Write `model` to the ONNX file `out`, with its card in the metadata.

    The input "images" is uint8 RGB (B, H, W, 3) of any size. The outputs are "probabilities",
    float32 (B, outputs, H, W), and "mask", uint8 (B, H, W).
    """
    path = Path(out)
    if path.suffix.lower() != ".onnx":
        raise FreqsegError(f"{path}: the file name must end in .onnx")
    model = load_model(model, "cpu", fast=False)
    card, network = model.card, model.get_torch_network().cpu()
    with wrap_errors(card.name, "cannot be converted to ONNX"):
        graph = trace_card_network(card, network, ())
    onnx_model = build_runnable_graph(graph, get_state_arrays(network), [OUTPUT_NAME])
    _add_resizing_and_mask(onnx_model.graph, card)
    helper.set_model_props(onnx_model, {CARD_METADATA_KEY: card.model_dump_json()})
    with wrap_errors(path, "could not be written"), atomic_write(path) as temporary_path:
        temporary_path.write_bytes(onnx_model.SerializeToString())
    return path


def _add_resizing_and_mask(graph: onnx.GraphProto, card: Card) -> None:
    """Make `graph` accept any image size, and add the thresholded mask as an output."""
    inner_names = {INPUT_NAME: _NETWORK_INPUT, OUTPUT_NAME: _NETWORK_OUTPUT}
    for node in iter_nested_nodes(graph.node):
        node.input[:] = [inner_names.get(name, name) for name in node.input]
        node.output[:] = [inner_names.get(name, name) for name in node.output]
    size, class_count = card.preprocessing.size, len(card.classes)
    constants = {
        "input_size": np.array(size, np.float32),
        "input_centres": (np.arange(size, dtype=np.float32)[:, None] + 0.5) / size,
        "zero": np.array(0, np.float32),
        "half": np.array(0.5, np.float32),
        "one": np.array(1, np.float32),
        "class_start": np.array([0]),
        "class_stop": np.array([class_count]),
        "class_axis": np.array([1]),
        "first_label": np.array(1),
        "background_label": np.array(0),
        "threshold": np.array(DEFAULT_THRESHOLD, np.float32),
    }
    graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    # Exclusive classes share the foreground probability; see `postprocess_outputs`.
    scores = "total" if card.outputs.exclusive else "maximum"
    scores += ", maximum" if card.uses_argmax else ""
    input_nodes_text = f"""
        float_images = Cast<to = {TensorProto.FLOAT}>({INPUT_NAME})
        planar_images = Transpose<perm = [0, 3, 1, 2]>(float_images)
        {_format_resampling_matrix("rows", 1)}
        {_format_resampling_matrix("columns", 2)}
        transposed_columns = Transpose(columns)
        resized_rows = MatMul(rows, planar_images)
        resized = MatMul(resized_rows, transposed_columns)
        rounded = Round(resized)
        interleaved = Transpose<perm = [0, 2, 3, 1]>(rounded)
        {_NETWORK_INPUT} = Cast<to = {TensorProto.UINT8}>(interleaved)"""
    output_nodes_text = f"""
        image_size = Shape<start = 1, end = 3>({INPUT_NAME})
        {OUTPUT_NAME} = Resize<mode = "linear", axes = [2, 3]>({_NETWORK_OUTPUT}, , , image_size)
        classes = Slice({OUTPUT_NAME}, class_start, class_stop, class_axis)
        total = ReduceSum<keepdims = 0>(classes, class_axis)
        maximum = ReduceMax<keepdims = 0>(classes, class_axis)
        foreground = Mean({scores})
        is_foreground = Greater(foreground, threshold)
        class_index = ArgMax<axis = 1, keepdims = 0>(classes)
        class_label = Add(class_index, first_label)
        labels = Where(is_foreground, class_label, background_label)
        {MASK_OUTPUT_NAME} = Cast<to = {TensorProto.UINT8}>(labels)"""
    nodes = [*_parse_nodes(input_nodes_text), *graph.node, *_parse_nodes(output_nodes_text)]
    for field_name in ("node", "input", "output"):
        graph.ClearField(field_name)
    graph.node.extend(nodes)
    axes = [BATCH_AXIS, "height", "width"]
    output_axes: list[str | int] = [BATCH_AXIS, len(card.output_names), "height", "width"]
    graph.input.append(helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, [*axes, 3]))
    graph.output.append(helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, output_axes))
    graph.output.append(helper.make_tensor_value_info(MASK_OUTPUT_NAME, TensorProto.UINT8, axes))


def _format_resampling_matrix(name: str, axis: int) -> str:
    """Return nodes for the (size, length) matrix `name` that resizes an axis like `resize_image`.

    Each new pixel averages a box of at least one old pixel. ONNX's Resize has no such filter.
    """
    return f"""
        {name}_shape = Shape<start = {axis}, end = {axis + 1}>({INPUT_NAME})
        {name}_count = Squeeze({name}_shape)
        {name}_length = Cast<to = {TensorProto.FLOAT}>({name}_count)
        {name}_scale = Div({name}_length, input_size)
        {name}_width = Max({name}_scale, one)
        {name}_radius = Mean({name}_width, one)
        {name}_old_centres = Range(half, {name}_length, one)
        {name}_new_centres = Mul(input_centres, {name}_length)
        {name}_offsets = Sub({name}_new_centres, {name}_old_centres)
        {name}_distances = Abs({name}_offsets)
        {name}_margins = Sub({name}_radius, {name}_distances)
        {name}_overlaps = Clip({name}_margins, zero, one)
        {name} = LpNormalization<p = 1, axis = 1>({name}_overlaps)"""


def _parse_nodes(text: str) -> list[onnx.NodeProto]:
    return list(onnx.parser.parse_graph(f"nodes () => () {{ {text} }}").node)
