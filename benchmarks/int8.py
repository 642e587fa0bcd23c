"""Static int8 quantisation of a model's ONNX graph: its time and its masks against fp32.

Usage: python benchmarks/int8.py MODEL IMAGE_DIRECTORY

8 images calibrate the activations, and 24 others are compared.
"""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnxruntime import quantization
from timing import measure_median_seconds

import freqseg
from freqseg.images import find_images
from freqseg.inference import OnnxSession
from freqseg.inference.backends.onnx_graphs import INPUT_NAME, OUTPUT_NAME, build_runnable_graph
from freqseg.metrics import compute_dice


def quantize_graph(
    graph: onnx.ModelProto, images: list[np.ndarray], is_dense_only: bool, path: Path
) -> onnx.ModelProto:
    """Quantise all convolutions, or only the dense 3 x 3 ones after the stem."""
    onnx.save(graph, path)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)  # Folds the batch norms.
    graph = onnx.load(path)
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.graph.initializer}
    for index, node in enumerate(graph.graph.node):
        node.name = f"node{index}"
    names = [
        node.name
        for node in graph.graph.node
        if node.op_type == "Conv"
        and len(shape := shapes.get(node.input[1], [])) == 4
        and (not is_dense_only or (shape[1] > 3 and shape[2] == 3))
    ]
    inputs = iter({INPUT_NAME: image} for image in images)
    reader = SimpleNamespace(get_next=lambda: next(inputs, None))
    # Without VNNI instructions, 8-bit weights saturate the 16-bit accumulator.
    options = {"per_channel": True, "reduce_range": True, "nodes_to_quantize": names}
    options["activation_type"] = quantization.QuantType.QUInt8
    quantization.quantize_static(graph, path, reader, op_types_to_quantize=["Conv"], **options)
    return onnx.load(path)


def main(name: str, image_directory: str, directory: Path) -> None:
    model, paths = freqseg.load_model(name, "cpu", backend="onnx"), find_images([image_directory])
    images = [model.prepare_input(path)[0][None] for path in paths[:: len(paths) // 32][:32]]
    graph = build_runnable_graph(model.backend._graph, model.backend._weights, [OUTPUT_NAME])
    graphs = {"fp32": graph}
    for title, is_dense_only in (("int8, dense 3 x 3", True), ("int8, all convolutions", False)):
        graphs[title] = quantize_graph(graph, images[:8], is_dense_only, directory / "model.onnx")
    expected_masks = [model.backend.predict(image).probabilities > 0.5 for image in images[8:]]
    for title, graph in graphs.items():
        run_graph = OnnxSession(graph, None, [OUTPUT_NAME], batch_size=1).run_graph
        masks = [run_graph(image)[OUTPUT_NAME] > 0.5 for image in images[8:]]
        dice = list(map(compute_dice, masks, expected_masks, strict=True))
        seconds = measure_median_seconds(lambda run=run_graph: run(images[0]), 15)
        print(f"{title}: {seconds * 1000:.1f} ms, Dice {np.mean(dice):.4f} (min {min(dice):.4f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(sys.argv[1], sys.argv[2], Path(temporary_directory))
