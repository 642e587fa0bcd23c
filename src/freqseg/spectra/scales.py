"""Units of spatial frequency: cycles per pixel, per millimetre or per image."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

FrequencyUnit = Literal["pixel", "mm", "image"]


@dataclass(frozen=True)
class FrequencyScale:
    """An image's height and width in `unit`. They stay valid for a resized copy of the image."""

    unit: FrequencyUnit
    height: float
    width: float

    @classmethod
    def from_shape(
        cls, shape: tuple[int, ...], unit: FrequencyUnit, spacing: tuple[float, float] | None = None
    ) -> Self:
        """Return the scale of an image of `shape`. Without `spacing`, "mm" becomes "pixel"."""
        if unit == "image":
            return cls(unit, 1, 1)
        if unit == "mm" and spacing:
            return cls(unit, shape[0] * spacing[0], shape[1] * spacing[1])
        return cls("pixel", shape[0], shape[1])

    @property
    def label(self) -> str:
        return f"cycles per {self.unit}"

    def get_spectrum_extent(self, shape: tuple[int, ...]) -> tuple[float, float, float, float]:
        """Return (left, top, width, height) of the outer edges of a centred spectrum of `shape`."""
        row_count, column_count = shape[:2]
        left, top = -(column_count // 2 + 0.5) / self.width, -(row_count // 2 + 0.5) / self.height
        return left, top, column_count / self.width, row_count / self.height

    def get_nyquist_frequency(self, shape: tuple[int, ...]) -> float:
        """Return the lower of the two axes' Nyquist frequencies for samples of `shape`."""
        return min(shape[0] / self.height, shape[1] / self.width) / 2

    def format_frequency(self, row_frequency: float, column_frequency: float) -> str:
        """Return text such as "0.1 cycles per pixel at 90°"."""
        radius = math.hypot(row_frequency, column_frequency)
        if radius == 0:
            return "Zero frequency"
        direction = compute_wave_direction(row_frequency, column_frequency)
        return f"{radius:.3g} {self.label} at {direction:.0f}°"


def compute_wave_direction(row_frequency: Any, column_frequency: Any) -> Any:
    """Return the wave vector's angle in degrees, in [0, 180), anticlockwise on the screen.

    Vertical stripes have 0 and horizontal stripes 90. Accepts scalars or arrays.
    """
    return np.degrees(np.arctan2(-row_frequency, column_frequency)) % 180


PER_IMAGE = FrequencyScale("image", 1, 1)
