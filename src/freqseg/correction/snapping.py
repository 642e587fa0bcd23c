"""Snapping a freehand line to an image edge, and making it the boundary of a label."""

import cv2
import numpy as np
import scipy
from numpy.typing import ArrayLike

from freqseg.correction.patches import (
    Correction,
    Patch,
    Points,
    check_same_shape,
    find_bounding_window,
    get_window_around,
    get_window_origin,
    pad_window,
    union_windows,
)
from freqseg.correction.rasterization import (
    BOUNDARY_OFFSET,
    convert_to_points,
    fill_polygon,
    find_contours,
    resample_line,
)
from freqseg.correction.regions import find_nearest_label, replace_region
from freqseg.errors import FreqsegError
from freqseg.images import convert_to_8bit

DEFAULT_SEARCH_RADIUS = 10.0
_MAX_OFFSET_COUNT = 20
"""Offsets sampled on each side of the line. A wider search uses a downsampled image."""
_OFFSET_CHANGE_COST = 0.15
_OFFSET_COST = 0.1
_MAX_LOOP_GAP_FRACTION = 0.3


def is_loop(points: Points) -> bool:
    """Return whether the ends of the polyline `points` are close, relative to its extent."""
    line = convert_to_points(points)
    gap = np.linalg.norm(line[0] - line[-1])
    return bool(gap < _MAX_LOOP_GAP_FRACTION * np.ptp(line, axis=0).max())


def snap_line(image: ArrayLike, points: Points, reach: float = DEFAULT_SEARCH_RADIUS) -> np.ndarray:
    """Return float (N, 2): the strongest smooth edge within `reach` pixels of the polyline."""
    if not 0 < reach < np.inf:
        raise FreqsegError(f"reach must be finite and > 0, got {reach}")
    pixels, line = convert_to_8bit(image), convert_to_points(points, min_count=2)
    step = max(reach / _MAX_OFFSET_COUNT, 0.5)
    is_closed = is_loop(line)
    line = resample_line(np.vstack([line, line[:1]]) if is_closed else line, 2 * step)
    window = get_window_around(line, reach + 6 * step, pixels.shape)
    if len(line) < 4 or not pixels[window].size:
        raise FreqsegError("Draw a longer line along the edge")
    end_mode = "wrap" if is_closed else "nearest"
    # Pointer jitter would rotate the normals along which the edge is searched.
    smoothed_line = scipy.ndimage.gaussian_filter1d(line, 2, axis=0, mode=end_mode)
    tangents = scipy.ndimage.gaussian_filter1d(
        line, max(reach / step / 4, 2), axis=0, order=1, mode=end_mode
    )
    normals = _compute_normals(tangents)
    offsets = np.linspace(-reach, reach, 2 * int(np.ceil(reach / step)) + 1)
    positions = smoothed_line[:, None] + normals[:, None] * offsets[:, None]
    profiles = _sample_profiles(pixels[window], positions - get_window_origin(window), step)
    slopes = scipy.ndimage.gaussian_filter(profiles, (1.5, 2, 0), order=(0, 1, 0), mode="nearest")
    edge_strength = np.linalg.norm(slopes, axis=2)
    scores = edge_strength / max(edge_strength.max(axis=1).mean(), 0.2)
    scores -= _OFFSET_COST * np.abs(offsets / reach)
    shifts = scipy.ndimage.gaussian_filter1d(offsets[_find_best_path(scores)], 1, mode=end_mode)
    return smoothed_line + normals * shifts[:, None]


@Correction
def snap_to_edge(
    mask: np.ndarray,
    image: ArrayLike,
    points: Points,
    reach: float = DEFAULT_SEARCH_RADIUS,
    label: int | None = None,
    adds: bool = True,
) -> Patch:
    """Snap the polyline `points` to an edge of `image`, and make it a boundary of `label`.

    An open line replaces the arc of the outline between its ends. A loop adds its interior, or
    removes it if `adds` is False. `label` defaults to the nearest label, or 1.
    """
    check_same_shape("image", np.shape(image)[:2], mask)
    line = snap_line(image, points, reach)
    is_closed = is_loop(points)
    extent = np.ptp(line, axis=0).max()
    if label is None:
        label = find_nearest_label(mask, line, reach if is_closed else extent) or 1
    if not is_closed:
        return _replace_outline_arc(mask, label, line, extent + reach)
    window = get_window_around(line, 2, mask.shape)
    old_region = mask[window] == label
    interior = fill_polygon(_offset_to_pixel_centres(line, line), window)
    new_region = old_region | interior if adds else old_region & ~interior
    return Patch(window, replace_region(mask[window], label, old_region, new_region))


def _replace_outline_arc(
    mask: np.ndarray, label: int, line: np.ndarray, max_distance: float
) -> Patch:
    if (label_window := find_bounding_window(mask == label)) is None:
        raise FreqsegError("There is no outline to move. Draw a loop around the object instead")
    window = union_windows(
        get_window_around(line, 2, mask.shape), pad_window(label_window, 2, mask.shape)
    )
    origin, old_region = get_window_origin(window), mask[window] == label
    contour, depth, start, end = _find_nearest_contour(old_region, line - origin, max_distance)
    contour = np.roll(contour + origin, -start, axis=0)
    contour, end = np.vstack([contour, contour[:1]]), (end - start) % len(contour)
    old_interior = fill_polygon(contour, window)
    # The line can close either arc between its ends. Select the one that changes fewer pixels.
    candidates = (
        fill_polygon(
            np.vstack([_offset_to_pixel_centres(line, np.vstack([line, arc])), arc]), window
        )
        for arc in (contour[end:], contour[end::-1])
    )
    new_interior = min(candidates, key=lambda interior: np.count_nonzero(interior ^ old_interior))
    is_hole = depth % 2 == 1
    new_region = np.where(new_interior ^ old_interior, new_interior ^ is_hole, old_region)
    return Patch(window, replace_region(mask[window], label, old_region, new_region))


def _compute_normals(tangents: np.ndarray) -> np.ndarray:
    return tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]


def _sample_profiles(pixels: np.ndarray, positions: np.ndarray, step: float) -> np.ndarray:
    """Sample `pixels` at `positions`, (N, offsets, 2). Return float32 (N, offsets, channels)."""
    if (factor := int(step)) > 1 and min(pixels.shape[:2]) >= factor:
        pixels = cv2.resize(
            pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA
        )
        positions = (positions + 0.5) / factor - 0.5
    coordinates = positions.transpose(2, 0, 1)
    return np.dstack(
        [
            scipy.ndimage.map_coordinates(plane, coordinates, np.float32, 1, "nearest")
            for plane in np.atleast_3d(pixels).transpose(2, 0, 1)
        ]
    )


def _find_best_path(scores: np.ndarray) -> np.ndarray:
    """Return one column per row that maximises `scores` minus the transition costs (Viterbi)."""
    columns = np.arange(scores.shape[1])
    jumps = np.abs(columns[:, None] - columns)
    transition_costs = _OFFSET_CHANGE_COST * jumps * np.maximum(jumps - 1, 1)
    totals, back_pointers = scores[0], []
    for row_scores in scores[1:]:
        candidates = totals - transition_costs
        back_pointers.append(candidates.argmax(axis=1))
        totals = candidates[columns, back_pointers[-1]] + row_scores
    path = [totals.argmax()]
    for previous_columns in reversed(back_pointers):
        path.append(previous_columns[path[-1]])
    return np.array(path[::-1])


def _offset_to_pixel_centres(line: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """Move `line` by BOUNDARY_OFFSET into `polygon`.

    An edge lies between pixels, but a filled polygon includes the pixels on its sides.
    """
    orientation = np.sign(cv2.contourArea(np.float32(polygon), oriented=True))
    return line - BOUNDARY_OFFSET * orientation * _compute_normals(np.gradient(line, axis=0))


def _find_nearest_contour(
    region: np.ndarray, line: np.ndarray, max_distance: float
) -> tuple[np.ndarray, int, int, int]:
    """Return the contour nearest the ends of `line`, its depth, and its index nearest each end."""
    contours = find_contours(region)
    distances = [
        np.linalg.norm(contour[:, None] - line[[0, -1]], axis=2) for contour, _ in contours
    ]
    nearest = int(np.argmin([to_ends.min(axis=0).sum() for to_ends in distances]))
    if distances[nearest].min(axis=0).max() > max_distance:
        raise FreqsegError("Start and end the line near an outline, or draw a loop")
    start, end = distances[nearest].argmin(axis=0)
    return *contours[nearest], start, end
