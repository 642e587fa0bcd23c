"""Saving and loading masks as append-only revisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import IGNORE_LABEL, LabelledMask, ReadAs
from freqseg.study.records import (
    Case,
    Reading,
    Revision,
    RevisionKind,
    generate_id,
    get_timestamp,
)
from freqseg.study.review.status import is_mask_replaceable, set_head, update_derived_columns
from freqseg.study.storage.case_table import fetch_case, update_case
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.revision_table import (
    fetch_mask,
    fetch_object_classes,
    fetch_prediction_digests,
    fetch_revision,
    fetch_revisions,
    insert_revision,
)
from freqseg.study.storage.settings_table import fetch_settings


@dataclass(frozen=True)
class Edit:
    """A mask to save. Its `id` exists before it is saved, so later edits can use it as `parent`.

    Field names are also keys in recovery files.
    """

    case_id: str
    labels: np.ndarray
    """Integer (H, W)."""
    parent: str | None
    """The id of the revision that the edit started from."""
    author: str = ""
    tool: str = ""
    kind: str = RevisionKind.EDIT
    model: str = ""
    threshold: float | None = None
    reading: Reading = 1
    id: str = field(default_factory=generate_id)
    created: str = field(default_factory=get_timestamp)
    object_classes: Mapping[int, int] | None = None
    """As in `LabelledMask`. If omitted in an instance study, an edit inherits its parent's."""
    read_as: ReadAs | None = None


def save_edit(study: Study, edit: Edit) -> Case:
    """Make `edit` the current mask, which deactivates any decision on the previous mask.

    If another user has saved since `edit.parent`, both masks are kept and the case is disputed
    until the next decision. A prediction never becomes the head in that situation.
    """
    with study.write_transaction() as connection:
        return apply_edit(connection, edit)


def apply_edit(connection: Connection, edit: Edit) -> Case:
    case = fetch_case(connection, edit.case_id)
    labels = convert_to_labels(edit.labels)
    if case.shape != labels.shape:
        raise FreqsegError(
            f"{case.name}: mask shape {labels.shape} differs from image shape {case.shape}"
        )
    parent = fetch_revision(connection, edit.parent)
    inherited_model = parent.model if parent and edit.kind == RevisionKind.EDIT else ""
    columns = vars(edit) | {
        "model": edit.model or inherited_model,
        "source_digest": case.source_digest,
    }
    if not insert_revision(connection, _build_mask(connection, edit, labels), **columns):
        return case
    head_id = case.heads[edit.reading]
    if edit.parent != head_id and not is_mask_replaceable(connection, case, edit.reading):
        if edit.kind == RevisionKind.PREDICTION:
            return case
        revisions = fetch_revision(connection, head_id), fetch_revision(connection, edit.id)
        if edit.reading == 1 and len({revision and revision.digest for revision in revisions}) > 1:
            update_case(connection, case.id, conflict=True)
    set_head(connection, case, edit.reading, edit.id)
    return update_derived_columns(connection, case.id)


def _build_mask(connection: Connection, edit: Edit, labels: np.ndarray) -> LabelledMask:
    mask = LabelledMask(labels, edit.object_classes)
    if mask.has_instances:
        return mask
    settings = fetch_settings(connection)
    if settings.has_instances and edit.kind == RevisionKind.EDIT:
        mask = LabelledMask(labels, fetch_object_classes(connection, edit.parent))
    if not mask.has_instances and len(settings.classes) <= 1 and mask.max_label > 1:
        # These labels name no class. Stored as objects, they stay valid if classes are added.
        return LabelledMask(labels, {})
    return mask


def convert_to_labels(values: np.ndarray) -> np.ndarray:
    """Return `values` as contiguous little-endian uint16. Raise if the cast is lossy."""
    labels = np.ascontiguousarray(values, "<u2")
    if values.dtype != labels.dtype and not np.array_equal(labels, values):
        raise FreqsegError(
            f"Labels must be integers in [0, {IGNORE_LABEL}], "
            f"got {values.dtype} in [{values.min()}, {values.max()}]"
        )
    return labels


def get_revision(study: Study, revision_id: str | None) -> Revision | None:
    with study.read_transaction() as connection:
        return fetch_revision(connection, revision_id)


def load_labelled_mask(study: Study, revision_id: str) -> LabelledMask:
    """Return the mask of a revision as it was saved, semantic or with instances."""
    with (
        wrap_errors(study.database_path, f"revision {revision_id} is damaged"),
        study.read_transaction() as connection,
    ):
        mask = fetch_mask(connection, revision_id)
    if mask is None:
        raise FreqsegError(f"Revision {revision_id} is no longer in the study")
    return mask


def load_mask(study: Study, revision_id: str) -> np.ndarray:
    """Return the stored uint16 (H, W) labels. `load_labelled_mask` also gives their meaning."""
    return load_labelled_mask(study, revision_id).labels


def load_current_mask(study: Study, case: Case, reading: Reading = 1) -> np.ndarray | None:
    """Return the labels of the head, or None if there is none, which is not an empty mask."""
    head_id = case.heads[reading]
    return load_mask(study, head_id) if head_id else None


def list_revisions(study: Study, case_id: str, reading: Reading = 1) -> list[Revision]:
    """Return the revisions of `reading`, oldest first."""
    with study.read_transaction() as connection:
        return fetch_revisions(connection, case_id, reading)


def list_prediction_digests(study: Study) -> set[tuple[str, str]]:
    """Return (case id, mask digest) for every revision that is a prediction."""
    with study.read_transaction() as connection:
        return fetch_prediction_digests(connection)
