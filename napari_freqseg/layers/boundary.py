"""The outline of a mask, as pixels."""

import math

import cv2
import numpy as np

from freqseg.correction import Patch, Window, get_window_origin, pad_window, translate_window

_IMAGE_PIXELS_PER_BOUNDARY_PIXEL = 600


def compute_boundary(labels: np.ndarray) -> np.ndarray:
    """Return `labels` along the inner edge of each region and 0 elsewhere; uint8 if that fits."""
    return _compute_inner_edges(labels, _get_boundary_width(labels))


def compute_boundary_patch(labels: np.ndarray, changed_window: Window) -> Patch:
    """Return the part of `compute_boundary(labels)` that a change in `changed_window` affects."""
    width = _get_boundary_width(labels)
    output_window = pad_window(changed_window, width, labels.shape)
    input_window = pad_window(changed_window, 2 * width, labels.shape)
    edges = _compute_inner_edges(labels[input_window], width)
    relative_window = translate_window(output_window, -get_window_origin(input_window))
    return Patch(output_window, edges[relative_window])


def _get_boundary_width(labels: np.ndarray) -> int:
    return math.ceil(max(labels.shape) / _IMAGE_PIXELS_PER_BOUNDARY_PIXEL)


def _compute_inner_edges(labels: np.ndarray, width: int) -> np.ndarray:
    kernel = np.ones((2 * width + 1,) * 2, np.uint8)
    if labels.max() < 256:  # OpenCV is much faster on uint8.
        labels = labels.astype(np.uint8)
    return labels * (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, kernel) > 0)
