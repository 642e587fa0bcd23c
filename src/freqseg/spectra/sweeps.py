"""Sweeps: running a model on an image with one frequency band removed at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from freqseg.images import resize_image
from freqseg.spectra.filters import Band, Filter
from freqseg.spectra.scales import PER_IMAGE

RemovalMode = Literal["band", "above", "below"]
REMOVAL_TITLES: dict[RemovalMode, str] = {
    "band": "One octave removed",
    "above": "All finer removed",
    "below": "All coarser removed",
}


@dataclass(frozen=True)
class SweepStep:
    frequency: float
    """The plotted frequency in cycles per image: an octave's geometric centre, or the cut-off."""
    band: Band


def downsample_to_input_size(pixels: np.ndarray, input_size: int) -> np.ndarray:
    """Limit each side of `pixels` to a model's `input_size`.

    The model's output is unchanged, and the cost of filtering no longer depends on the image size.
    """
    height, width = pixels.shape[:2]
    return resize_image(pixels, (min(height, input_size), min(width, input_size)))


def create_sweep_steps(input_size: int, removal: RemovalMode) -> list[SweepStep]:
    """Return one step per octave, from 1 cycle per image to the Nyquist frequency of `input_size`.

    Models resize every image to `input_size`, so only in cycles per image does a band mean the
    same for images of different sizes.
    """
    edges = [2.0**octave for octave in range(int(math.log2(input_size / 2)) + 1)]
    if removal == "band":
        return [SweepStep(edge * math.sqrt(2), Band(edge, 2 * edge)) for edge in edges]
    return [
        SweepStep(edge, Band(low=edge) if removal == "above" else Band(high=edge)) for edge in edges
    ]


def sweep_bands[Output](
    segment: Callable[[np.ndarray], Output],
    pixels: np.ndarray,
    input_size: int,
    removal: RemovalMode,
) -> tuple[Output, dict[SweepStep, Output]]:
    """Return the output of `segment` for uint8 `pixels`, unfiltered and for each step."""
    model_input = downsample_to_input_size(pixels, input_size)
    return segment(model_input), {
        step: segment(Filter(step.band, PER_IMAGE).apply(model_input))
        for step in create_sweep_steps(input_size, removal)
    }
