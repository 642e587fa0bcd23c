"""Queries of a case's revisions: its manually edited pixels and its prediction."""

from collections.abc import Collection

import numpy as np

from freqseg.correction import ManualEditTracker, Prompt
from freqseg.images import LabelledMask
from freqseg.progress import CancellationToken, raise_if_cancelled
from freqseg.study import (
    RevisionKind,
    RevisionOrigin,
    compute_pixel_digest,
    list_revisions,
    load_labelled_mask,
    load_mask,
)
from napari_freqseg.state.active_case import ActiveCase


def track_revision(
    tracker: ManualEditTracker,
    mask: np.ndarray,
    digest: str,
    revision_name: str,
    manual_names: Collection[str],
    labelled_prompt: tuple[int, Prompt] | None = None,
) -> None:
    """Record `mask` in `tracker`; as a manual edit if `revision_name` is in `manual_names`."""
    origin = RevisionOrigin.from_tool(revision_name)
    is_restore = origin in (RevisionOrigin.UNDO_REDO, RevisionOrigin.RESTORE)
    is_manual = revision_name in manual_names
    tracker.record_revision(mask, digest, is_manual, is_restore, labelled_prompt)


def replay_manual_edits(
    active_case: ActiveCase,
    head_id: str | None,
    mask: np.ndarray,
    manual_names: Collection[str],
    cancelled: CancellationToken,
) -> ManualEditTracker:
    """Replay the ancestors of revision `head_id`, whose pixels are `mask`, from the first manual
    edit on."""
    study, case, reading = active_case.study, active_case.case, active_case.reading
    revision_by_id = {
        revision.id: revision
        for revision in (list_revisions(study, case.id, reading) if head_id else [])
        if (revision.height, revision.width) == mask.shape
    }
    is_head_stored = head_id is None or head_id in revision_by_id
    revision_id = head_id if is_head_stored else case.heads[reading]
    ancestors = []
    while revision_id in revision_by_id:
        ancestors.append(revision_by_id[revision_id])
        revision_id = ancestors[-1].parent
    ancestors.reverse()
    start_index = next(
        (index for index, revision in enumerate(ancestors) if revision.tool in manual_names),
        len(ancestors),
    )
    if start_index == len(ancestors) and is_head_stored:
        digest = ancestors[-1].digest if ancestors else compute_pixel_digest(mask)
        return ManualEditTracker(mask, digest)
    base = load_mask(study, ancestors[start_index - 1].id) if start_index else np.zeros_like(mask)
    tracker = ManualEditTracker(base, compute_pixel_digest(base))
    for revision in ancestors[start_index:]:
        raise_if_cancelled(cancelled)
        labels = load_mask(study, revision.id)
        track_revision(tracker, labels, revision.digest, revision.tool, manual_names)
    if not is_head_stored:  # Any of the queued revisions may be a manual edit.
        tracker.record_revision(mask, compute_pixel_digest(mask), is_manual=True)
    return tracker


def read_prediction(active_case: ActiveCase) -> LabelledMask | None:
    """Return the latest stored prediction of the case, else that of the selected model. It has
    instances if the case's mask has."""
    study, reading = active_case.study, active_case.reading
    for revision in reversed(list_revisions(study, active_case.case.id, reading)):
        has_same_shape = (revision.height, revision.width) == active_case.labels.shape
        if revision.kind == RevisionKind.PREDICTION and has_same_shape:
            return active_case.convert_mask(load_labelled_mask(study, revision.id))
    # In a blind second reading, a prediction is visible only after the reader requests it.
    if active_case.prediction and reading == 1:
        return active_case.convert_mask(LabelledMask(active_case.prediction.result.mask))
    return None
