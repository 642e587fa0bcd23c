"""Amplitude and phase spectra of an image's luminance."""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from freqseg.images import resize_image

MAX_SPECTRUM_SIZE = 2048


@dataclass(frozen=True)
class Spectrum:
    values: np.ndarray
    """float32 (h, w), with zero frequency at (h // 2, w // 2); a step is one cycle per image."""
    image_shape: tuple[int, int]

    def get_frequencies(self, axis: int) -> np.ndarray:
        """Return the frequency of each row (`axis` 0) or column (1) in cycles per image pixel."""
        bin_count = self.values.shape[axis]
        return (np.arange(bin_count) - bin_count // 2) / self.image_shape[axis]


def compute_luminance(pixels: np.ndarray) -> np.ndarray:
    """Return uint8 `pixels` as float32 (h, w), each side area-averaged to <= MAX_SPECTRUM_SIZE."""
    height, width = pixels.shape[:2]
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    shape = (min(height, MAX_SPECTRUM_SIZE), min(width, MAX_SPECTRUM_SIZE))
    return resize_image(grey, shape).astype(np.float32)


def compute_log_amplitude(pixels: np.ndarray) -> Spectrum:
    """Return log(1 + amplitude) of the Hann-windowed luminance of uint8 `pixels`.

    Along a side longer than MAX_SPECTRUM_SIZE, the spectrum ends below 0.5 cycles per pixel.
    """
    amplitude = np.abs(_compute_windowed_fft(pixels))
    return Spectrum(np.log1p(amplitude), (pixels.shape[0], pixels.shape[1]))


def compute_phase(pixels: np.ndarray) -> Spectrum:
    """Return the same spectrum's phase in radians, relative to a cosine at the top left pixel."""
    return Spectrum(np.angle(_compute_windowed_fft(pixels)), (pixels.shape[0], pixels.shape[1]))


def _compute_windowed_fft(pixels: np.ndarray) -> np.ndarray:
    luminance = compute_luminance(pixels)
    # Without a window, the discontinuities at the borders leak into both frequency axes.
    window = np.outer(*(np.hanning(size).astype(np.float32) for size in luminance.shape))
    return scipy.fft.fftshift(scipy.fft.fft2((luminance - luminance.mean()) * window, norm="ortho"))
