"""Selection and resampling of the refiner's crop, at a cost independent of the image size.

"Bounds" are int (2, 2): the first row and column, then the exclusive last row and column.
"""

import math

import cv2
import numpy as np

from freqseg.correction.patches import Window, get_window_shape

REFINER_INPUT_SIZE = 128
CROP_SCALE = 1.5
"""A crop's side relative to the extent of the object in it."""

_SAMPLING_SIZE = 2 * REFINER_INPUT_SIZE
_MAX_CROP_TO_ERROR_RATIO = 50
"""In a crop this many times wider than an error, the network no longer resolves the error."""


def convert_window_to_bounds(window: Window) -> np.ndarray:
    return np.array([[span.start for span in window], [span.stop for span in window]])


def convert_bounds_to_window(bounds: np.ndarray) -> Window:
    (top, left), (bottom, right) = bounds.tolist()
    return slice(top, bottom), slice(left, right)


def create_square_crop(centre: np.ndarray, size: float, shape: tuple[int, ...]) -> Window:
    """Return a square at `centre`, shifted into `shape`, and clipped only where it is larger."""
    crop_shape = np.minimum(math.ceil(size), shape[:2])
    start = np.clip(np.rint(centre - crop_shape / 2).astype(int), 0, shape[:2] - crop_shape)
    return convert_bounds_to_window(np.array([start, start + crop_shape]))


def select_enclosing_crop(
    points: np.ndarray, shape: tuple[int, ...], scale: float = CROP_SCALE
) -> Window:
    """Return a crop around `points`, (N, 2), that is `scale` times their extent."""
    start, stop = points.min(axis=0), points.max(axis=0) + 1
    min_size = min(max(shape[:2]) / 4, REFINER_INPUT_SIZE)
    return create_square_crop((start + stop) / 2, max(scale * max(stop - start), min_size), shape)


def select_prompt_crop(mask: np.ndarray, label: int, points: np.ndarray) -> Window:
    """Return the crop for a click or stroke: the nearest object, or its edge for a thin error."""
    point = points[len(points) // 2]
    nearest_object = _find_nearest_object(mask, label, point)
    if nearest_object is None:
        return select_enclosing_crop(np.array([(0, 0), mask.shape]), mask.shape)
    corners, distance = nearest_object
    object_crop = select_enclosing_crop(
        np.vstack([corners, points, point - distance, point + distance]), mask.shape
    )
    max_size = max(
        _MAX_CROP_TO_ERROR_RATIO * distance,
        REFINER_INPUT_SIZE,
        2 * CROP_SCALE * np.abs(points - point).max(),
    )
    if max_size >= max(get_window_shape(object_crop)):
        return object_crop
    # As close to the object's centre as possible, with `point` in the central third.
    object_centre = convert_window_to_bounds(object_crop).mean(axis=0)
    centre = np.clip(object_centre, point - max_size / 6, point + max_size / 6)
    return create_square_crop(centre, max_size, mask.shape)


def is_truncated_by_crop(
    bounds: np.ndarray, sampled_shape: tuple[int, ...], window: Window, image_shape: tuple[int, ...]
) -> bool:
    """Return whether `bounds` touch an edge of `window` that is not an edge of the image.

    `bounds` are coordinates in `window` resampled to `sampled_shape`.
    """
    touches_crop_edge = bounds == [(0, 0), sampled_shape]
    is_interior_edge = convert_window_to_bounds(window) != [(0, 0), image_shape[:2]]
    return bool((touches_crop_edge & is_interior_edge).any())


def resample_image_crop(image: np.ndarray, window: Window) -> np.ndarray:
    """Return uint8 (S, S) or (S, S, 3), where S is REFINER_INPUT_SIZE."""
    size = (_SAMPLING_SIZE, _SAMPLING_SIZE)
    return _resize_to_input_size(cv2.resize(image[window], size, interpolation=cv2.INTER_LINEAR))


def resample_mask_crop(mask: np.ndarray, label: int, window: Window) -> np.ndarray:
    """Return uint8 (S, S): the fraction of each pixel that has `label`, times 255."""
    size = (_SAMPLING_SIZE, _SAMPLING_SIZE)
    labels = cv2.resize(mask[window], size, interpolation=cv2.INTER_NEAREST_EXACT)
    return _resize_to_input_size((labels == label) * np.uint8(255))


def _resize_to_input_size(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, (REFINER_INPUT_SIZE, REFINER_INPUT_SIZE), interpolation=cv2.INTER_AREA)


def _find_nearest_object(
    mask: np.ndarray, label: int, point: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """Return the corners of the object of `label` nearest `point`, and the distance to its outline.

    Searches subsampled crops of increasing size. Return None if `label` is not found.
    """
    size = _SAMPLING_SIZE
    while True:
        window = create_square_crop(point, size, mask.shape)
        start, stop = convert_window_to_bounds(window)
        stride = math.ceil(max(stop - start) / _SAMPLING_SIZE)
        # `offset` aligns the samples so that one of them is `point`.
        index, offset = np.divmod(point.astype(int) - start, stride)
        samples = mask[window][offset[0] :: stride, offset[1] :: stride] == label
        covers_image = size >= max(mask.shape)
        if samples.any():
            bounds, distance = _find_nearest_component(samples, index)
            if covers_image or not is_truncated_by_crop(bounds, samples.shape, window, mask.shape):
                return start + offset + (bounds - [[0], [1]]) * stride, stride * distance
        if covers_image:
            return None
        size *= 3


def _find_nearest_component(region: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the bounds of the component nearest `index`, and the distance to the nearest outline.

    Overwrites the bool `region`.
    """
    is_inside = region[tuple(index)]
    opposite = cv2.findNonZero((region != is_inside).view(np.uint8))
    opposite = np.array([region.shape]) if opposite is None else opposite.reshape(-1, 2)[:, ::-1]
    squared_distances = np.square(opposite - index).sum(axis=1)
    row, column = index if is_inside else opposite[squared_distances.argmin()]
    canvas = np.ascontiguousarray(region).view(np.uint8)
    left, top, width, height = cv2.floodFill(canvas, None, (column, row), 2, flags=8)[3]
    return np.array([(top, left), (top + height, left + width)]), math.sqrt(squared_distances.min())
