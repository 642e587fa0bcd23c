"""The backend for an imported ONNX file, with its normalisation and activation in NumPy."""

from collections.abc import Collection
from typing import cast

import numpy as np
import onnx

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import resize_image
from freqseg.inference.backends.base import ModelSource, Prediction
from freqseg.inference.backends.onnx_session import OnnxSession, find_gpu_provider
from freqseg.models import ONNX_FILE, read_verified_file
from freqseg.networks import Knockouts, OnnxConfig


class OnnxFileBackend:
    runs_torch_module = False
    batch_size = 1
    """An imported graph may have a fixed batch axis."""

    def __init__(self, source: ModelSource, device: str) -> None:
        self._card = source.card
        self._config = cast(OnnxConfig, source.card.create_network_config())
        path = source.get_directory() / ONNX_FILE
        with wrap_errors(path, "not a runnable ONNX model"):
            graph = onnx.load_from_string(read_verified_file(path, source.card))
            self._session = OnnxSession(graph, None, [self._config.output_name], device)
        is_on_gpu = self._session.is_on_gpu
        self.device = device.replace("auto", "cuda") if is_on_gpu else "cpu"
        self.device_name = f"GPU ({find_gpu_provider(device)})" if is_on_gpu else "CPU"

    def predict(
        self,
        images: np.ndarray,
        map_names: Collection[str] = (),
        knockouts: Knockouts = frozenset(),
    ) -> Prediction:
        return Prediction(np.stack([self._predict_image(image) for image in images]))

    def _predict_image(self, pixels: np.ndarray) -> np.ndarray:
        config, (height, width) = self._config, pixels.shape[:2]
        if config.input_shape:
            pixels = resize_image(pixels, config.input_shape)
        images = config.normalize_images(pixels.transpose(2, 0, 1)[None] / np.float32(255), np)
        if config.channels_last:
            images = images.transpose(0, 2, 3, 1)
        if config.input_dtype == "uint8":
            images = np.rint(images)
        try:
            outputs = self._session.run_graph(np.ascontiguousarray(images, config.input_dtype))
        except MemoryError:
            raise
        except Exception as error:
            advice = "" if config.input_shape else "; give the size that it was trained at"
            raise FreqsegError(
                f"{self._card.name}: failed on an input of shape {images.shape}{advice} ({error})"
            ) from error
        planes = self._convert_outputs(outputs[config.output_name])
        return np.stack([resize_image(plane, (height, width)) for plane in planes])

    def _convert_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return float32 (outputs, h, w) probabilities for the graph's output for one image."""
        config, output_count = self._config, len(self._card.output_names)
        if outputs.ndim == 3:
            outputs = outputs[:, None]
        elif config.output_channels_last:
            outputs = outputs.transpose(0, 3, 1, 2)
        if config.activation == "labels":
            if outputs.max() > output_count:
                raise FreqsegError(
                    f"{self._card.name}: predicted label {outputs.max()}, "
                    f"but has {output_count} classes"
                )
            labels = np.arange(1, output_count + 1)[:, None, None]
            return np.equal(outputs[0], labels).astype(np.float32)
        outputs = outputs.astype(np.float32)
        config.check_outputs(outputs, output_count)
        return config.compute_probabilities(outputs, np)[0]
