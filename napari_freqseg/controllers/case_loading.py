"""Loading the stored state of a case for display."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask
from freqseg.study import (
    COMMENT_VERDICT,
    Case,
    Reading,
    StorageError,
    Study,
    WriteQueue,
    get_case,
    get_revision,
    list_decisions,
    load_prediction,
    update_image_metadata,
)
from napari_freqseg.controllers.prefetch import PrefetchCache, PreparedImage, prepare_mask
from napari_freqseg.state.active_case import ActiveCase


@dataclass(frozen=True, eq=False)
class LoadRequest:
    study: Study
    case: Case
    reading: Reading
    layer: Any
    model_identity: str
    """The model whose stored prediction to load."""
    previous_head_id: str | None
    """The revision of the displayed mask at the time of the request."""


def load_active_case(
    request: LoadRequest, image: PreparedImage, write_queue: WriteQueue, cache: PrefetchCache
) -> ActiveCase:
    """Run this on the study executor, where each earlier edit is stored or in `write_queue`."""
    study, reading, shape = request.study, request.reading, image.pixels.shape[:2]
    case = _refresh_case(study, request.case.id, image)
    if case.shape != shape:
        raise FreqsegError(
            f"{case.name}: the image's shape changed from {case.shape} to {shape}; open it again"
        )
    _ = case.stack_location  # Indexes a DICOM directory here, and not in the GUI thread.
    pending_edit = write_queue.get_pending_edit(case.id, reading)
    head = pending_edit or get_revision(study, case.heads[reading])
    has_instances = study.settings.has_instances
    if pending_edit:
        pending_mask = LabelledMask(pending_edit.labels, pending_edit.object_classes)
        mask = prepare_mask(pending_mask, has_instances)
    elif head:
        mask = cache.pop_mask(study, head.id, has_instances)
    else:
        mask = prepare_mask(LabelledMask(np.zeros(shape, np.uint16)), has_instances)
    decisions = list_decisions(study, case.id, reading)
    comments = [decision.comment for decision in decisions if decision.verdict == COMMENT_VERDICT]
    active_case = ActiveCase(
        study,
        case,
        reading,
        image.pixels,
        mask.labels,
        mask.saved_mask.labels,
        mask.saved_mask.object_classes,
        comment=comments[-1] if comments else "",
        prediction=load_prediction(study, case, request.model_identity),
        layer=request.layer,
        pixel_aspect_ratio=(
            case.spacing[0] / case.spacing[1] if case.spacing else image.pixel_aspect_ratio
        ),
        initial_boundary=mask.boundary,
    )
    if head is None:
        return active_case
    return replace(
        active_case,
        head_id=head.id,
        kind=head.kind,
        tool=head.tool,
        model_identity=head.model,
        threshold=head.threshold,
    )


def _refresh_case(study: Study, case_id: str, image: PreparedImage) -> Case:
    if image.metadata is None:
        return get_case(study, case_id)
    try:
        return update_image_metadata(study, case_id, image.metadata)
    except StorageError:
        # An unchanged image of an unwritable study stays usable; its edits wait in the queue.
        case = get_case(study, case_id)
        if not case.has_pixel_digest(image.metadata.digest):
            raise
        return case
