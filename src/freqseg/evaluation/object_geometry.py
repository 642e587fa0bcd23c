"""The connected components of a label mask, with sub-pixel outlines and lengths."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from freqseg.images import IGNORE_LABEL, Spacing

_EDGE_MIDPOINT_OFFSETS = np.array([[0.5, 0], [0, 0.5], [-0.5, 0], [0, -0.5]])
_ANGLES = np.radians(np.arange(180))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_GAUSSIAN = cv2.getGaussianKernel(13, 1.3).ravel()
# 2G - G*G removes the pixel staircase and, unlike the Gaussian G, does not shrink a curve.
_SMOOTHING_KERNEL = 2 * np.pad(_GAUSSIAN, 6) - np.convolve(_GAUSSIAN, _GAUSSIAN)
_MAX_UNSMOOTHED_CONTOUR_LENGTH = 10
"""Smoothing would collapse a contour with at most this many pixels."""
_MAX_BORDER_FRACTION = 0.6
"""With this fraction of a contour on the image border, the rest does not determine an ellipse."""


@dataclass(frozen=True)
class ObjectGeometry:
    """One 8-connected component. Lengths are in the unit of `pixel_size`."""

    label: int
    pixel_count: int
    centre: tuple[float, float]
    """The centroid's row and column."""
    contour: np.ndarray
    """int (N, 2): row and column of the outer boundary pixels, in order."""
    pixel_size: Spacing
    image_shape: tuple[int, ...]
    field_pixel_count: int
    """The number of pixels in the image's field of view."""

    @cached_property
    def is_on_border(self) -> np.ndarray:
        """bool (N,): which contour pixels lie on the image border."""
        last_index = np.subtract(self.image_shape, 1)
        return ((self.contour == 0) | (self.contour == last_index)).any(axis=1)

    @cached_property
    def outline(self) -> np.ndarray:
        """float32 (M, 2): the smoothed outer edge, scaled by `pixel_size`."""
        return (_smooth_contour(self.contour) * self.pixel_size).astype(np.float32)

    @cached_property
    def max_diameter(self) -> float:
        """The largest extent over directions one degree apart."""
        hull = cv2.convexHull(self.contour.astype(np.int32)).reshape(-1, 2)
        projections = _DIRECTIONS @ (_get_edge_midpoints(hull) * self.pixel_size).T
        return float(np.ptp(projections, axis=1).max())

    def fit_ellipse_circumference(self) -> float | None:
        """Fit an ellipse to the outline off the image border; None if it is underdetermined."""
        if (
            len(self.contour) <= _MAX_UNSMOOTHED_CONTOUR_LENGTH
            or self.is_on_border.mean() >= _MAX_BORDER_FRACTION
        ):
            return None
        _, (first_axis, second_axis), _ = cv2.fitEllipseDirect(self.outline[~self.is_on_border])
        # An ellipse much larger than the object is extrapolated from a nearly straight arc.
        if not all(0 < axis < 2 * self.max_diameter for axis in (first_axis, second_axis)):
            return None
        # Ramanujan's second approximation.
        h = ((first_axis - second_axis) / (first_axis + second_axis)) ** 2
        return math.pi * (first_axis + second_axis) / 2 * (1 + 3 * h / (10 + math.sqrt(4 - 3 * h)))


def iter_objects(
    labels: np.ndarray, pixel_size: Spacing, field_pixel_count: int
) -> Iterator[ObjectGeometry]:
    """Yield each 8-connected component of `labels`, (H, W), except 0 and IGNORE_LABEL."""
    if int(labels.max(initial=0)) == IGNORE_LABEL:
        labels = labels * (labels != IGNORE_LABEL)
    left, top, width, height = cv2.boundingRect((labels != 0).view(np.uint8))
    if not width:
        return
    cropped_labels = labels[top : top + height, left : left + width]
    windows = [(slice(0, height), slice(0, width))]
    if cropped_labels.max() > 1:
        from scipy.ndimage import find_objects

        windows = find_objects(cropped_labels)
    for label, window in enumerate(windows, start=1):
        if window is None:
            continue
        region = (cropped_labels[window] == label).view(np.uint8)
        origin = (top + window[0].start, left + window[1].start)
        _, components, statistics, centroids = cv2.connectedComponentsWithStats(region)
        for points in cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            if cv2.contourArea(points, oriented=True) > 0:
                continue  # A hole's contour has the opposite orientation.
            contour = points.reshape(-1, 2)[:, ::-1]
            component = components[tuple(contour[0])]
            row, column = (centroids[component, ::-1] + origin).tolist()
            yield ObjectGeometry(
                label=label,
                pixel_count=int(statistics[component, cv2.CC_STAT_AREA]),
                centre=(row, column),
                contour=contour + origin,
                pixel_size=pixel_size,
                image_shape=labels.shape,
                field_pixel_count=field_pixel_count,
            )


def _smooth_contour(contour: np.ndarray) -> np.ndarray:
    """Return the smoothed edge, (M, 2), half a pixel outside the centres of the `contour`."""
    if len(contour) <= _MAX_UNSMOOTHED_CONTOUR_LENGTH:
        return cv2.convexHull(_get_edge_midpoints(contour).astype(np.float32)).reshape(-1, 2)
    steps = np.roll(contour, -1, axis=0) - contour
    outward_offsets = steps[:, ::-1] * (1, -1) / (2 * (steps**2).sum(axis=1, keepdims=True))
    edge = contour + steps / 2 + outward_offsets
    radius = len(_SMOOTHING_KERNEL) // 2
    wrapped_edge = edge.take(np.arange(-radius, len(edge) + radius), axis=0, mode="wrap")
    return np.stack(
        [np.convolve(axis, _SMOOTHING_KERNEL, "valid") for axis in wrapped_edge.T], axis=1
    )


def _get_edge_midpoints(pixel_centres: np.ndarray) -> np.ndarray:
    return (pixel_centres[:, None] + _EDGE_MIDPOINT_OFFSETS).reshape(-1, 2)
