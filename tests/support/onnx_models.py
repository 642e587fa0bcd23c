"""ONNX models with an exactly known output."""

import onnx


def write_red_channel_model(path, input_shape="[1, 3, 64, 64]", final_operator="logits"):
    """Write a model whose foreground logit is 20 times its input's first channel."""
    axis = 3 if input_shape.endswith("3]") else 1
    has_background = final_operator in ("Softmax", "ArgMax")
    dimensions = input_shape.strip("[]").split(", ")
    dimensions[axis] = "2" if has_background else "1"
    output_type, last_node = {
        "logits": ("float", "Identity(logits)"),
        "Sigmoid": ("float", "Sigmoid(logits)"),
        "Softmax": ("float", f"Softmax<axis = {axis}>(both)"),
        "ArgMax": ("int64", f"ArgMax<axis = {axis}, keepdims = 0>(both)"),
    }[final_operator]
    if final_operator == "ArgMax":
        del dimensions[axis]
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        red (float{input_shape} x) => ({output_type}[{", ".join(dimensions)}] y)
        <int64[1] channel = {{0}}, float gain = {{20}}> {{
            red = Gather<axis = {axis}>(x, channel)
            logits = Mul(red, gain)
            zero = Sub(logits, logits)
            both = Concat<axis = {axis}>(zero, logits)
            y = {last_node}
        }}""")
    onnx.save(model, path)
    return path
