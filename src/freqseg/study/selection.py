"""The cases that may be exported or trained on, with their groups, splits and output names."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask, get_image_stem, normalize_name
from freqseg.study.cases import list_all_cases, load_case_image
from freqseg.study.identifiers import IdentifierDetector
from freqseg.study.privacy import compute_pseudonym, get_case_pseudonym
from freqseg.study.records import EXPORTABLE_STATUSES, Case, Decision, Revision
from freqseg.study.review.decisions import list_review_states
from freqseg.study.review.revisions import load_labelled_mask
from freqseg.study.splits.assignment import assign_and_store_splits
from freqseg.study.splits.planning import SplitAssignment
from freqseg.study.storage.database import EMBEDDED_IMAGES_DIRECTORY, Study


class ImageChangedError(FreqsegError):
    """A case's image is readable, but differs from the one that was reviewed."""


@dataclass(frozen=True)
class ExportCase:
    study: Study
    case: Case
    revision: Revision
    decision: Decision
    stem: str
    """The output file name without an extension; unique regardless of letter case."""
    group: str
    """The pseudonym of the leakage group."""
    assignment: SplitAssignment
    is_dicom: bool

    @property
    def split(self) -> str:
        return self.assignment.split

    def load_image(self) -> np.ndarray:
        """Return the displayed uint8 image. Raise `ImageChangedError` if it was not reviewed."""
        case, pixels = load_case_image(self.study, self.case)
        if case.source_digest != self.decision.source_digest:
            raise ImageChangedError(
                f"{case.location.path}: changed since its review, so it is pending again"
            )
        return pixels

    def load_mask(self) -> LabelledMask:
        """Return the signed-off mask, as stored."""
        return load_labelled_mask(self.study, self.revision.id)


def select_export_cases(
    study: Study, pseudonyms: bool = False
) -> tuple[list[ExportCase], list[str]]:
    """Return the approved, no-finding and reference cases, and messages about their splits.

    A case without a split is assigned one permanently. Identifying file names are replaced by
    pseudonyms; with `pseudonyms`, all are.
    """
    assignments = assign_and_store_splits(study)
    secret, all_cases = study.settings.secret, list_all_cases(study)
    embedded_directory = study.directory / EMBEDDED_IMAGES_DIRECTORY
    base_stems = {case.id: _get_base_stem(case, embedded_directory) for case in all_cases}
    stems = {case.id: base_stems[case.id] + format_location_suffix(case) for case in all_cases}
    # Pending cases count too, so that approving one does not rename another with the same stem.
    stem_counts = Counter(map(normalize_name, stems.values()))
    detector = IdentifierDetector(all_cases)
    cases = [
        case for case in all_cases if case.id in assignments and case.status in EXPORTABLE_STATUSES
    ]
    export_cases = []
    for case, state in zip(cases, list_review_states(study, cases), strict=True):
        revision, decision = state.revision, state.decision
        if not (revision and decision and decision.revision_id == revision.id):
            continue
        stem, assignment = stems[case.id], assignments[case.id]
        if pseudonyms or detector.needs_pseudonym(case, base_stems[case.id]):
            stem = get_case_pseudonym(secret, case.id)
        elif stem_counts[normalize_name(stem)] > 1:
            stem += f"-{case.id[:8]}"
        group = f"group-{compute_pseudonym(secret, assignment.group)}"
        is_dicom = detector.is_dicom(case)
        export_cases.append(
            ExportCase(study, case, revision, decision, stem, group, assignment, is_dicom)
        )
    if not export_cases:
        raise FreqsegError(
            f"{study.directory}: no mask is approved yet; approve some, or import with "
            "--as-reference"
        )
    has_validation = any(export_case.split == "val" for export_case in export_cases)
    return export_cases, [] if has_validation else ["The val split is empty."]


def format_location_suffix(case: Case) -> str:
    """Return the part of an output name that identifies a frame or a slide region."""
    frame, region = case.location.frame, case.location.region
    suffix = "" if frame is None else f"_frame{frame:05}"
    return suffix + ("_y{}_x{}".format(*region) if region else "")


def _get_base_stem(case: Case, embedded_directory: Path) -> str:
    path = case.location.path
    if path.parts[:-1] == embedded_directory.parts:
        return "".join(character if character.isalnum() else "_" for character in case.name)[:80]
    return get_image_stem(path).lstrip(".") or "image"
