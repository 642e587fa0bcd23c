"""Measuring a study's cases, each verified against its image file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.evaluation import SpacingOption, SpacingResolver
from freqseg.images import LabelledMask, probe
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.reports.case_measurements import CaseMeasurements, disambiguate_names
from freqseg.reports.stored_frames import StoredFrames
from freqseg.study import (
    SIGNED_OFF_STATUSES,
    Case,
    Decision,
    ImageMetadata,
    Revision,
    Status,
    Study,
    list_all_cases,
    list_review_states,
    load_labelled_mask,
    read_case_image,
    update_image_metadata,
)

UNVERIFIED_STATUS = "image not checked"
"""Replaces the status of a case whose image cannot be compared with the reviewed one."""


@dataclass
class VerifiedCase:
    """A case's state after its image was read again."""

    case: Case
    measurements: CaseMeasurements
    revision: Revision | None
    decision: Decision | None
    """The active decision, if it determines the case's status."""
    pixels: np.ndarray | None
    mask: LabelledMask | None


def measure_study(
    study: Study,
    spacing: SpacingOption = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
    protocol: str | None = None,
) -> list[CaseMeasurements]:
    """Measure every case's current mask. `spacing` overrides the study's and is not stored."""
    cases, results = list_all_cases(study), []
    for verified_case in verify_cases(study, cases, spacing, protocol):
        raise_if_cancelled(cancelled)
        results.append(verified_case.measurements)
        on_progress(Progress(len(results), len(cases)))
    return results


def create_case_measurements(case: Case, name: str, class_names: Sequence[str]) -> CaseMeasurements:
    path, frame = case.location.path, case.location.frame
    return CaseMeasurements(
        name, path, case.spacing, case.spacing_source, class_names, frame=frame, group=case.group
    )


def verify_cases(
    study: Study, cases: Sequence[Case], spacing: SpacingOption = None, protocol: str | None = None
) -> Iterator[VerifiedCase]:
    """Read and measure each case. A changed image withdraws the case's decisions."""
    class_names, resolver = study.classes, SpacingResolver(spacing)
    echo_marks, stored_frames = study.settings.echo_marks, StoredFrames(study)
    names = disambiguate_names(
        [case.name for case in cases], [case.location.path for case in cases]
    )
    for case, name in zip(cases, names, strict=True):
        path, pixels = case.location.path, None
        measurements = create_case_measurements(case, name, class_names)
        measurements.echo_marks = echo_marks.get(case.id, {})
        # Frames without a mask or a decision are not decoded.
        if case.heads[1] or case.status != Status.WAITING or len(cases) == 1:
            try:
                image = read_case_image(case)
                case = update_image_metadata(study, case.id, ImageMetadata.from_image(image))
                pixels = image.pixels
            except FreqsegError as error:
                # Parent directories often name the patient or the user.
                measurements.error = str(error).replace(str(path), path.name)
        needs_header = spacing is not None and pixels is not None
        measurements.spacing, measurements.spacing_source = resolver.resolve_spacing(
            path,
            case.spacing,
            case.spacing_source,
            pixel_aspect_ratio=probe(path).pixel_aspect_ratio if needs_header else 1.0,
        )
        is_unverified = measurements.error and case.status != Status.UNREADABLE
        status = UNVERIFIED_STATUS if is_unverified else case.status
        [state] = list_review_states(study, [case])
        revision = state.revision
        decision = state.decision if state.decision and state.decision.verdict == status else None
        sign_off = decision if status in SIGNED_OFF_STATUSES else None
        measurements.review_columns = {
            "status": str(status),
            "signed_by": sign_off.reviewer if sign_off else "",
            "signed_at": sign_off.created if sign_off else "",
            "made_by": revision.kind if revision else "",
            "model": revision.model if revision else "",
            "mask_digest": revision.digest if revision else "",
            "comment": case.comment,
        }
        mask = load_labelled_mask(study, revision.id) if revision else None
        if mask and status != Status.UNREADABLE:
            measurements.measure_mask(mask, pixels, protocol)
        elif protocol and status == Status.WAITING:
            stored_frames.analyze_frame(case, measurements, protocol)
        yield VerifiedCase(case, measurements, revision, decision, pixels, mask)
