"""Propagate a stack's edited and reviewed masks to its other frames, as proposals."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from freqseg.correction import iterate_propagated_frames
from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask
from freqseg.progress import CancellationToken, Progress, ProgressCallback, ignore_progress
from freqseg.study.cases import add_cases, load_case_image
from freqseg.study.multiframe import list_cases_in_file
from freqseg.study.prediction_stores import get_prediction_store_path
from freqseg.study.records import Case, ImageLocation, RevisionKind, Status
from freqseg.study.review.revisions import Edit, apply_edit, load_labelled_mask
from freqseg.study.revision_origin import RevisionOrigin
from freqseg.study.storage.case_table import fetch_case
from freqseg.study.storage.database import Study

if TYPE_CHECKING:
    from freqseg.inference import Model

_MODEL_NAME = "propagation"
_LOG_LINE = re.compile(r"^(\w+) (\w+) (\d\.\d{3})$", re.MULTILINE)


class Proposal(NamedTuple):
    case_id: str
    confidence: float


@dataclass(frozen=True)
class StudyPropagationResult:
    frame_count: int
    """The number of frames that got a proposal."""
    stopped_frames: tuple[int, ...]
    """The frames after which propagation stopped, because its confidence stayed low."""
    is_cancelled: bool


def is_keyframe(case: Case) -> bool:
    """Return whether `case` has an edited, imported or reviewed mask that is not rejected."""
    is_rejected = case.status in (Status.NEEDS_CORRECTION, Status.UNREADABLE, Status.DISPUTED)
    return bool(case.heads[1]) and not case.is_mask_replaceable and not is_rejected


def load_proposals(study: Study, path: Path) -> dict[str, Proposal]:
    """Return every mask that was propagated in the stack `path`, by revision id."""
    log_path = _get_log_path(study, path)
    text = log_path.read_text("ascii", "replace") if log_path.exists() else ""
    return {
        revision_id: Proposal(case_id, float(confidence))
        for revision_id, case_id, confidence in _LOG_LINE.findall(text)
    }


def find_frames_to_update(study: Study, path: Path, frame: int, requested: range) -> range:
    """Return the frames around the corrected `frame` to propagate again, with their keyframes.

    These are the `requested` frames and those with a propagated mask, up to the next keyframe on
    each side. The range is empty if there are none.
    """
    cases = {case.stack_frame: case for case in list_cases_in_file(study, path)}
    proposals = load_proposals(study, path)
    bounds, neighbour_count = [], 0
    for step in (-1, 1):
        index = frame + step
        while (case := cases.get(index)) and not is_keyframe(case):
            if index not in requested and case.heads[1] not in proposals:
                break
            index += step
            neighbour_count += 1
        bounds.append(index if case and is_keyframe(case) else index - step)
    has_work = neighbour_count and is_keyframe(cases[frame])
    return range(bounds[0], bounds[1] + 1) if has_work else range(0)


def propagate_in_study(
    study: Study,
    path: Path,
    frames: range,
    model: Model | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> StudyPropagationResult:
    """Propagate the keyframes among `frames` of the stack `path` to the others.

    Edited and reviewed masks are never replaced. After a cancellation, finished frames stay saved.
    """
    add_cases(study, [ImageLocation(path, frame) for frame in frames])
    cases = {case.stack_frame: case for case in list_cases_in_file(study, path)}
    keyframes = [frame for frame in frames if is_keyframe(cases[frame])]
    if not keyframes:
        raise FreqsegError(
            f"{path.name}: frames {frames.start} to {frames.stop - 1} have no keyframe; "
            "correct or approve one of them first"
        )

    def read_frame(frame: int) -> np.ndarray:
        return load_case_image(study, cases[frame])[1]

    def load_keyframe_mask(frame: int) -> LabelledMask:
        return load_labelled_mask(study, cases[frame].heads[1] or "")

    get_object_classes = cache(lambda frame: load_keyframe_mask(frame).object_classes)
    results = iterate_propagated_frames(
        read_frame, frames, keyframes, lambda frame: load_keyframe_mask(frame).labels, model
    )
    saved_count, stopped_frames, is_cancelled = 0, [], False
    log_path = _get_log_path(study, path)
    log_path.parent.mkdir(exist_ok=True)
    for done, result in enumerate(results, start=1):
        if is_cancelled := bool(cancelled and cancelled()):
            break
        mask = LabelledMask(result.labels, get_object_classes(result.keyframe_index))
        if edit := _save_proposal(study, cases[result.index].id, mask):
            # The line break comes first, so that an interrupted write damages only its own line.
            with log_path.open("a", encoding="ascii") as log:
                log.write(f"\n{edit.id} {edit.case_id} {result.confidence:.3f}")
            saved_count += 1
        stopped_frames += [result.index] * result.is_last
        on_progress(Progress(done, len(frames) - len(keyframes)))
    return StudyPropagationResult(saved_count, tuple(sorted(stopped_frames)), is_cancelled)


def _get_log_path(study: Study, path: Path) -> Path:
    return get_prediction_store_path(study, path, _MODEL_NAME).with_suffix(".txt")


def _save_proposal(study: Study, case_id: str, mask: LabelledMask) -> Edit | None:
    """Return the saved revision; None if the case's mask is edited or reviewed."""
    with study.write_transaction() as connection:
        case = fetch_case(connection, case_id)
        if not case.is_mask_replaceable:
            return None
        edit = Edit(
            case_id,
            mask.labels,
            case.heads[1],
            tool=RevisionOrigin.PROPAGATION,
            kind=RevisionKind.PREDICTION,
            model=_MODEL_NAME,
            object_classes=mask.object_classes,
        )
        apply_edit(connection, edit)
        return edit
