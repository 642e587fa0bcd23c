"""The switches of a network in its ONNX graph.

A stored graph has both branches of each switch, joined by a marker node. Before the graph runs,
each marker is replaced by its "on" branch, or by a selection that a Boolean input controls.
"""

from collections.abc import Iterable

import onnx
from onnx import helper

SWITCH_DOMAIN = "freqseg.switches"
SWITCH_OPERATOR = "Switch"
"""Its inputs are the "on" and the "off" value. Its only attribute is its Boolean input's name."""


def format_switch_input_name(switch_name: str, stage: int) -> str:
    return f"switch:{switch_name}:{stage}"


def lower_switch_nodes(
    nodes: Iterable[onnx.NodeProto], is_switchable: bool
) -> tuple[list[onnx.NodeProto], list[onnx.ValueInfoProto]]:
    """Return `nodes` with standard operators for the markers, and the graph inputs that they add.

    Unless `is_switchable`, every switch is on, and no node reads an "off" branch.
    """
    lowered_nodes, input_names = [], set[str]()
    for node in nodes:
        if node.domain != SWITCH_DOMAIN:
            lowered_nodes.append(node)
        elif is_switchable:
            input_names.add(input_name := node.attribute[0].s.decode())
            lowered_nodes.append(helper.make_node("Where", [input_name, *node.input], node.output))
        else:
            lowered_nodes.append(helper.make_node("Identity", node.input[:1], node.output))
    return lowered_nodes, [
        helper.make_tensor_value_info(name, onnx.TensorProto.BOOL, [])
        for name in sorted(input_names)
    ]
