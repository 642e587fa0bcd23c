"""Lesion size: perpendicular axes, area, count, and the volume of a stack."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.evaluation.object_geometry import ObjectGeometry
from freqseg.evaluation.protocols.base import (
    Caliper,
    ClassAnalysis,
    MeasurementProtocol,
    ProtocolFrame,
    ProtocolResult,
    Quantity,
    get_class_name,
)
from freqseg.evaluation.protocols.outlines import compute_lengths, find_chords, list_components
from freqseg.images import LabelledMask, Spacing, find_dicom_series, open_reader

_CHORD_FRACTIONS = np.linspace(0, 1, 101)[1:-1]


class _StackGeometry(NamedTuple):
    paths: tuple[Path, ...]
    slice_count: int
    slice_distance_mm: float
    """NaN if the slices are unevenly spaced."""


class LesionProtocol(MeasurementProtocol):
    name = "lesion"
    title = "Lesion"
    method = "largest lesion's maximum diameter and the longest chord perpendicular to it"
    columns = ("long_axis_mm", "short_axis_mm", "area_mm2", "count")
    has_one_object_per_class = False

    def analyze_frame(
        self, mask: LabelledMask, class_names: Sequence[str], spacing: Spacing | None
    ) -> list[ClassAnalysis]:
        """Measure each class. The axes are of its largest lesion, and the area is of all."""
        class_by_label, components = mask.list_objects(), defaultdict(list)
        for component in list_components(mask.labels, spacing):
            components[class_by_label[component.label]].append(component)
        unit, analyses = "mm" if spacing else "px", []
        for number in sorted({*range(1, max(1, len(class_names)) + 1), *components}):
            lesions = components[number]
            long_axis, short_axis = _find_axes(lesions[0]) if lesions else (None, None)
            long_length = lesions[0].max_diameter if lesions else None
            short_length = None if short_axis is None else float(compute_lengths(short_axis))
            area = sum(lesion.pixel_count for lesion in lesions) * math.prod(spacing or ())
            # An instance may have several components.
            count = len({item.label for item in lesions}) if mask.has_instances else len(lesions)
            quantities = [
                Quantity("long_axis", "Long axis", long_length, unit),
                Quantity("short_axis", "Short axis", short_length, unit),
                Quantity("area", "Area", area, "mm2" if spacing else "px"),
                Quantity("count", "Count", count),
            ]
            calipers = [
                Caliper(axis / lesions[0].pixel_size, quantity.text)
                for axis, quantity in zip((long_axis, short_axis), quantities, strict=False)
                if axis is not None
            ]
            analyses.append(
                ClassAnalysis(get_class_name(class_names, number), quantities, calipers)
            )
        return analyses

    def summarize_frames(self, frames: Sequence[ProtocolFrame]) -> list[ProtocolResult]:
        """Each slice's result also has its class's volume, if the stack has patient geometry."""
        results = super().summarize_frames(frames)
        read_geometry = cache(_read_stack_geometry)
        slice_counts = Counter(read_geometry(frame.path) for frame in frames if frame.analyses)
        total_areas: dict[object, float] = defaultdict(float)
        for frame in frames:
            for analysis in frame.analyses:
                area = analysis.get_quantity("area")
                area_mm2 = (area.value or 0) if area.unit == "mm2" else math.nan
                total_areas[read_geometry(frame.path), analysis.class_name] += area_mm2
        for index, result in enumerate(results):
            if result.quantities and (stack := read_geometry(result.frames[0].path)):
                missing_count = stack.slice_count - slice_counts[stack]
                volume_ml = total_areas[stack, result.class_name] * stack.slice_distance_mm / 1000
                is_defined = not missing_count and math.isfinite(volume_ml)
                volume = Quantity("volume", "Volume", volume_ml if is_defined else None, "ml")
                message = f"no volume: {missing_count} slices have no mask" * bool(missing_count)
                if math.isnan(stack.slice_distance_mm):
                    message = "no volume: the slices are unevenly spaced"
                results[index] = replace(
                    result,
                    quantities=[*result.quantities, volume],
                    method=f"{self.method}; volume from the areas of all slices",
                    message=message,
                )
        return results

    def find_related_paths(
        self, path: Path, exam_paths: Set[Path], marked_paths: Set[Path]
    ) -> set[Path]:
        stack = _read_stack_geometry(path)
        return set(stack.paths) if stack else set()


def _find_axes(lesion: ObjectGeometry) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2, 2) end points of the long axis and of the short axis."""
    hull = cv2.convexHull(lesion.outline).reshape(-1, 2)
    distances = np.linalg.norm(hull[:, None] - hull, axis=-1)
    long_axis = hull[list(np.unravel_index(distances.argmax(), distances.shape))]
    chords = find_chords(lesion.outline, long_axis[0], long_axis[1], _CHORD_FRACTIONS)
    return long_axis, chords[compute_lengths(chords).argmax()]


def _read_stack_geometry(path: Path) -> _StackGeometry | None:
    """Return None unless `path` is a 3D volume, or a slice of one, with patient geometry."""
    try:
        reader = open_reader(path)
    except FreqsegError:
        return None
    grid = reader.voxel_grid
    series = find_dicom_series(path) if grid and reader.header.frames == 1 else None
    if series and series.is_unevenly_spaced:
        return _StackGeometry(series.paths, len(series.paths), math.nan)
    if grid is None or grid.shape[2] == 1 or reader.header.frames > grid.shape[2]:
        return None
    steps = grid.affine[:3, :3]
    # The distance between the planes; the slice step of a tilted gantry is longer.
    distance = abs(np.linalg.det(steps)) / np.linalg.norm(np.cross(steps[:, 0], steps[:, 1]))
    return _StackGeometry(series.paths if series else (path,), grid.shape[2], float(distance))
