"""Models in and out: ONNX export, and import of models from other tools."""
