"""Convert arrays to 8-bit images, and resize them."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from freqseg.errors import FreqsegError
from freqseg.images.intensity import apply_window, estimate_window, sample_values


def convert_to_8bit(image: ArrayLike) -> np.ndarray:
    """Return `image` as uint8 (H, W) or (H, W, 3). The last of 2 or 4 channels is dropped."""
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and not 1 <= pixels.shape[2] <= 4):
        raise FreqsegError(f"An image has the shape (H, W) or (H, W, 3), not {pixels.shape}")
    if pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise FreqsegError(f"An array of {pixels.dtype} with shape {pixels.shape} is not an image")
    pixels = drop_alpha(pixels)
    if pixels.dtype != np.uint8:
        pixels = apply_window(pixels, *estimate_window(sample_values(pixels)))
    return np.ascontiguousarray(pixels)


def drop_alpha(values: np.ndarray) -> np.ndarray:
    """Return grey, grey-alpha, RGB or RGBA `values` as (H, W) or (H, W, 3)."""
    if values.ndim == 2:
        return values
    return values[..., 0] if values.shape[2] < 3 else values[..., :3]


def resize_image(array: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize (H, W) or (H, W, C) `array` to `shape`, by area averaging where it shrinks."""
    height, width = shape
    if height < array.shape[0] or width < array.shape[1]:
        reduced_size = (min(width, array.shape[1]), min(height, array.shape[0]))
        array = cv2.resize(array, reduced_size, interpolation=cv2.INTER_AREA)
    return cv2.resize(array, (width, height), interpolation=cv2.INTER_LINEAR)


def resize_to_square_rgb(pixels: np.ndarray, size: int) -> np.ndarray:
    """Return the 8-bit image `pixels` stretched to uint8 (size, size, 3)."""
    resized_pixels = resize_image(pixels, (size, size))
    return (
        cv2.cvtColor(resized_pixels, cv2.COLOR_GRAY2RGB)
        if resized_pixels.ndim == 2
        else resized_pixels
    )


def compute_contrast_limits(values: np.ndarray, quantile: float = 0.995) -> tuple[float, float]:
    """Return the minimum and the `quantile` of `values`, as a non-empty interval."""
    min_value, max_value = float(values.min()), float(np.quantile(values, quantile))
    return min_value, max_value if max_value > min_value else max(
        float(values.max()), min_value + 1e-3
    )
