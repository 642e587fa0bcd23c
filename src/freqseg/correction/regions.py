"""Finding objects in a mask, and replacing an object's region.

An object is an 8-connected component of one label; in an instance mask, all pixels of one label.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from freqseg.correction.patches import (
    Point,
    Points,
    Window,
    find_bounding_window,
    get_relative_window,
    get_window_around,
    get_window_origin,
    get_window_shape,
    translate_window,
)
from freqseg.correction.rasterization import convert_to_points, draw_line, resample_line
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL


class MaskRegion(NamedTuple):
    label: int
    window: Window
    inside: np.ndarray
    """bool, with the shape of `window`."""

    def expand_to_window(self, window: Window) -> np.ndarray:
        """Return `inside` zero-padded to `window`, which must contain `self.window`."""
        inside = np.zeros(get_window_shape(window), bool)
        inside[get_relative_window(self.window, window)] = self.inside
        return inside


def get_pixel_index(point: Point, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """Return the (row, column) nearest `point`; None if it is outside `shape`."""
    row, column = np.rint(convert_to_points([point])[0]).astype(int).tolist()
    return (row, column) if 0 <= row < shape[0] and 0 <= column < shape[1] else None


def get_label_at(mask: np.ndarray, point: Point) -> int:
    """Return the label at `point`; 0 outside `mask`."""
    index = get_pixel_index(point, mask.shape)
    return int(mask[index]) if index else 0


def find_nearest_label(mask: np.ndarray, points: Points, max_distance: float) -> int:
    """Return the label nearest the polyline `points`; 0 if none is within `max_distance`."""
    line = convert_to_points(points)
    window = get_window_around(line, max_distance, mask.shape)
    labels = mask[window]
    if not labels.any():
        return 0
    line_pixels = draw_line(line, window)
    if (crossed_labels := labels[line_pixels & (labels > 0)]).size:
        return int(np.bincount(crossed_labels).argmax())
    distances = np.where(labels > 0, compute_distance_map(line_pixels), np.inf)
    return int(labels.flat[distances.argmin()]) if distances.min() <= max_distance else 0


def find_connected_component(
    region: np.ndarray, index: tuple[int, int]
) -> tuple[Window, np.ndarray]:
    """Return the window and bool mask of the component at `index`. Overwrites the bool `region`."""
    canvas = region.view(np.uint8)
    left, top, width, height = cv2.floodFill(canvas, None, index[::-1], 2, flags=8)[3]
    window = (slice(top, top + height), slice(left, left + width))
    return window, canvas[window] == 2


def find_object_at(mask: np.ndarray, point: Point, instances: bool = False) -> MaskRegion:
    index = get_pixel_index(point, mask.shape)
    if index is None or not mask[index]:
        raise FreqsegError(f"There is no object at row {point[0]:.0f}, column {point[1]:.0f}")
    label = int(mask[index])
    inside = mask == label
    if instances and (window := find_bounding_window(inside)):
        return MaskRegion(label, window, inside[window])
    return MaskRegion(label, *find_connected_component(inside, index))


def find_objects_along(mask: np.ndarray, points: Points, instances: bool) -> list[MaskRegion]:
    """Return the objects that the polyline `points` crosses, in order along it."""
    indices = np.rint(resample_line(convert_to_points(points), 0.5)).astype(int)
    indices = indices[((indices >= 0) & (indices < mask.shape)).all(axis=1)]
    indices = indices[mask[tuple(indices.T)] > 0]
    regions = []
    while len(indices):
        region = find_object_at(mask, indices[0], instances)
        regions.append(region)
        local_indices = indices - get_window_origin(region.window)
        is_covered = ((local_indices >= 0) & (local_indices < region.inside.shape)).all(axis=1)
        is_covered[is_covered] = region.inside[tuple(local_indices[is_covered].T)]
        indices = indices[~is_covered]
    return regions


def iter_label_windows(mask: np.ndarray, label: int | None) -> Iterator[tuple[int, Window]]:
    """Yield `label` with its bounding window if present; for None, every label but IGNORE_LABEL."""
    outer_window = find_bounding_window(mask > 0 if label is None else mask == label)
    if outer_window is None:
        return
    if label is not None or mask[outer_window].max() == 1:
        yield label or 1, outer_window
        return
    for value, window in enumerate(scipy.ndimage.find_objects(mask[outer_window]), start=1):
        if window and value != IGNORE_LABEL:
            yield value, translate_window(window, get_window_origin(outer_window))


def compute_distance_map(region: np.ndarray) -> np.ndarray:
    """Return float32: each pixel's exact Euclidean distance to the bool `region`."""
    return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def replace_region(
    labels: np.ndarray, label: int, old_region: np.ndarray, new_region: np.ndarray
) -> np.ndarray:
    """Return a copy of `labels` in which `label` covers `new_region` instead of `old_region`.

    A vacated pixel takes the nearest value outside `old_region`, so that no gap opens between
    adjacent classes.
    """
    result = labels.copy()
    is_vacated = old_region & ~new_region
    result[is_vacated] = 0
    if is_vacated.any() and ((labels != label) & (labels > 0)).any():
        _, nearest = cv2.distanceTransformWithLabels(
            old_region.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        # OpenCV numbers the pixels outside the region from 1, in row-major order.
        result[is_vacated] = labels[~old_region][nearest[is_vacated] - 1]
    result[new_region] = label
    return result
