"""Corrections that select pixels by intensity: the magic wand and the threshold brush."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from freqseg.correction.patches import (
    Correction,
    Patch,
    Point,
    Points,
    Window,
    check_same_shape,
    create_empty_patch,
    get_window_around,
    pad_window,
)
from freqseg.correction.rasterization import convert_to_points, draw_line
from freqseg.correction.regions import compute_distance_map, get_pixel_index
from freqseg.errors import FreqsegError
from freqseg.images import convert_to_8bit

DEFAULT_WAND_TOLERANCE = 20
_MIN_CONTRAST = 8
"""In grey levels. A footprint whose two Otsu classes are closer than this is uniform."""
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


@Correction
def magic_wand(
    mask: np.ndarray,
    image: ArrayLike,
    point: Point,
    tolerance: float = DEFAULT_WAND_TOLERANCE,
    label: int = 1,
    adds: bool = True,
) -> Patch:
    """Add to `label`, or remove from it, the region of similar colour around `point`.

    The region is 8-connected, differs from the pixel at `point` by at most `tolerance` 8-bit levels
    in each channel, and has its pinholes closed. It does not cross another label.
    """
    pixels = _convert_image(image, mask)
    if not 0 <= tolerance <= 255:
        raise FreqsegError(f"tolerance must be in [0, 255], got {tolerance}")
    if (index := get_pixel_index(point, mask.shape)) is None:
        raise FreqsegError(f"Row {point[0]:.0f}, column {point[1]:.0f} is outside the image")
    is_blocked = (mask != label) & (mask > 0) if adds else mask != label
    if is_blocked[index]:
        return create_empty_patch(mask)
    flood_mask, limits = np.pad(is_blocked.view(np.uint8), 1), (tolerance,) * 3
    flags = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 2 << 8
    # OpenCV requires a writable image, although FLOODFILL_MASK_ONLY does not change it.
    left, top, width, height = cv2.floodFill(
        pixels.copy(), flood_mask, index[::-1], 0, limits, limits, flags
    )[3]
    window = pad_window((slice(top, top + height), slice(left, left + width)), 2, mask.shape)
    region = (flood_mask[1:-1, 1:-1][window] == 2).view(np.uint8)
    region = cv2.morphologyEx(region, cv2.MORPH_CLOSE, _NEIGHBOURHOOD).view(bool)
    return _paint_region(mask, window, region, label, adds)


@Correction
def threshold_brush(
    mask: np.ndarray,
    image: ArrayLike,
    points: Points,
    radius: float,
    label: int = 1,
    adds: bool = True,
) -> Patch:
    """Add to `label`, or remove from it, the pixels near the polyline `points` that resemble it.

    The footprint, within `radius` of the line, is divided by Otsu's threshold on its principal
    colour component. The side that holds most of the line is painted; a uniform footprint is
    painted whole. No other label is overwritten.
    """
    pixels, line = _convert_image(image, mask), convert_to_points(points)
    if not 0 < radius < np.inf:
        raise FreqsegError(f"radius must be finite and > 0, got {radius}")
    window = get_window_around(line, radius, mask.shape)
    if not (is_on_line := draw_line(line, window)).any():
        return create_empty_patch(mask)
    footprint = compute_distance_map(is_on_line) <= radius
    is_high = _divide_colours(np.atleast_3d(pixels[window])[footprint])
    region = footprint.copy()
    region[footprint] = is_high == (is_high[is_on_line[footprint]].mean() >= 0.5)
    return _paint_region(mask, window, region, label, adds)


def _divide_colours(colours: np.ndarray) -> np.ndarray:
    """Return bool (N,): the Otsu class of uint8 (N, C) `colours`; all True if they are uniform."""
    centred_colours = colours.astype(np.float32) - colours.mean(axis=0, dtype=np.float32)
    values = (
        centred_colours
        @ np.linalg.eigh(centred_colours.T @ centred_colours)[1][:, -1]
        / np.sqrt(colours.shape[1])
    )
    levels = np.rint(values - values.min()).clip(0, 255).astype(np.uint8)
    is_high = levels > cv2.threshold(levels[None], 0, 1, cv2.THRESH_OTSU)[0]
    if is_high.any() and values[is_high].mean() - values[~is_high].mean() >= _MIN_CONTRAST:
        return is_high
    return np.ones(len(colours), bool)


def _convert_image(image: ArrayLike, mask: np.ndarray) -> np.ndarray:
    pixels = convert_to_8bit(image)
    check_same_shape("image", pixels.shape[:2], mask)
    return pixels


def _paint_region(
    mask: np.ndarray, window: Window, region: np.ndarray, label: int, adds: bool
) -> Patch:
    labels = mask[window].copy()
    labels[region & (labels == (0 if adds else label))] = label if adds else 0
    return Patch(window, labels)
