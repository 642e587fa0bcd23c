"""Conversion between polylines and bool regions."""

import cv2
import numpy as np

from freqseg.correction.patches import Points, Window, get_window_origin, get_window_shape
from freqseg.errors import FreqsegError

BOUNDARY_OFFSET = 0.45
"""The mean distance, in pixels, from an object's true edge to its boundary pixels' centres."""
_FRACTION_BITS = 4
_MAX_COORDINATE = 1e6
"""Keeps fixed-point coordinates with _FRACTION_BITS within OpenCV's 32-bit integers."""


def convert_to_points(points: Points, min_count: int = 1) -> np.ndarray:
    """Return `points` as float64 (N, 2). Raise unless N >= `min_count` and all are finite."""
    array = np.asarray(points, float)
    if array.shape[1:] != (2,) or len(array) < min_count:
        raise FreqsegError(
            f"points must be {min_count} or more (row, column) pairs, got shape {array.shape}"
        )
    if not (np.abs(array) < _MAX_COORDINATE).all():
        raise FreqsegError(
            f"points must be finite and within ±{_MAX_COORDINATE:.0f}, got {np.abs(array).max()}"
        )
    return array


def resample_line(points: np.ndarray, max_step: float) -> np.ndarray:
    """Return evenly spaced points, at most `max_step` apart, from the first point to the last."""
    arc_lengths = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    positions = np.linspace(0, arc_lengths[-1], int(np.ceil(arc_lengths[-1] / max_step)) + 1)
    return np.column_stack([np.interp(positions, arc_lengths, axis) for axis in points.T])


def draw_line(points: np.ndarray, window: Window) -> np.ndarray:
    """Return a bool polyline in `window`. It is 4-connected, so it separates 8-connected parts."""
    canvas = np.zeros(get_window_shape(window), np.uint8)
    vertices = np.rint(points - get_window_origin(window)).astype(np.int32)[:, ::-1]
    if canvas.size:
        # The repeated vertex makes OpenCV draw a line of one point.
        cv2.polylines(canvas, [np.vstack([vertices[:1], vertices])], False, 1, lineType=cv2.LINE_4)
    return canvas.view(bool)


def fill_polygon(points: np.ndarray, window: Window) -> np.ndarray:
    """Return the bool mask, in `window`, of the pixels inside and on the polygon `points`."""
    canvas = np.zeros(get_window_shape(window), np.uint8)
    vertices = np.rint((points - get_window_origin(window))[:, ::-1] * 2**_FRACTION_BITS)
    if canvas.size:
        cv2.fillPoly(canvas, [vertices.astype(np.int32)], 1, shift=_FRACTION_BITS)
    return canvas.view(bool)


def find_contours(region: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Return each contour as (float (N, 2) rows and columns, nesting depth), outermost first.

    Holes have odd depths.
    """
    contours, tree = cv2.findContours(region.view(np.uint8), cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)

    def get_depth(index: int) -> int:
        depth = 0
        while (index := tree[0, index, 3]) >= 0:
            depth += 1
        return depth

    contours_with_depth = [
        (contour[:, 0, ::-1].astype(float), get_depth(index))
        for index, contour in enumerate(contours)
    ]
    return sorted(contours_with_depth, key=lambda item: item[1])
