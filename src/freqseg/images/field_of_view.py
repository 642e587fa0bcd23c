"""Detect the part of an image that shows the patient."""

import cv2
import numpy as np

_ANALYSIS_SIZE = 256
_MAX_BORDER_INTENSITY = 40


def detect_field_of_view(pixels: np.ndarray) -> np.ndarray | None:
    """Return the field of view of 8-bit `pixels` as a uint8 0/1 mask of 256 to 512 px at most.

    It excludes a dark border, dark boxes in the corners, and the text and scales drawn on them.
    Enclosed dark regions are included. Return None if the image has no border.
    """
    stride = max(1, max(pixels.shape[:2]) // _ANALYSIS_SIZE)
    sample = np.atleast_3d(pixels[stride // 2 :: stride, stride // 2 :: stride])[..., :3]
    if min(sample.shape[:2]) < 16:
        return None
    border = np.concatenate([sample[1], sample[-2], sample[:, 1], sample[:, -2]]).max(axis=1)
    dark_values = border[border <= _MAX_BORDER_INTENSITY]
    if len(dark_values) < 0.02 * len(border):
        return None
    brightness = np.maximum.reduce([sample[..., channel] for channel in range(sample.shape[2])])
    # The black level of analogue video is a noisy dark grey; that of digital video is exactly 0.
    black_level = int(np.percentile(dark_values, 15))
    is_bright = cv2.medianBlur(brightness, 3) > black_level + 2 + min(black_level, 7)
    kernel = np.ones((max(sample.shape[:2]) // 80 * 2 + 1,) * 2, np.uint8)
    opened_mask = cv2.morphologyEx(is_bright.view(np.uint8), cv2.MORPH_OPEN, kernel, borderValue=0)
    component_count, component_ids, statistics, _ = cv2.connectedComponentsWithStats(opened_mask)
    if component_count == 1:
        return None
    areas = statistics[1:, cv2.CC_STAT_AREA]
    is_large = np.r_[False, areas >= 0.15 * areas.max()][component_ids]
    # A pixel is in the field if some of the field lies towards each of the four corners. Unlike a
    # convex hull, this excludes a box in a corner.
    field = np.ones_like(is_large)
    for axes in ((), (0,), (1,), (0, 1)):
        cumulative_mask = np.logical_or.accumulate(np.flip(is_large, axes), 0)
        field &= np.flip(np.logical_or.accumulate(cumulative_mask, 1), axes)
    return field.view(np.uint8)
