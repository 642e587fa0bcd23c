"""Measurements of the objects in a mask, and their registry."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from freqseg.evaluation.object_geometry import ObjectGeometry, iter_objects
from freqseg.images import Spacing, detect_field_of_view
from freqseg.metrics import resolve_pixel_size


@dataclass(frozen=True)
class MeasurementSpec:
    """A quantity that is measured for every object. Tables, reports and the GUI list them all."""

    name: str
    """The JSON key, and the CSV column without its unit."""
    title: str
    unit_power: Literal[0, 1, 2]
    """0 for a fraction, 1 for a length, 2 for an area."""
    compute: Callable[[ObjectGeometry], float | None]
    """Returns None where the quantity is undefined."""
    description: str

    def get_column_name(self, unit: str) -> str:
        """Return the CSV column for `unit` "mm" or "px", such as "area_mm2" or "area_px"."""
        if self.unit_power == 0:
            return self.name
        return f"{self.name}_{unit}{'2' if self.unit_power == 2 and unit != 'px' else ''}"

    def format_value(self, value: float | None, unit: str) -> str:
        """Return `value` for display, such as "12.5 mm²", "310 px", "4.2%" or "none"."""
        if value is None:
            return "none"
        if self.unit_power == 0:
            return f"{value:.1%}"
        decimal_count = 0 if unit == "px" or value >= 1000 else 1 if value >= 1 else 3
        exponent = "²" if self.unit_power == 2 and unit != "px" else ""
        return f"{value:.{decimal_count}f} {unit}{exponent}"


MEASUREMENTS = {
    spec.name: spec
    for spec in (
        MeasurementSpec(
            "area",
            "Area",
            2,
            lambda geometry: geometry.pixel_count * math.prod(geometry.pixel_size),
            "Pixel count times pixel area",
        ),
        MeasurementSpec(
            "share",
            "Area fraction",
            0,
            lambda geometry: min(1.0, geometry.pixel_count / geometry.field_pixel_count),
            "Fraction of the field of view, which excludes a black border",
        ),
        MeasurementSpec(
            "diameter",
            "Max diameter",
            1,
            lambda geometry: geometry.max_diameter,
            "Longest distance between two points of the outline",
        ),
        MeasurementSpec(
            "perimeter",
            "Perimeter",
            1,
            lambda geometry: cv2.arcLength(geometry.outline, closed=True),
            "Length of the outer outline, without holes",
        ),
        MeasurementSpec(
            "circumference",
            "Ellipse circumference",
            1,
            ObjectGeometry.fit_ellipse_circumference,
            "Circumference of the ellipse fitted to the outline, as for a fetal head",
        ),
    )
}


@dataclass(frozen=True)
class Measurement:
    """The measurements of one object. Each is also an attribute: `measurement.area`."""

    label: int
    centre: tuple[float, float]
    """The centroid's row and column, in pixels."""
    values: Mapping[str, float | None]
    """One value per name in MEASUREMENTS."""
    unit: str
    """"mm" or "px"."""
    cut_by_frame: bool
    """The object touches the image border, so it may be larger than measured."""

    def __getattr__(self, name: str) -> Any:
        if name not in MEASUREMENTS:
            raise AttributeError(f"Measurement has no attribute {name!r}")
        return self.values[name]

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "centre": self.centre,
            **self.values,
            "unit": self.unit,
            "cut_by_frame": self.cut_by_frame,
        }


def measure(
    labels: np.ndarray, spacing: Spacing | None = None, field_pixels: int | None = None
) -> list[Measurement]:
    """Measure each 8-connected component of `labels`, (H, W). Sort by label, then largest first.

    `spacing` is (row_mm, column_mm); without it the unit is pixels. `field_pixels` is the pixel
    count of `visible_field`, and defaults to `labels.size`.
    """
    objects = iter_objects(labels, resolve_pixel_size(spacing), field_pixels or labels.size)
    return [
        Measurement(
            label=geometry.label,
            centre=geometry.centre,
            values={name: spec.compute(geometry) for name, spec in MEASUREMENTS.items()},
            unit="px" if spacing is None else "mm",
            cut_by_frame=bool(geometry.is_on_border.any()),
        )
        for geometry in sorted(objects, key=lambda item: (item.label, -item.pixel_count))
    ]


def visible_field(pixels: np.ndarray) -> np.ndarray:
    """Return the field of view of uint8 `pixels`, (H, W) or (H, W, 3), as a bool (H, W) mask.

    It excludes a dark border, dark boxes in the corners, and text or scale bars on them. It
    includes the dark regions that it encloses. Without a border, the mask is all True.
    """
    height, width = pixels.shape[:2]
    field = detect_field_of_view(pixels)
    if field is None:
        return np.ones((height, width), bool)
    return cv2.resize(field, (width, height), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
