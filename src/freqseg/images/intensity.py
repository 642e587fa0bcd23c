"""Map source pixel values to the 8-bit view: window estimation and channel compositing."""

from collections.abc import Sequence

import numpy as np

type Window = tuple[float, float]
"""The source values displayed as black and as white. Black is the greater if inverted."""

FULL_8BIT_WINDOW: Window = (0, 255)

# Cameras fill 8 to 16 bits, and floats run to 1 or 255.
_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)
_FLOAT_OVERSHOOT = 1.05
_MAX_SAMPLE_SIZE = 2**18
_MIN_LEVEL_COUNT = 16
_TAIL_FRACTION = 0.001
_OUTLIER_MARGIN = 3
_CHANNEL_COLOURS = np.array(
    [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 0), (0, 1, 1), (1, 1, 1)], np.uint8
)


def apply_window(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Return `values` as uint8, with `black` at 0 and `white` at 255. NaN becomes 0."""
    if values.dtype == np.uint8 and (black, white) == FULL_8BIT_WINDOW:
        return values
    scaled_values = (values.astype(np.float32) - black) * np.float32(255 / ((white - black) or 1))
    return np.rint(np.nan_to_num(scaled_values, posinf=0).clip(0, 255)).astype(np.uint8)


def render_channels(values: np.ndarray, windows: Sequence[Window]) -> np.ndarray:
    """Return (H, W) or (H, W, C) `values` as uint8 grey or RGB, given one window per channel.

    Channels are red, green, blue, magenta, yellow, cyan and white, combined by their maximum.
    """
    if values.ndim == 2 or (values.shape[2] == 3 and len(set(windows)) == 1):
        return np.ascontiguousarray(apply_window(values, *windows[0]))
    composite = np.zeros((*values.shape[:2], 3), np.uint8)
    for index, window in enumerate(windows):
        colour = _CHANNEL_COLOURS[index % len(_CHANNEL_COLOURS)]
        channel = apply_window(values[..., index], *window)
        np.maximum(composite, channel[..., None] * colour, out=composite)
    return composite


def sample_values(values: np.ndarray) -> np.ndarray:
    """Return a 1D sample of bounded size of the finite `values`, including their extremes."""
    finite_values = values[np.isfinite(values)] if values.dtype.kind == "f" else values.ravel()
    if finite_values.size <= _MAX_SAMPLE_SIZE:
        return finite_values
    indices = np.random.default_rng(0).integers(finite_values.size, size=_MAX_SAMPLE_SIZE)
    return np.r_[finite_values[indices], finite_values.min(), finite_values.max()]


def remove_outliers(sample: np.ndarray) -> np.ndarray:
    """Return the 1D `sample` without saturated or padding values far outside the other values."""
    levels, counts = np.unique(sample, return_counts=True)
    if len(levels) < _MIN_LEVEL_COUNT:
        return sample
    # Padding and saturation are one value each, on any fraction of the pixels.
    min_value, max_value = np.quantile(
        levels[1:-1].astype(np.float64),
        [_TAIL_FRACTION, 1 - _TAIL_FRACTION],
        weights=counts[1:-1],
        method="inverted_cdf",
    )
    margin = _OUTLIER_MARGIN * (max_value - min_value)
    return (
        sample[(sample >= min_value - margin) & (sample <= max_value + margin)]
        if margin
        else sample
    )


def find_bit_depth_window(values: np.ndarray) -> Window:
    """Return 0 and the smallest usual white level that holds the finite `values`.

    Values that fit no white level give their own range, extended to include 0.
    """
    min_value, max_value = float(values.min(initial=0)), float(values.max(initial=0))
    if min_value < -0.01 * max_value or max_value > _WHITE_LEVELS[-1]:
        return min_value, max_value
    tolerance = _FLOAT_OVERSHOOT if values.dtype.kind == "f" else 1
    return 0, next(white for white in _WHITE_LEVELS if max_value <= white * tolerance)


def estimate_window(sample: np.ndarray) -> Window:
    """Return the bit-depth window of the 1D `sample`, or its range if that would hide it."""
    inliers = remove_outliers(sample)
    black, white = find_bit_depth_window(inliers)
    if not inliers.any():
        return black, white
    min_value, max_value = float(inliers.min()), float(inliers.max())
    if max_value - black < (white - black) / 8:
        black, white = min(min_value, 0), max_value
    is_narrow = max_value - min_value < (white - black) / 16
    if is_narrow and len(np.unique(inliers)) >= _MIN_LEVEL_COUNT:
        return min_value, max_value
    return black, white
