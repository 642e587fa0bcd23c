"""Reduce a mask's palette, alpha channel and floats to integers or RGB colours."""

from dataclasses import replace

import cv2
import numpy as np

from freqseg.images.masks.values import (
    MAX_NOISE,
    MAX_SMALL_LABEL,
    AmbiguousMask,
    DecodedMask,
    list_values,
)
from freqseg.images.pixels import convert_to_8bit

_FLOAT_TOLERANCE = 0.01
_NEIGHBOURHOOD = np.ones((5, 5), np.uint8)


def has_label_palette(indices: np.ndarray, palette: np.ndarray | None) -> bool:
    """Return whether palette `indices` are labels.

    Image optimisers also convert to a palette, in an arbitrary order. Theirs is grey, or has
    black at an index other than 0.
    """
    if palette is None:
        return False
    used_indices = list_values(indices)
    colours = _pad_palette(palette, indices)[used_indices]
    is_black_misplaced = palette[0].any() and not colours[used_indices > 0].any(axis=1).all()
    return bool(np.ptp(colours, axis=1).any() and not is_black_misplaced)


def normalize_stored_values(
    values: np.ndarray, palette: np.ndarray | None, round_fractions: bool = False
) -> DecodedMask:
    """Return stored `values` as integers, (H, W), or as uint8 colours, (H, W, 3).

    With `round_fractions`, interpolated labels are accepted.
    """
    if has_label_palette(values, palette):
        return DecodedMask(values, messages=("palette indices read as labels",))
    if palette is not None:
        values = _pad_palette(palette, values)[values]
    messages: tuple[str, ...] = ()
    if values.ndim == 3 and values.shape[2] in (2, 4):
        values, alpha = values[..., :-1], values[..., -1]
        if alpha.min() < alpha.max():
            is_opaque = alpha > alpha.max() / 2
            has_colour = values[is_opaque].any()
            values = values * is_opaque[..., None] if has_colour else is_opaque * np.uint8(255)
            messages = ("transparent pixels read as background",)
    if values.ndim == 3:
        channels = list(np.moveaxis(values, 2, 0))
        used_channels = [channel for channel in channels if channel.any()]
        if all(np.array_equal(channels[0], channel) for channel in channels[1:]):
            values = channels[0]
        elif len(used_channels) == 1 and used_channels[0].max() <= MAX_SMALL_LABEL:
            values = used_channels[0]
            messages += ("labels read from the only non-zero channel",)
        else:
            is_16bit = values.dtype == np.uint16 and values.max() > 255
            colours = (values >> 8).astype(np.uint8) if is_16bit else convert_to_8bit(values)
            return DecodedMask(colours, messages=messages)
    if values.dtype.kind == "f":
        mask = _convert_floats(values, round_fractions)
        return replace(mask, messages=messages + mask.messages)
    if values.dtype == bool:
        values = values.astype(np.uint8) * np.uint8(255)
    return DecodedMask(np.ascontiguousarray(values), messages=messages)


def _pad_palette(palette: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.pad(palette, ((0, max(0, int(indices.max()) + 1 - len(palette))), (0, 0)))


def _convert_floats(values: np.ndarray, round_fractions: bool) -> DecodedMask:
    messages: tuple[str, ...] = ()
    if not np.isfinite(values).all():
        values = np.nan_to_num(values, posinf=0, neginf=0)
        messages = ("values that are not numbers read as background",)
    rounded_values = np.rint(values)
    is_fraction = np.abs(values - rounded_values) > _FLOAT_TOLERANCE
    if is_fraction.any():
        min_value, max_value = values.min(), values.max()
        if min_value >= -_FLOAT_TOLERANCE and max_value <= 1 + _FLOAT_TOLERANCE:
            labels = (values > 0.5).view(np.uint8)
            messages += ("fractions thresholded at 0.5",)
            return DecodedMask(labels, messages=messages, has_soft_edges=True)
        if round_fractions:
            rounded_values = _round_to_adjacent_labels(values, rounded_values, is_fraction)
            messages += ("fractions rounded to the adjacent labels",)
        elif min_value < -_FLOAT_TOLERANCE or max_value < 255 - MAX_NOISE:
            raise AmbiguousMask("it holds fractions, which may be interpolated labels", ("labels",))
    return DecodedMask(np.ascontiguousarray(rounded_values, np.int64), messages=messages)


def _round_to_adjacent_labels(
    values: np.ndarray, rounded: np.ndarray, is_fraction: np.ndarray
) -> np.ndarray:
    """Round each value to the nearest label that occurs next to it over an area.

    Plain rounding would draw a rim of label 1 between the background and label 2.
    """
    labels = np.ascontiguousarray(np.where(is_fraction, -1, rounded), np.float32)
    result, min_distances = rounded.copy(), np.full(values.shape, np.inf)
    for label in np.unique(labels[labels >= 0]):
        core = cv2.erode((labels == label).view(np.uint8), np.ones((2, 2), np.uint8))
        is_adjacent = cv2.dilate(core, _NEIGHBOURHOOD, iterations=2).view(bool)
        is_nearer = is_adjacent & (np.abs(values - label) < min_distances)
        result[is_nearer], min_distances[is_nearer] = label, np.abs(values - label)[is_nearer]
    return result
