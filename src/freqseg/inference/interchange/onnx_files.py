"""Inspection of an ONNX file: its tensor layouts, its final activation and an embedded card."""

from pathlib import Path
from typing import Any

import onnx

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.inference.backends.onnx_graphs import OUTPUT_NAME
from freqseg.inference.backends.onnx_nodes import get_shape, list_inputs
from freqseg.inference.interchange.options import NORMALIZATIONS, ImportOptions, ModelInspection
from freqseg.models import Card

CARD_METADATA_KEY = "freqseg.card"
_MAX_CHANNEL_COUNT = 256
_LAYOUT_OPERATORS = {"Identity", "Transpose", "Resize", "Cast", "Squeeze", "Unsqueeze", "Reshape"}


def read_onnx_file(path: Path) -> onnx.ModelProto:
    """Return the model with its external weight files, which must be in its own directory."""
    with wrap_errors(path, "not a readable ONNX file"):
        return onnx.load(path, format="protobuf")


def inspect_onnx_file(path: Path) -> ModelInspection:
    model = read_onnx_file(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if CARD_METADATA_KEY in metadata:
        with wrap_errors(path, "has an unreadable model card"):
            card = _adapt_exported_card(Card.model_validate_json(metadata[CARD_METADATA_KEY]))
        return ModelInspection(card.name, card.network, card.config, card=card)
    graph = model.graph
    inputs = list_inputs(graph)
    outputs = [value for value in graph.output if len(get_shape(value)) in (0, 3, 4)]
    if len(inputs) != 1 or len(get_shape(inputs[0])) != 4 or not outputs:
        raise FreqsegError(
            f"{path}: a segmentation model has one 4D input and an image as output, got inputs "
            f"{list(map(get_shape, inputs))} and outputs {list(map(get_shape, graph.output))}"
        )
    config = _get_input_fields(path, graph, inputs[0]) | {"output_name": outputs[0].name}
    output_shape = get_shape(outputs[0])
    config["output_channels_last"] = _is_output_channels_last(output_shape, config["channels_last"])
    channel_count = 1 if len(output_shape) == 3 else None
    if len(output_shape) == 4:
        channel_count = output_shape[3 if config["output_channels_last"] else 1]
    known_options = ImportOptions(
        size=max(config["input_shape"]) if config["input_shape"] else None,
        normalization="raw" if config["input_dtype"] == "uint8" else None,
        activation=_find_activation(graph, outputs[0]),
    )
    suggested_options = ImportOptions(activation="sigmoid" if channel_count == 1 else "softmax")
    return ModelInspection(
        path.stem, "onnx", config, known_options, suggested_options, channel_count
    )


def _adapt_exported_card(card: Card) -> Card:
    """Return the card that runs the graph of `export_model`, which includes the extra views."""
    config = NORMALIZATIONS["raw"][1] | {
        "output_name": OUTPUT_NAME,
        "input_dtype": "uint8",
        "channels_last": True,
        "activation": "none",
    }
    outputs = card.outputs.model_copy(update={"extra_views": ()})
    return card.model_copy(update={"network": "onnx", "config": config, "outputs": outputs})


def _get_input_fields(
    path: Path, graph: onnx.GraphProto, value: onnx.ValueInfoProto
) -> dict[str, Any]:
    shape = get_shape(value)
    shape[1] = shape[1] or _find_convolved_channel_count(graph, value.name)
    channels_last = shape[1] not in (1, 3)
    channel_count, height, width = (shape[3], *shape[1:3]) if channels_last else shape[1:]
    if channel_count not in (1, 3) or shape[0] not in (None, 1):
        raise FreqsegError(
            f"{path}: the input must have batch size 1 or any, and 1 or 3 channels, got {shape}"
        )
    return {
        "channel_count": channel_count,
        "channels_last": channels_last,
        "input_shape": (height, width) if height and width else None,
        "input_dtype": onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name,
    }


def _find_convolved_channel_count(graph: onnx.GraphProto, name: str) -> int | None:
    """Hugging Face's exporter leaves the channel axis symbolic, but a kernel fixes it."""
    kernel_names = {
        node.input[1] for node in graph.node if node.op_type == "Conv" and node.input[0] == name
    }
    return next(
        (tensor.dims[1] for tensor in graph.initializer if tensor.name in kernel_names), None
    )


def _is_output_channels_last(shape: list[int | None], is_input_channels_last: bool) -> bool:
    """The channel axis is the shorter of axes 1 and 3; by default, the input's."""
    if len(shape) != 4:
        return False
    first_size, last_size = (size or _MAX_CHANNEL_COUNT for size in (shape[1], shape[3]))
    return (
        last_size < first_size
        if shape[1] and shape[3] and first_size != last_size
        else is_input_channels_last
    )


def _find_activation(graph: onnx.GraphProto, output: onnx.ValueInfoProto) -> str | None:
    """Return the activation that remains to be applied, if the graph determines it."""
    if onnx.helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type).kind in "biu":
        return "labels"
    producers = {name: node for node in graph.node for name in node.output}
    node = producers.pop(output.name, None)
    while node and node.op_type in _LAYOUT_OPERATORS and node.input:
        node = producers.pop(node.input[0], None)
    return "none" if node and node.op_type in ("Sigmoid", "Softmax") else None
