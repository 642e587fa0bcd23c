"""Detect, fill and draw outlines. An outline's centre line is the boundary of its shape.

All arrays are boolean (H, W).
"""

import cv2
import numpy as np

# Strokes up to about 6 pixels wide contain no such square.
_THICK_KERNEL = np.ones((7, 7), np.uint8)
_CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_RIM_RADIUS = 7
_MIN_CLIPPED_AREA = 20


def may_be_outline(strokes: np.ndarray) -> bool:
    """Return whether `strokes` are thin and enclose a shape, perhaps with a small gap."""
    if not strokes.any() or _has_thick_parts(strokes):
        return False
    return fill_outlines(strokes, min_coverage=0.8) is not None


def is_already_filled(foreground: np.ndarray) -> bool:
    """Return whether `foreground` is solid shapes, as in some copies of outline datasets."""
    contours, _ = cv2.findContours(
        foreground.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    filled_shapes = cv2.drawContours(
        np.zeros(foreground.shape, np.uint8), contours, -1, 1, cv2.FILLED
    )
    return _has_thick_parts(foreground) and bool(foreground.sum() > 0.9 * filled_shapes.sum())


def fill_outlines(strokes: np.ndarray, min_coverage: float = 0) -> np.ndarray | None:
    """Return the shapes that `strokes` outline, or None if they enclose nothing.

    An open stroke must run along at least the fraction `min_coverage` of its convex hull.
    """
    shapes = _fill_closed_outlines(strokes)
    return _fill_open_outline(strokes, min_coverage) if shapes is None else shapes


def draw_outlines(shapes: np.ndarray, half_width: int, close_at_border: bool) -> np.ndarray:
    """Return strokes that extend `half_width` pixels to each side of the boundary of `shapes`."""
    border = {"borderValue": 0} if close_at_border else {}
    dilated_shapes = cv2.dilate(shapes.view(np.uint8), _CROSS_KERNEL, iterations=half_width)
    eroded_shapes = cv2.erode(shapes.view(np.uint8), _CROSS_KERNEL, iterations=half_width, **border)
    strokes = dilated_shapes > eroded_shapes
    # At sharp corners the centre line is a pixel off, until the stroke widens on the other side.
    for radius in (half_width, half_width, half_width + 1, half_width + 1):
        filled_shapes = _fill_closed_outlines(strokes)
        if filled_shapes is None or np.array_equal(filled_shapes, shapes):
            break
        strokes |= dilate_region(shapes & ~filled_shapes, radius) & ~shapes
        strokes |= dilate_region(filled_shapes & ~shapes, radius) & shapes
    return strokes


def _fill_closed_outlines(strokes: np.ndarray) -> np.ndarray | None:
    background = (~strokes).view(np.uint8)
    count, components, statistics, _ = cv2.connectedComponentsWithStats(background, connectivity=4)
    is_interior = np.arange(count) > 0
    border = np.r_[components[0], components[-1], components[:, 0], components[:, -1]]
    for component in np.unique(border[border > 0]):
        is_large = statistics[component, cv2.CC_STAT_AREA] > _MIN_CLIPPED_AREA
        is_interior[component] = is_large and _is_clipped_shape(components == component)
    interior = is_interior[components]
    if interior.sum() < 2 * strokes.sum():
        return None
    exterior = ~(interior | strokes)
    # A vessel network also encloses areas, but its strokes branch and cross the interior.
    is_rim = dilate_region(interior, _RIM_RADIUS) & dilate_region(exterior, _RIM_RADIUS)
    if is_rim[strokes].mean() <= 0.95:
        return None
    depth = _compute_distances(~exterior) - _compute_distances(~interior)
    # Pixels exactly on the centre line count on the top and left only, so the area is unbiased.
    row_slope, column_slope = np.gradient(depth)
    return depth + 1e-3 * (row_slope + 0.7 * column_slope) > 0


def _fill_open_outline(strokes: np.ndarray, min_coverage: float) -> np.ndarray | None:
    hull = cv2.convexHull(cv2.findNonZero(strokes.view(np.uint8)))
    shape = cv2.fillConvexPoly(np.zeros(strokes.shape, np.uint8), hull, 1).view(bool)
    edge = cv2.polylines(np.zeros(strokes.shape, np.uint8), [hull], True, 1).view(bool)
    if shape.sum() < 5 * strokes.sum() or dilate_region(edge, _RIM_RADIUS)[strokes].mean() < 0.95:
        return None
    if dilate_region(strokes, 1)[edge].mean() < min_coverage:
        return None
    depth = _compute_distances(shape)
    return depth >= depth[strokes].mean()


def _has_thick_parts(region: np.ndarray) -> bool:
    return bool(cv2.erode(region.view(np.uint8), _THICK_KERNEL).any())


def _is_clipped_shape(region: np.ndarray) -> bool:
    """Return whether a `region` at the image border is convex and bounded mostly by strokes."""
    contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=len)
    columns, rows = contour[:, 0].T
    height, width = region.shape
    is_on_border = (rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)
    is_convex = cv2.contourArea(contour) > 0.95 * cv2.contourArea(cv2.convexHull(contour))
    return bool(is_convex and is_on_border.mean() < 0.45)


def _compute_distances(region: np.ndarray) -> np.ndarray:
    """Return each pixel's Euclidean distance to the nearest pixel outside `region`."""
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def dilate_region(region: np.ndarray, radius: int) -> np.ndarray:
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.dilate(region.view(np.uint8), kernel).view(bool)
