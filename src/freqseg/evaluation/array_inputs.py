"""Masks and probability maps that `evaluate` receives as arrays, tensors or results."""

from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, LabelledMask, ReadAs, read_source_pixels
from freqseg.inference import DEFAULT_THRESHOLD, Result, convert_to_array

type PredictedMask = tuple[LabelledMask, np.ndarray | None]
"""A mask, and the float (classes, H, W) probabilities that it was thresholded from, if any."""

_ARRAY_ENCODINGS = (None, "binary", "labels", "instances", "ignore-255")


def list_array_cases(values: Any, name: str) -> list[Any]:
    """Return one item per case for a list, an (N, H, W) or (N, 1, H, W) batch, or one mask."""
    if isinstance(values, list | tuple):
        return list(values)
    if isinstance(values, Result | LabelledMask):
        return [values]
    array = convert_to_array(values)
    if array.ndim == 4 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim not in (2, 3):
        raise FreqsegError(f"{name} must be (H, W), (N, H, W) or (N, 1, H, W), got {array.shape}")
    return [array] if array.ndim == 2 else list(array)


def convert_prediction(value: Any, name: str) -> PredictedMask:
    """Convert a `Result`, a mask, or a probability map: a float array with fractions in [0, 1]."""
    if isinstance(value, Result):
        return LabelledMask(value.mask), value.class_probabilities
    if not isinstance(value, LabelledMask):
        value = _convert_to_plane(value, name)
        if value.dtype.kind == "f" and ((value > 0) & (value < 1)).any():
            return threshold_probability(value, name)
    return convert_mask(value, name), None


def convert_mask(value: Any, name: str, read_as: ReadAs | None = None) -> LabelledMask:
    """Convert an (H, W) array of labels. If its only non-zero value is 255, that is label 1."""
    if isinstance(value, LabelledMask):
        return value
    if read_as not in _ARRAY_ENCODINGS:
        raise FreqsegError(f"read_truth_as for arrays must be in {_ARRAY_ENCODINGS}, got {read_as}")
    array = _convert_to_plane(value, name)
    with np.errstate(invalid="ignore"):
        labels = array.astype(np.uint16)
    if not np.can_cast(array.dtype, np.uint16) and not np.array_equal(labels, array):
        raise FreqsegError(f"{name} must hold integers in [0, {IGNORE_LABEL}], got {array.dtype}")
    if read_as == "ignore-255":
        labels[labels == 255] = IGNORE_LABEL
    elif read_as == "binary" or (read_as is None and labels.max() == 255):
        if read_as is None and ((labels > 0) & (labels < 255)).any():
            raise FreqsegError(
                f"{name} holds 255 and lower labels; choose read_truth_as labels, instances or "
                "ignore-255, or pass probabilities as floats in [0, 1]"
            )
        labels = (labels > 0).astype(np.uint16)
    return LabelledMask(labels, {} if read_as == "instances" else None)


def read_probability_map(path: Path, frame: int | None = None) -> np.ndarray:
    """Return a greyscale file as float32 (H, W). An integer dtype's maximum is probability 1."""
    values = read_source_pixels(path, frame)
    if values.ndim == 3:
        if np.ptp(values, axis=2).any():
            raise FreqsegError(f"{path}: a probability map must be greyscale, got {values.shape}")
        values = values[..., 0]
    maximum = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
    return (values / np.float32(maximum)).astype(np.float32)


def threshold_probability(probability: np.ndarray, name: str) -> PredictedMask:
    if not (probability.min() >= 0 and probability.max() <= 1):
        raise FreqsegError(
            f"{name}: probabilities must be in [0, 1], "
            f"got {probability.min():.3g} to {probability.max():.3g}"
        )
    return LabelledMask((probability > DEFAULT_THRESHOLD).astype(np.uint16)), probability[None]


def _convert_to_plane(value: Any, name: str) -> np.ndarray:
    array = convert_to_array(value)
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 or not array.size or array.dtype.kind not in "buif":
        raise FreqsegError(
            f"{name} must be a numeric (H, W) array, got {array.dtype} {array.shape}"
        )
    return array
