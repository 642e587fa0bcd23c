"""Morphological clean-up. With `label=None`, each label is processed separately.

No operation overwrites another label, or changes the ignored pixels unless `label` selects them.
"""

import cv2
import numpy as np

from freqseg.correction.patches import (
    Correction,
    Patch,
    Window,
    get_relative_window,
    pad_window,
    union_windows,
)
from freqseg.correction.regions import compute_distance_map, iter_label_windows
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL

SMALL_COMPONENT_FRACTION = 0.02
_DISTANCE_EPSILON = 1e-3


@Correction
def fill_holes(mask: np.ndarray, label: int | None = None) -> Patch:
    """Fill each hole of a label, unless the hole contains another label."""
    patch, label_windows = _crop_to_labels(mask, label)
    for value, window in label_windows:
        labels = patch.labels[window]
        complement = np.pad(labels != value, 1, constant_values=True).view(np.uint8)
        cv2.floodFill(complement, None, (0, 0), 0, flags=4)
        holes = complement[1:-1, 1:-1].view(bool)
        if (is_occupied := holes & (labels > 0)).any():
            components = cv2.connectedComponents(holes.view(np.uint8), connectivity=4)[1]
            holes = holes & ~np.isin(components, components[is_occupied])
        labels[holes] = value
    return patch


@Correction
def drop_specks(
    mask: np.ndarray, label: int | None = None, smaller_than: float | None = None
) -> Patch:
    """Remove components of fewer than `smaller_than` pixels; by default 2% of the largest."""
    patch, label_windows = _crop_to_labels(mask, label)
    if smaller_than is None:
        max_areas = (
            label_components(patch.labels[window] == value)[1].max()
            for value, window in label_windows
        )
        smaller_than = SMALL_COMPONENT_FRACTION * max(max_areas, default=0)
    for value, window in label_windows:
        components, areas = label_components(patch.labels[window] == value)
        _remove_components(patch.labels[window], components, areas < smaller_than)
    return patch


@Correction
def keep_largest(mask: np.ndarray, label: int | None = None, instances: bool = False) -> Patch:
    """Keep each label's largest component; with `instances`, only the largest object."""
    patch, label_windows = _crop_to_labels(mask, label)
    if instances and label is None and label_windows:
        area_by_label = {
            value: np.count_nonzero(patch.labels[window] == value)
            for value, window in label_windows
        }
        largest_label = max(area_by_label, key=area_by_label.__getitem__)
        patch.labels[(patch.labels != largest_label) & (patch.labels != IGNORE_LABEL)] = 0
        return patch
    for value, window in label_windows:
        components, areas = label_components(patch.labels[window] == value)
        is_removed = np.arange(len(areas)) != areas.argmax()
        _remove_components(patch.labels[window], components, is_removed)
    return patch


@Correction
def grow(mask: np.ndarray, pixels: float = 1, label: int | None = None) -> Patch:
    """Dilate into the background by `pixels`. A pixel in range of two labels takes the nearer."""
    _check_distance(pixels)
    patch, label_windows = _crop_to_labels(mask, label, pixels)
    original = mask[patch.window]
    min_distances = np.where(original, np.float32(0), np.float32(pixels + _DISTANCE_EPSILON))
    for value, window in label_windows:
        distances = compute_distance_map(original[window] == value)
        is_nearer = distances < min_distances[window]
        patch.labels[window][is_nearer] = value
        min_distances[window][is_nearer] = distances[is_nearer]
    return patch


@Correction
def shrink(mask: np.ndarray, pixels: float = 1, label: int | None = None) -> Patch:
    """Erode by `pixels`, except from the image border, beyond which an object may continue."""
    _check_distance(pixels)
    patch, label_windows = _crop_to_labels(mask, label, 1)
    for value, window in label_windows:
        inside = patch.labels[window] == value
        is_eroded = inside & (compute_distance_map(~inside) < pixels + _DISTANCE_EPSILON)
        patch.labels[window][is_eroded] = 0
    return patch


def label_components(region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the 8-connected components of the bool `region`, numbered from 1, and their areas."""
    _, components, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    return components, statistics[1:, cv2.CC_STAT_AREA]


def _crop_to_labels(
    mask: np.ndarray, label: int | None, margin: float = 0
) -> tuple[Patch, list[tuple[int, Window]]]:
    """Return a patch that covers the labels plus `margin`, and each label's window within it."""
    label_windows = [
        (value, pad_window(window, margin, mask.shape))
        for value, window in iter_label_windows(mask, label)
    ]
    outer_window = union_windows(*(window for _, window in label_windows))
    return Patch(outer_window, mask[outer_window].copy()), [
        (value, get_relative_window(window, outer_window)) for value, window in label_windows
    ]


def _remove_components(labels: np.ndarray, components: np.ndarray, is_removed: np.ndarray) -> None:
    if is_removed.any():
        labels[np.r_[False, is_removed][components]] = 0


def _check_distance(pixels: float) -> None:
    if not 0 <= pixels < np.inf:
        raise FreqsegError(f"pixels must be finite and >= 0, got {pixels}")
