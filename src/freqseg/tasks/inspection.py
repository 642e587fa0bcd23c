"""Worker tasks of the Frequency dock. Each starts with the arguments of `get_cached_model`."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np

from freqseg import inspection  # Its functions of layers import torch, so they are resolved late.
from freqseg.inference import Map, Result
from freqseg.inspection import Experiment, ExperimentOutput, LayerInfo, ModelInput
from freqseg.spectra import Filter, FourierTransform, FrequencyScale, transform_channels
from freqseg.tasks.prediction import get_cached_model


def run_probe(
    model_directory: str,
    identity: str,
    device: str,
    image: np.ndarray | ModelInput,
    band_filter: Filter | None = None,
    knock_out: Collection[str] = (),
) -> tuple[ModelInput, Result]:
    """Return the model's input after `band_filter`, and its result with `knock_out`.

    The input returned for `band_filter=None` can replace the full-size `image` in later calls.
    """
    model = get_cached_model(model_directory, identity, device)
    if not isinstance(image, ModelInput):
        image = ModelInput.from_image(image, model.card.preprocessing)
    if band_filter:
        scale = image.convert_scale(band_filter.scale)
        transforms = _get_channel_transforms(image.pixels.tobytes(), image.pixels.shape, scale)
        image = replace(image, pixels=band_filter.apply_to_transforms(transforms))
    return image, image.predict_mask(model, knock_out)


def run_experiment_steps[Step](
    model_directory: str,
    identity: str,
    device: str,
    pixels: np.ndarray,
    experiment: Experiment[Step],
) -> ExperimentOutput[Step]:
    return experiment.run_steps(get_cached_model(model_directory, identity, device), pixels)


@lru_cache(maxsize=2)
def list_model_layers(model_directory: str, identity: str, device: str) -> list[LayerInfo]:
    return inspection.list_layers(get_cached_model(model_directory, identity, device))


def compute_layer_map(
    model_directory: str,
    identity: str,
    device: str,
    pixels: np.ndarray,
    layer: LayerInfo | str | None,
    grad_cam_class: str | None,
) -> Map:
    model = get_cached_model(model_directory, identity, device)
    return inspection.compute_layer_map(model, pixels, layer, grad_cam_class)


@lru_cache(maxsize=1)
def _get_channel_transforms(
    pixel_bytes: bytes, shape: tuple[int, ...], scale: FrequencyScale
) -> list[FourierTransform]:
    """Cache the forward FFT, because dragging a band filters one image repeatedly."""
    return transform_channels(np.frombuffer(pixel_bytes, np.uint8).reshape(shape), scale)
