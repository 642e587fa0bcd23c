"""Simulated acquisition changes. They preserve geometry, so the ground truth stays valid."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

UNPERTURBED = "unchanged"
NARROW_BAND = "NBI-like"

Perturbation = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""Maps a float32 image in [0, 255], (H, W) or (H, W, 3), to one of the same shape."""


def _add_noise(pixels: np.ndarray, generator: np.random.Generator, sigma: float) -> np.ndarray:
    """`sigma` is a fraction of the intensity range."""
    return pixels + 255 * sigma * generator.standard_normal(pixels.shape, np.float32)


def _apply_blur(pixels: np.ndarray, generator: np.random.Generator, sigma: float) -> np.ndarray:
    """`sigma` is a fraction of the longer image side."""
    return cv2.GaussianBlur(pixels, (0, 0), sigma * max(pixels.shape[:2]))


def _apply_gain(pixels: np.ndarray, generator: np.random.Generator, gain: float) -> np.ndarray:
    return pixels * gain


def _apply_vignette(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Multiply by an off-centre Gaussian that falls from 1.13 to 1/3."""
    rows, columns = (
        np.linspace(0, 1, length, dtype=np.float32) - generator.uniform(0.2, 0.8)
        for length in pixels.shape[:2]
    )
    gain = 1 / 3 + 0.8 * np.exp(-4 * (rows[:, None] ** 2 + columns**2))
    return pixels * (gain[..., None] if pixels.ndim == 3 else gain)


def _simulate_narrow_band(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Map green to red, and blue to green and blue, as narrow-band imaging displays them."""
    bands = pixels[..., [1, 2, 2]] * np.array([1, 1.1, 0.95], np.float32)
    # The endoscope's automatic exposure restores the mean brightness.
    return bands * (pixels.mean() / max(bands.mean(), 1))


PERTURBATIONS: dict[str, Perturbation] = {
    **{f"noise {sigma:.0%}": partial(_add_noise, sigma=sigma) for sigma in (0.02, 0.05, 0.1)},
    **{f"blur {sigma:.2%}": partial(_apply_blur, sigma=sigma) for sigma in (0.0025, 0.005, 0.01)},
    "darker": partial(_apply_gain, gain=0.5),
    "brighter": partial(_apply_gain, gain=1.5),
    "uneven light": _apply_vignette,
    NARROW_BAND: _simulate_narrow_band,
}
"""By the value of the `condition` column in the result tables."""


def apply_perturbations(pixels: np.ndarray, case_name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (condition, uint8 image) for each perturbation of `pixels`, seeded by `case_name`.

    A greyscale image stays greyscale and has no narrow-band version.
    """
    if pixels.ndim == 3 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0]
    values = pixels.astype(np.float32)
    for condition, perturbation in PERTURBATIONS.items():
        if condition != NARROW_BAND or pixels.ndim == 3:
            generator = np.random.default_rng(zlib.crc32(ascii(case_name).encode()))
            perturbed_values = perturbation(values, generator).clip(0, 255)
            yield condition, np.rint(perturbed_values).astype(np.uint8, "C")
