"""Filters that remove, keep or boost a ring or a wedge of an image's spectrum."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import scipy

from freqseg.errors import FreqsegError
from freqseg.spectra.scales import FrequencyScale

FilterAction = Literal["remove", "keep", "boost"]

# A sharp cut-off causes ringing along every edge, to which a model would respond.
_TRANSITION_OCTAVES = 1 / 8
_TRANSITION_RADIANS = math.radians(3)
_PADDING = 24


@dataclass(frozen=True)
class Band:
    """The frequencies from `low` to `high`, in a scale's unit, within a range of directions."""

    low: float = 0
    high: float = math.inf
    start_angle: float = 0
    """In degrees, as `compute_wave_direction` defines them."""
    angular_width: float = 180
    """In degrees, anticlockwise from `start_angle`; 180 is every direction."""

    def __post_init__(self) -> None:
        if not (0 <= self.low <= self.high and 0 <= self.angular_width <= 180):
            raise FreqsegError(
                f"Band requires 0 <= low <= high and 0 <= angular_width <= 180, got {self}"
            )

    def compute_weights(
        self, row_frequencies: np.ndarray, column_frequencies: np.ndarray
    ) -> np.ndarray:
        """Return float32 weights: 1 inside, 0 outside, 0.5 on the edge. Adjacent bands sum to 1."""
        shape = np.broadcast_shapes(row_frequencies.shape, column_frequencies.shape)
        weights = np.ones(shape, np.float32)
        if self.low or self.high < math.inf:
            weights *= self._compute_ring_weights(row_frequencies**2 + column_frequencies**2)
        if self.angular_width < 180:
            weights *= self._compute_wedge_weights(row_frequencies, column_frequencies)
        return weights

    def format_range(self, scale: FrequencyScale) -> str:
        if self.high < math.inf:
            text = f"{self.low:.3g} to {self.high:.3g} {scale.label}"
        else:
            text = f"all above {self.low:.3g} {scale.label}" if self.low else "all frequencies"
        if self.angular_width < 180:
            text += f" at {self.start_angle:.0f}° to {self.start_angle + self.angular_width:.0f}°"
        return text

    def _compute_ring_weights(self, squared_radii: np.ndarray) -> np.ndarray | float:
        octaves = np.log2(np.maximum(squared_radii, np.float32(1e-30))) / 2

        def compute_high_pass(cutoff: float) -> np.ndarray | float:
            if cutoff in (0, math.inf):
                return float(cutoff == 0)
            return _compute_smooth_step(octaves - math.log2(cutoff), _TRANSITION_OCTAVES)

        return compute_high_pass(self.low) - compute_high_pass(self.high)

    def _compute_wedge_weights(
        self, row_frequencies: np.ndarray, column_frequencies: np.ndarray
    ) -> np.ndarray:
        half_width = math.radians(self.angular_width / 2)
        centre_angle = math.radians(self.start_angle + self.angular_width / 2)
        cosine, sine = math.cos(centre_angle), math.sin(centre_angle)
        offsets = np.arctan2(
            abs(column_frequencies * sine + row_frequencies * cosine),
            abs(column_frequencies * cosine - row_frequencies * sine),
        )
        weights = _compute_smooth_step(half_width - offsets, _TRANSITION_RADIANS)
        if half_width < _TRANSITION_RADIANS:  # The wedge's two transitions overlap.
            weights -= _compute_smooth_step(-half_width - offsets, _TRANSITION_RADIANS)
        if half_width > math.pi / 2 - _TRANSITION_RADIANS:  # It overlaps the opposite wedge.
            weights += _compute_smooth_step(half_width + offsets - math.pi, _TRANSITION_RADIANS)
        return weights


@dataclass(frozen=True)
class Filter:
    band: Band
    scale: FrequencyScale
    action: FilterAction = "remove"
    boost: float = 2
    """The gain in the band if `action` is "boost"."""

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Filter each channel of uint8 `pixels`, (H, W) or (H, W, 3), preserving its mean."""
        return self.apply_to_transforms(transform_channels(pixels, self.scale))

    def apply_to_transforms(self, transforms: list[FourierTransform]) -> np.ndarray:
        """Like `apply`, for the result of `transform_channels`."""
        gains = {"remove": (0, 1), "keep": (1, 0), "boost": (self.boost, 1)}
        inside_gain, outside_gain = gains[self.action]
        weights = transforms[0].compute_band_weights(self.band)
        gain = outside_gain + (inside_gain - outside_gain) * weights
        planes = (transform.apply_gain(gain) + transform.mean for transform in transforms)
        return cv2.merge([np.rint(plane).clip(0, 255).astype(np.uint8) for plane in planes])

    def __str__(self) -> str:
        verbs = {"remove": "Remove", "keep": "Keep only", "boost": f"Boost {self.boost:g} times"}
        return f"{verbs[self.action]} {self.band.format_range(self.scale)}"


class FourierTransform:
    """The real FFT of (H, W) `values` minus their mean, reusable for many filters."""

    def __init__(self, values: np.ndarray, scale: FrequencyScale) -> None:
        self.mean = np.float32(cv2.mean(values)[0])
        height, width = self._shape = values.shape
        # The FFT is periodic. Mirror padding moves the wrap-around seam out of the image.
        self._padded_shape = [
            scipy.fft.next_fast_len(size + 2 * _PADDING, True) for size in self._shape
        ]
        pad_widths = [
            (_PADDING, padded_size - size - _PADDING)
            for padded_size, size in zip(self._padded_shape, self._shape, strict=True)
        ]
        self._spectrum = scipy.fft.rfft2(np.pad(values, pad_widths, "symmetric") - self.mean)
        row_frequencies = scipy.fft.fftfreq(self._padded_shape[0], scale.height / height)
        column_frequencies = scipy.fft.rfftfreq(self._padded_shape[1], scale.width / width)
        self._row_frequencies = row_frequencies.astype(np.float32)[:, None]
        self._column_frequencies = column_frequencies.astype(np.float32)

    def compute_band_weights(self, band: Band) -> np.ndarray:
        weights = band.compute_weights(self._row_frequencies, self._column_frequencies)
        # Zero frequency has no direction, so each wedge gets a fraction of it.
        weights[0, 0] = band.angular_width / 180 if band.low == 0 < band.high else 0
        return weights

    def apply_gain(self, gain: np.ndarray) -> np.ndarray:
        """Return float32 (H, W): the inverse FFT of the spectrum times `gain`, without the mean."""
        values = scipy.fft.irfft2(self._spectrum * gain, self._padded_shape, overwrite_x=True)
        height, width = self._shape
        return values[_PADDING : _PADDING + height, _PADDING : _PADDING + width]

    def compute_noise_gain(self, gain: np.ndarray) -> float:
        """Return the fraction of white noise's power that passes `gain`."""
        # In a real FFT each column also stands for its conjugate, except at zero and Nyquist.
        multiplicities = np.full(gain.shape[-1], 2.0)
        multiplicities[0], multiplicities[-1] = 1, 1 + self._padded_shape[1] % 2
        return float(np.square(gain).sum(axis=0) @ multiplicities / math.prod(self._padded_shape))


def transform_channels(pixels: np.ndarray, scale: FrequencyScale) -> list[FourierTransform]:
    return [FourierTransform(plane, scale) for plane in cv2.split(pixels)]


def _compute_smooth_step(values: np.ndarray, half_width: float) -> np.ndarray:
    """Return a raised-cosine step from 0 at `-half_width` to 1 at `half_width`."""
    return 0.5 + 0.5 * np.sin(values.clip(-half_width, half_width) * (math.pi / 2 / half_width))
