"""Reshaping outlines: dragging a boundary, and smoothing with Fourier descriptors."""

from itertools import pairwise

import cv2
import numpy as np

from freqseg.correction.patches import (
    Correction,
    Patch,
    Point,
    create_empty_patch,
    get_relative_window,
    get_window_around,
    get_window_origin,
    get_window_shape,
    pad_window,
    union_windows,
)
from freqseg.correction.rasterization import (
    convert_to_points,
    fill_polygon,
    find_contours,
    resample_line,
)
from freqseg.correction.regions import find_object_at, iter_label_windows, replace_region
from freqseg.errors import FreqsegError

DEFAULT_HARMONICS = 15
"""With the centroid and both signs this gives 31 descriptors; the FUNet paper finds about 30
sufficient for a complex outline."""
_DISPLACEMENT_GRID_SIZE = 96


def find_nearest_boundary(
    mask: np.ndarray, point: Point, radius: float, label: int = 0
) -> tuple[int, np.ndarray]:
    """Return the label and position of the boundary nearest `point`, within `radius` pixels.

    Between two labels, return `label` if it is one of them, else the higher.
    """
    window = get_window_around(convert_to_points([point]), radius + 1, mask.shape)
    labels = mask[window]
    positions, label_pairs = [], []
    for offset, first_labels, second_labels in (
        ((0.5, 0), labels[:-1], labels[1:]),
        ((0, 0.5), labels[:, :-1], labels[:, 1:]),
    ):
        is_edge = first_labels != second_labels
        positions.append(np.argwhere(is_edge) + offset + get_window_origin(window))
        label_pairs.append(np.column_stack([first_labels[is_edge], second_labels[is_edge]]))
    distances = np.linalg.norm(np.vstack(positions) - point, axis=1)
    if distances.min(initial=np.inf) > radius:
        raise FreqsegError(f"Start the drag on a boundary; none is within {radius:.0f} px")
    nearest = distances.argmin()
    label_pair, position = np.vstack(label_pairs)[nearest], np.vstack(positions)[nearest]
    return (label if label and label in label_pair else int(label_pair.max())), position


@Correction
def drag_boundary(
    mask: np.ndarray, start: Point, end: Point, radius: float, label: int = 0
) -> Patch:
    """Move the boundary point nearest `start` to `end`, with a falloff to zero at `radius`.

    A class on the other side of the boundary moves with it.
    """
    if not 0 < radius < np.inf:
        raise FreqsegError(f"radius must be finite and > 0, got {radius}")
    label, boundary_point = find_nearest_boundary(mask, start, radius, label)
    path = convert_to_points([tuple(boundary_point), end])
    window = get_window_around(path, radius + 1, mask.shape)
    labels = mask[window]
    sources = _compute_source_coordinates(labels.shape, path - get_window_origin(window), radius)

    def warp_array(values: np.ndarray, interpolation: int) -> np.ndarray:
        return cv2.remap(values, sources, None, interpolation, borderMode=cv2.BORDER_REPLICATE)

    old_region = labels == label
    new_region = warp_array(old_region.view(np.uint8) * np.uint8(255), cv2.INTER_LINEAR) > 127
    warped_labels = warp_array(labels, cv2.INTER_NEAREST)
    result = np.where(old_region, warped_labels * (warped_labels != label), labels)
    result[new_region] = label
    return Patch(window, result)


@Correction
def smooth(
    mask: np.ndarray,
    harmonics: int = DEFAULT_HARMONICS,
    label: int | None = None,
    at: Point | None = None,
    instances: bool = False,
) -> Patch:
    """Rebuild outlines and holes from their lowest `harmonics`; 1 gives an ellipse.

    Applies to the object at the point `at`, else to `label`, else to every label.
    """
    if harmonics < 1:
        raise FreqsegError(f"harmonics must be at least 1, got {harmonics}")
    target = None if at is None else find_object_at(mask, at, instances)
    label_windows = [(target.label, target.window)] if target else iter_label_windows(mask, label)
    padded_windows = []
    for value, window in label_windows:
        margin = max(get_window_shape(window)) // 8 + 2
        padded_windows.append((value, pad_window(window, margin, mask.shape), margin))
    if not padded_windows:
        return create_empty_patch(mask)
    outer_window = union_windows(*(window for _, window, _ in padded_windows))
    result = mask[outer_window].copy()
    for value, window, margin in padded_windows:
        labels = result[get_relative_window(window, outer_window)]
        old_region = target.expand_to_window(window) if target else labels == value
        new_region = _smooth_region(old_region, harmonics, margin)
        labels[:] = replace_region(labels, value, old_region, new_region)
    return Patch(outer_window, result)


def _compute_source_coordinates(
    shape: tuple[int, ...], path: np.ndarray, radius: float
) -> np.ndarray:
    """Return float32 (H, W, 2): the source (x, y) of each pixel, for `cv2.remap`.

    The warp is composed of steps much shorter than `radius`, so it is invertible. It is smooth,
    so it is computed on a coarse grid.
    """
    grid_shape = np.minimum(shape, _DISPLACEMENT_GRID_SIZE).tolist()
    grid = (np.indices(grid_shape).transpose(1, 2, 0) + 0.5) * np.divide(shape, grid_shape) - 0.5
    positions = grid.copy()
    for current, previous in pairwise(resample_line(path, radius / 6)[::-1]):
        falloff = np.maximum(1 - ((positions - current) ** 2).sum(axis=2) / radius**2, 0)
        positions += falloff[..., None] ** 2 * (previous - current)
    sources = cv2.resize((positions - grid)[..., ::-1].astype(np.float32), shape[::-1])
    sources[..., 0] += np.arange(shape[1], dtype=np.float32)
    sources[..., 1] += np.arange(shape[0], dtype=np.float32)[:, None]
    return sources


def _smooth_region(region: np.ndarray, harmonics: int, margin: int) -> np.ndarray:
    # Edge padding continues an object past the image border, so it is not rounded there.
    padded_region = np.pad(region, margin, mode="edge")
    result = np.zeros_like(padded_region)
    for contour, depth in find_contours(padded_region):
        is_hole = depth % 2 == 1
        curve = _truncate_fourier_descriptors(contour, harmonics)
        window = get_window_around(curve, 1, padded_region.shape)
        interior = fill_polygon(curve, window)
        if is_hole:  # A hole's contour runs through the foreground pixels around it.
            kernel = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
            interior = cv2.erode(interior.view(np.uint8), kernel).view(bool)
        result[window][interior] = not is_hole
    return result[margin:-margin, margin:-margin]


def _truncate_fourier_descriptors(contour: np.ndarray, harmonics: int) -> np.ndarray:
    if len(contour) <= 2 * harmonics + 1:
        return contour
    samples = resample_line(np.vstack([contour, contour[:1]]), 1)[:-1]
    descriptors = np.fft.fft(samples[:, 0] + 1j * samples[:, 1])
    descriptors[harmonics + 1 : -harmonics] = 0
    curve = np.fft.ifft(descriptors)
    return np.column_stack([curve.real, curve.imag])
