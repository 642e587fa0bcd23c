"""Left ventricular volumes and ejection fraction from apical views."""

import math
import re
from collections.abc import Hashable, Sequence, Set
from pathlib import Path

import numpy as np

from freqseg.evaluation.protocols.base import (
    Caliper,
    ClassAnalysis,
    MeasurementProtocol,
    ProtocolFrame,
    ProtocolResult,
    Quantity,
    get_class_name,
    join_distinct,
)
from freqseg.evaluation.protocols.echo_exams import PHASES, Exam, group_into_exams, parse_exam_path
from freqseg.evaluation.protocols.outlines import list_components
from freqseg.evaluation.protocols.simpson import DISC_COUNT, compute_volume, place_discs
from freqseg.images import LabelledMask, Spacing

_MYOCARDIUM_PATTERN = re.compile(r"myo|wall|epi", re.I)
_ATRIUM_PATTERN = re.compile(r"^(?!.*right).*(atri|\bla\b)", re.I)
_CAVITY_PATTERN = re.compile(r"^(?!.*(myo|wall|epi)).*(left.ventric|\blv(\b|_))", re.I)
_MIN_CAVITY_PIXEL_COUNT = 25


class EchoProtocol(MeasurementProtocol):
    name = "echo"
    title = "Echo"
    method = f"Simpson's method of {DISC_COUNT} discs"
    columns = ("edv_ml", "esv_ml", "ef_percent", "atrial_area_cm2")

    def analyze_frame(
        self, mask: LabelledMask, class_names: Sequence[str], spacing: Spacing | None
    ) -> list[ClassAnalysis]:
        """Return the cavity's analysis, and the atrium's if it has a class.

        Classes are identified by name. Otherwise 1 to 3 are cavity, myocardium and atrium.
        """
        numbers: Sequence[int | None] = (1, 2, 3)
        if cavity_number := find_cavity_class(class_names):
            patterns = (_MYOCARDIUM_PATTERN, _ATRIUM_PATTERN)
            numbers = (cavity_number, *(_find_class(class_names, pattern) for pattern in patterns))
        cavity, myocardium, atrium = (
            np.equal(mask.class_labels, number or -1) for number in numbers
        )
        components = list_components(cavity, spacing)
        pixel_count = components[0].pixel_count if components else 0
        discs, calipers = None, []
        if pixel_count >= _MIN_CAVITY_PIXEL_COUNT:
            discs = place_discs(components[0], myocardium, atrium)
        length = Quantity(
            "long_axis", "Long axis", discs.length if discs else None, "mm" if spacing else "px"
        )
        if discs:
            calipers = [Caliper(chord / components[0].pixel_size) for chord in discs.chords]
            calipers.append(Caliper(discs.long_axis / components[0].pixel_size, length.text))
        quantities = [length, _create_area_quantity("area", "Cavity area", pixel_count, spacing)]
        cavity_name = get_class_name(class_names, numbers[0] or 1)
        analyses = [ClassAnalysis(cavity_name, quantities, calipers, discs=discs)]
        if numbers[2] and (components := list_components(atrium, spacing)):
            area = _create_area_quantity(
                "atrial_area", "Atrial area", components[0].pixel_count, spacing
            )
            analyses.append(ClassAnalysis(get_class_name(class_names, numbers[2]), [area]))
        return analyses

    def summarize_frames(self, frames: Sequence[ProtocolFrame]) -> list[ProtocolResult]:
        """Return one result per exam."""
        return [self._summarize_exam(exam) for exam in group_into_exams(frames)]

    def get_exam_key(self, path: Path) -> Hashable:
        return parse_exam_path(path)[:2]

    def find_related_paths(
        self, path: Path, exam_paths: Set[Path], marked_paths: Set[Path]
    ) -> set[Path]:
        directory = parse_exam_path(path)[0]
        return {
            *exam_paths,
            *(other for other in marked_paths if parse_exam_path(other)[0] == directory),
        }

    def select_results(
        self, results: Sequence[ProtocolResult], path: Path, frame: int | None
    ) -> list[ProtocolResult]:
        """A cine loop that yields to named ED and ES images shows the result of those."""
        own_results = [item for item in results if any(other.path == path for other in item.frames)]
        return own_results or [item for item in results if item.name == parse_exam_path(path)[1]]

    def _summarize_exam(self, exam: Exam) -> ProtocolResult:
        pair_by_view, details, messages = {}, {}, []
        for acquisition in exam.acquisitions:
            pair, prefix = (
                acquisition.select_phases(),
                f"{acquisition.view}: " * bool(acquisition.view),
            )
            if reason := _get_unusable_reason(pair):
                messages.append(prefix + reason)
                continue
            pair_by_view[acquisition.view] = [frame for frame in pair if frame]
            for phase, frame in zip(PHASES, pair_by_view[acquisition.view], strict=True):
                if frame.frame is not None:
                    details[f"{phase}_frame_{acquisition.view}".lower().strip("_")] = frame.frame
        pairs = list(pair_by_view.values())
        frames = [frame for pair in pairs for frame in pair]
        volumes_ml: Sequence[float | None] = (None, None)
        ejection_fraction, method = None, self.method
        atrial_area = Quantity("atrial_area", "Atrial area (exam, ES)", None, "cm2")
        if pairs:
            discs = [frame.analyses[0].discs for frame in frames if frame.analyses[0].discs]
            # With one view, the first and the last pair of discs are the same.
            ed_volume, es_volume = (
                compute_volume(discs[0], discs[-2]),
                compute_volume(discs[1], discs[-1]),
            )
            ejection_fraction = 100 * (1 - es_volume / ed_volume)
            if all(_get_unit(frame) == "mm" for frame in frames):
                volumes_ml = (ed_volume / 1000, es_volume / 1000)
            planes = "biplane" if len(pairs) == 2 else f"single-plane {next(iter(pair_by_view))}"
            method += f", {planes.strip()}"
            if not all(item.has_mitral_plane for item in discs):
                method += "; long axis from the cavity's shape, as no mitral plane is segmented"
            if es_volume >= ed_volume:
                ejection_fraction = None
                messages.append("the ES volume is not less than the ED volume")
            for analysis in frames[1].analyses[1:]:
                [area] = analysis.quantities
                atrial_area = Quantity(area.name, atrial_area.title, area.value, area.unit)
        frames = frames or [
            frame for item in exam.acquisitions for frame in item.frames if frame.analyses
        ]
        quantities = [
            Quantity("edv", "EDV", volumes_ml[0], "ml"),
            Quantity("esv", "ESV", volumes_ml[1], "ml"),
            Quantity("ef", "EF", ejection_fraction, "percent"),
            atrial_area,
        ]
        class_name = frames[0].analyses[0].class_name
        return ProtocolResult(
            exam.name,
            class_name,
            quantities,
            method,
            frames,
            join_distinct(messages),
            details,
            pairs,
        )


def find_cavity_class(class_names: Sequence[str]) -> int | None:
    """Return the 1-based number of the first class that is named as the left ventricle."""
    return _find_class(class_names, _CAVITY_PATTERN)


def _find_class(class_names: Sequence[str], pattern: re.Pattern[str]) -> int | None:
    return next((n for n, name in enumerate(class_names, start=1) if pattern.search(name)), None)


def _create_area_quantity(
    name: str, title: str, pixel_count: int, spacing: Spacing | None
) -> Quantity:
    if spacing is None:
        return Quantity(name, title, pixel_count, "px")
    return Quantity(name, title, pixel_count * math.prod(spacing) / 100, "cm2")


def _get_unit(frame: ProtocolFrame) -> str:
    return frame.analyses[0].get_quantity("long_axis").unit


def _get_unusable_reason(pair: Sequence[ProtocolFrame | None]) -> str:
    for phase, frame in zip(PHASES, pair, strict=True):
        if not (frame and frame.analyses and frame.analyses[0].discs):
            return f"no {phase} frame with a cavity"
    if len({_get_unit(frame) for frame in pair if frame}) > 1:
        return "only one of ED and ES is calibrated"
    return ""
