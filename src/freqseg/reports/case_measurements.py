"""The measurements of one case, and their CSV rows and JSON form."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.datasets import strip_common_prefix
from freqseg.evaluation import (
    MEASUREMENTS,
    ClassAnalysis,
    Measurement,
    ProtocolFrame,
    ProtocolResult,
    Quantity,
    get_class_name,
    get_protocol,
    measure,
    visible_field,
)
from freqseg.images import LabelledMask, Spacing
from freqseg.reports.status_titles import get_status_title


@dataclass
class CaseMeasurements:
    name: str
    path: Path
    """The image, or the mask if there is no image."""
    spacing: Spacing | None = None
    spacing_source: str = ""
    class_names: Sequence[str] = ()
    objects: list[Measurement] | None = None
    """None if the case has no mask; an empty list if its mask is empty."""
    class_by_label: dict[int, int] = field(default_factory=dict)
    has_field_of_view: bool = False
    """Whether area fractions are relative to the image's field of view, not the whole frame."""
    review_columns: dict[str, Any] = field(default_factory=dict)
    """The status, sign-off and comment columns of a study's case."""
    error: str = ""
    frame: int | None = None
    analyses: list[ClassAnalysis] = field(default_factory=list)
    """The measurements of a protocol, if one was requested."""
    group: str | None = None
    echo_marks: Mapping[str, str] = field(default_factory=dict)
    """The "view" and "phase" that the user set."""

    @property
    def unit(self) -> str:
        return "mm" if self.spacing else "px"

    @property
    def area(self) -> float:
        return sum(measurement.area for measurement in self.objects or [])

    @property
    def area_fraction(self) -> float:
        return min(1.0, sum(measurement.share for measurement in self.objects or []))

    def get_class_name(self, label: int) -> str:
        """Return the class name of the object with `label`."""
        return get_class_name(self.class_names, self.class_by_label[label])

    def analyze_mask(self, mask: LabelledMask, protocol: str) -> None:
        self.analyses = get_protocol(protocol).analyze_frame(mask, self.class_names, self.spacing)

    def measure_mask(
        self, mask: LabelledMask, pixels: np.ndarray | None, protocol: str | None = None
    ) -> None:
        """Measure the objects of `mask`. The 8-bit image `pixels` gives the field of view."""
        if protocol:
            self.analyze_mask(mask, protocol)
        self.has_field_of_view = pixels is not None
        self.class_by_label = mask.list_objects()
        is_counted = ~mask.ignored
        field_of_view = is_counted if pixels is None else is_counted & visible_field(pixels)
        field_pixel_count = int(np.count_nonzero(field_of_view))
        self.objects = measure(mask.labels * is_counted, self.spacing, field_pixel_count)

    def list_present_analyses(self) -> list[ClassAnalysis]:
        """Return the analyses of the classes that the mask contains; all if it is empty."""
        analyses = [item for item in self.analyses if item.quantities[0].value is not None]
        return analyses or self.analyses

    def list_protocol_quantities(self, omit_absent_classes: bool = False) -> list[Quantity]:
        """Return the protocol's quantities. Any that several classes share names its class."""
        counts = Counter(item.name for analysis in self.analyses for item in analysis.quantities)
        return [
            _qualify_quantity(item, analysis.class_name) if counts[item.name] > 1 else item
            for analysis in (self.list_present_analyses() if omit_absent_classes else self.analyses)
            for item in analysis.quantities
        ]

    def list_exam_quantities(self, results: Sequence[ProtocolResult]) -> list[Quantity]:
        """Return the quantities of the exam's or the volume's `results` that no one frame has."""
        frame_titles = {item.title for analysis in self.analyses for item in analysis.quantities}
        return [
            _qualify_quantity(item, result.class_name) if len(results) > 1 else item
            for result in results
            for item in result.quantities
            if item.title not in frame_titles
        ]

    def list_remarks(self) -> list[str]:
        """Return the protocol's messages, and which classes the image border cuts."""
        cut_class_names = dict.fromkeys(
            self.get_class_name(item.label) for item in self.objects or [] if item.cut_by_frame
        )
        remarks = [analysis.message for analysis in self.analyses if analysis.message]
        if cut_class_names:
            remarks.append(f"cut by the frame: {', '.join(cut_class_names)}")
        return remarks

    def list_results(self) -> list[Quantity]:
        """Return the protocol's quantities, then the total area and object count of each class."""
        if self.objects is None:
            return []
        areas: dict[str, list[float]] = defaultdict(list, {name: [] for name in self.class_names})
        for measurement in self.objects:
            areas[self.get_class_name(measurement.label)].append(measurement.area)
        results = {quantity.key: quantity for quantity in self.list_protocol_quantities()}
        for class_name, values in areas.items():
            for item in (
                Quantity("area", "Area", sum(values), "mm2" if self.spacing else "px"),
                Quantity("count", "Count", len(values)),
            ):
                item = _qualify_quantity(item, class_name) if len(areas) > 1 else item
                results.setdefault(item.key, item)
        return list(results.values())

    def to_protocol_frame(self) -> ProtocolFrame:
        source = self.spacing_source
        calibration = source if self.spacing else f"none ({source or 'not calibrated'})"
        sign_off = get_status_title(self.review_columns.get("status", "not in a study"))
        if reviewer := self.review_columns.get("signed_by"):
            sign_off += f" by {reviewer}"
        return ProtocolFrame(
            self.name,
            self.path,
            self.frame,
            self.analyses,
            calibration,
            sign_off,
            self.error,
            self.group,
            **self.echo_marks,
        )

    def to_json(self) -> dict[str, Any]:
        objects = [
            measurement.to_json() | {"class": self.get_class_name(measurement.label)}
            for measurement in self.objects or []
        ]
        totals = {} if self.objects is None else {"area": self.area, "unit": self.unit}
        return self._get_case_columns() | totals | {"objects": objects}

    def to_rows(self) -> list[dict[str, Any]]:
        """Return one CSV row per object, or a single row without objects. Columns name units."""
        case_columns = self._get_case_columns()
        if self.objects is not None:
            case_columns[f"total_{MEASUREMENTS['area'].get_column_name(self.unit)}"] = self.area
        rows = []
        for number, measurement in enumerate(self.objects or [], start=1):
            label = measurement.label
            row = {"object": number, "label": label, "class": self.get_class_name(label)}
            row["cut_by_frame"] = measurement.cut_by_frame
            for spec in MEASUREMENTS.values():
                row[spec.get_column_name(self.unit)] = measurement.values[spec.name]
            rows.append(case_columns | row)
        return rows or [case_columns]

    def _get_case_columns(self) -> dict[str, Any]:
        row_mm, column_mm = self.spacing or (None, None)
        has_mask = self.objects is not None
        denominator = "visible field" if self.has_field_of_view else "whole picture"
        return {
            "name": self.name,
            **self.review_columns,
            "problem": self.error,
            "spacing_y_mm": row_mm,
            "spacing_x_mm": column_mm,
            "calibration": self.spacing_source,
            "count": len(self.objects or []) if has_mask else None,
            "total_share": self.area_fraction if has_mask else None,
            "share_of": denominator if has_mask else None,
        }


def _qualify_quantity(quantity: Quantity, class_name: str) -> Quantity:
    name, title = f"{class_name}_{quantity.name}", f"{quantity.title} ({class_name})"
    return replace(quantity, name=name, title=title)


def disambiguate_names(names: Sequence[str], paths: Sequence[Path]) -> list[str]:
    """Prefix each repeated name with its path's directories below the common root."""
    counts = Counter(names)
    return [
        name if counts[name] == 1 else (relative_path.parent / name).as_posix()
        for name, relative_path in zip(names, strip_common_prefix(paths), strict=True)
    ]
