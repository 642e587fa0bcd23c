"""Grouping echo frames into exams and views, and selecting end-diastole and end-systole."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from freqseg.evaluation.protocols.base import ProtocolFrame
from freqseg.images import get_image_stem

VIEWS = ("4CH", "2CH")
PHASES = ("ED", "ES")
_VIEW_PATTERN = re.compile(r"(?<![a-z0-9])(?:a?([24])ch|a([24])c|ap([24]))(?![a-z0-9])", re.I)
_PHASE_PATTERN = re.compile(r"(?<![a-z0-9])(ED|ES)(?![a-z0-9])", re.I)
_AFFIX_PATTERN = re.compile(r"(?<![a-z0-9])(?:gt|mask|(?:half.)?sequence)(?![a-z0-9])", re.I)
_MIN_FILTERED_FRAME_COUNT = 5


@dataclass(frozen=True, eq=False)
class Acquisition:
    """A cine loop, or the single-frame images of one view."""

    view: str
    """One of VIEWS, or "" if it is unknown."""
    frames: Sequence[ProtocolFrame]

    @property
    def is_cine(self) -> bool:
        return self.frames[0].frame is not None

    def select_phases(self) -> tuple[ProtocolFrame | None, ProtocolFrame | None]:
        """Return the ED and ES frames: the marked or named ones, else the area curve's extremes."""
        measured_frames = [
            frame for frame in self.frames if frame.analyses and frame.analyses[0].discs
        ]
        frame_by_phase = {}
        if self.is_cine and len(measured_frames) > 1:
            areas = np.array(
                [frame.analyses[0].get_quantity("area").value for frame in measured_frames]
            )
            # A median of three keeps one faulty mask from becoming an extreme.
            filtered_areas = areas
            if len(areas) >= _MIN_FILTERED_FRAME_COUNT:
                windows = np.lib.stride_tricks.sliding_window_view(np.pad(areas, 1, "edge"), 3)
                filtered_areas = np.median(windows, axis=1)
            order = np.lexsort((areas, filtered_areas))
            frame_by_phase = {"ED": measured_frames[order[-1]], "ES": measured_frames[order[0]]}
        for phase in PHASES:
            if marked_frames := [frame for frame in self.frames if _get_phase(frame) == phase]:
                frame_by_phase[phase] = marked_frames[0]
        return frame_by_phase.get("ED"), frame_by_phase.get("ES")


@dataclass(frozen=True)
class Exam:
    name: str
    acquisitions: Sequence[Acquisition]
    """One view, or the four-chamber and the two-chamber view."""


def group_into_exams(frames: Sequence[ProtocolFrame]) -> list[Exam]:
    """Pair the views of each exam, by names such as patient9_4CH_ED or by the user's marks.

    Images named by phase take precedence over an unmarked cine loop of the same view. If a view
    has several other candidates, none is chosen: each becomes a single-plane exam.
    """
    frames_by_path = defaultdict(list)
    for frame in frames:
        frames_by_path[frame.path].append(frame)
    # By exam, then by view and the path of a cine loop.
    candidates: dict[tuple[Path, str], dict[tuple[str, Path | None], list[ProtocolFrame]]] = {}
    for path, file_frames in frames_by_path.items():
        directory, name, view = parse_exam_path(path)
        if marked_view := next((frame.view for frame in file_frames if frame.view), ""):
            name = name if view else file_frames[0].group or directory.name
            view = marked_view
        is_cine = file_frames[0].frame is not None
        if is_cine and not view:
            name = get_image_stem(path)
        key = (view, path if is_cine else None)
        candidates.setdefault((directory, name), {}).setdefault(key, []).extend(file_frames)
    exams = []
    for (_, name), frames_by_key in candidates.items():
        acquisitions = _select_acquisitions(frames_by_key)
        by_view = {acquisition.view: acquisition for acquisition in acquisitions}
        if len(acquisitions) == 2 and by_view.keys() == set(VIEWS):
            exams.append(Exam(name, [by_view[view] for view in VIEWS]))
        elif len(acquisitions) == 1:
            exams.append(Exam(name, acquisitions))
        else:
            exams += [Exam(get_image_stem(item.frames[0].path), [item]) for item in acquisitions]
    return exams


def _select_acquisitions(
    frames_by_key: dict[tuple[str, Path | None], list[ProtocolFrame]],
) -> list[Acquisition]:
    acquisitions = [
        Acquisition(view, frames)
        for (view, _), frames in frames_by_key.items()
        if any(frame.analyses for frame in frames)
    ]
    marked_acquisitions = [
        item for item in acquisitions if any(frame.phase for frame in item.frames)
    ]
    named_acquisitions = [
        item for item in acquisitions if not item.is_cine and all(item.select_phases())
    ]
    selected_acquisitions = []
    for item in acquisitions:
        has_marked, has_named = (
            any(other.view == item.view for other in group)
            for group in (marked_acquisitions, named_acquisitions)
        )
        is_superseded = has_named and (
            item not in marked_acquisitions if has_marked else item.is_cine
        )
        selected_acquisitions += [] if is_superseded else [item]
    return selected_acquisitions


@lru_cache(maxsize=2**15)
def parse_exam_path(path: Path) -> tuple[Path, str, str]:
    """Return the exam's directory and name, and the view; "" if the path names none."""
    directory, stem = path.parent, get_image_stem(path)
    match = _VIEW_PATTERN.search(stem)
    if directory_match := _VIEW_PATTERN.fullmatch(directory.name):
        directory, match = directory.parent, match or directory_match
    for pattern in (_VIEW_PATTERN, _PHASE_PATTERN, _AFFIX_PATTERN):
        stem = pattern.sub("", stem)
    name = re.sub(r"([-_. ])[-_. ]+", r"\1", stem).strip("-_. ") or directory.name
    return directory, name, f"{match[match.lastindex or 0]}CH" if match else ""


def _get_phase(frame: ProtocolFrame) -> str:
    if frame.phase or frame.frame is not None:
        return frame.phase
    matches = _PHASE_PATTERN.findall(get_image_stem(frame.path))
    return matches[-1].upper() if matches else ""
