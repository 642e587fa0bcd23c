"""Fetal head biometry from an ellipse fitted to the head's outline."""

from collections.abc import Sequence

import cv2
import numpy as np

from freqseg.evaluation.protocols.base import (
    Caliper,
    ClassAnalysis,
    MeasurementProtocol,
    Quantity,
    get_class_name,
)
from freqseg.evaluation.protocols.outlines import list_components
from freqseg.images import LabelledMask, Spacing

_GESTATIONAL_AGE_RANGE_WEEKS = (12, 42)
_TITLES = {"hc": "HC", "bpd": "BPD (outer to outer)", "ofd": "OFD"}


class FetalHeadProtocol(MeasurementProtocol):
    name = "fetal-head"
    title = "Fetal head"
    method = "ellipse fitted to the outer outline; gestational age from HC by Hadlock 1984"
    columns = ("hc_mm", "bpd_mm", "ofd_mm", "ga_days")

    def analyze_frame(
        self, mask: LabelledMask, class_names: Sequence[str], spacing: Spacing | None
    ) -> list[ClassAnalysis]:
        """Measure the largest component of the class named as a head, or else of class 1."""
        number = find_head_class(class_names) or 1
        components = list_components(mask.class_labels == number, spacing)
        circumference = components[0].fit_ellipse_circumference() if components else None
        lengths: list[float | None] = [None] * 3
        lines, age_days, message = [], None, ""
        if circumference is None:
            message = "too little outline for an ellipse" if components else "the mask is empty"
        else:
            head = components[0]
            centre, diameters, degrees = cv2.fitEllipseDirect(head.outline[~head.is_on_border])
            cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
            semi_axes = np.array([[cosine, sine], [-sine, cosine]]) * np.c_[list(diameters)] / 2
            minor_axis, major_axis = semi_axes[np.argsort(diameters)]
            angles = np.linspace(0, 2 * np.pi, 121)[:, None] + np.pi / 4
            offsets = [
                np.cos(angles) * minor_axis + np.sin(angles) * major_axis,
                [minor_axis, -minor_axis],
                [major_axis, -major_axis],
            ]
            lines = [(np.add(centre, offset)) / head.pixel_size for offset in offsets]
            lengths = [circumference, min(diameters), max(diameters)]
            if spacing:
                age_days = estimate_gestational_age_days(circumference)
                message = "" if age_days else "HC is outside Hadlock's range of 12 to 42 weeks"
        quantities = [
            Quantity(name, title, length, "mm" if spacing else "px")
            for (name, title), length in zip(_TITLES.items(), lengths, strict=True)
        ]
        calipers = [
            Caliper(points, quantity.name.upper())
            for points, quantity in zip(lines, quantities, strict=False)
        ]
        quantities.append(Quantity("ga", "Gestational age", age_days, "days"))
        return [ClassAnalysis(get_class_name(class_names, number), quantities, calipers, message)]


def find_head_class(class_names: Sequence[str]) -> int | None:
    """Return the 1-based number of the first class that is named as a fetal head."""
    for number, name in enumerate(map(str.casefold, class_names), start=1):
        if name in ("head", "skull") or ("head" in name and ("fetal" in name or "foetal" in name)):
            return number
    return None


def estimate_gestational_age_days(circumference_mm: float) -> float | None:
    """Return the age by Hadlock 1984, or None outside the range of its regression."""
    circumference_cm = circumference_mm / 10
    weeks = 8.96 + 0.540 * circumference_cm + 0.0003 * circumference_cm**3
    min_weeks, max_weeks = _GESTATIONAL_AGE_RANGE_WEEKS
    return 7 * weeks if min_weeks <= weeks <= max_weeks else None
