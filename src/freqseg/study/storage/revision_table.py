"""The append-only `revisions` table."""

import json
from dataclasses import fields
from typing import Any

from freqseg.images import LabelledMask
from freqseg.study.records import Reading, Revision, compute_mask_digest, encode_object_classes
from freqseg.study.storage.compression import compress_array, decompress_array
from freqseg.study.storage.connection import Connection, insert_row

_SELECT = f"SELECT {', '.join(field.name for field in fields(Revision))} FROM revisions"


def insert_revision(connection: Connection, mask: LabelledMask, **columns: Any) -> bool:
    """Insert `mask` with the other fields of its `Revision`. Return False if the id exists."""
    return insert_row(connection, "revisions", columns | _build_mask_columns(mask))


def replace_mask(connection: Connection, revision_id: str, mask: LabelledMask) -> None:
    """Renumber a revision that the current transaction has copied from another study."""
    columns = _build_mask_columns(mask)
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    connection.execute(
        f"UPDATE revisions SET {assignments} WHERE id = :id", columns | {"id": revision_id}
    )


def _build_mask_columns(mask: LabelledMask) -> dict[str, Any]:
    object_classes = encode_object_classes(mask)
    max_class = mask.max_label
    if object_classes is not None:
        max_class = max(json.loads(object_classes).values(), default=min(max_class, 1))
    return {
        "height": mask.labels.shape[0],
        "width": mask.labels.shape[1],
        "highest": mask.max_label,
        "max_class": max_class,
        "digest": compute_mask_digest(mask),
        "object_classes": object_classes,
        "labels": compress_array(mask.labels.astype("<u2", copy=False)),
    }


def fetch_revision(connection: Connection, revision_id: str | None) -> Revision | None:
    row = connection.execute(f"{_SELECT} WHERE id = ?", [revision_id]).fetchone()
    return Revision(*row) if row else None


def fetch_revisions(connection: Connection, case_id: str, reading: Reading) -> list[Revision]:
    """Return the revisions of one reading, oldest first."""
    query = f"{_SELECT} WHERE case_id = ? AND reading = ? ORDER BY created, rowid"
    return [Revision(*row) for row in connection.execute(query, [case_id, reading])]


def fetch_mask(connection: Connection, revision_id: str | None) -> LabelledMask | None:
    query = "SELECT labels, height, width FROM revisions WHERE id = ?"
    row = connection.execute(query, [revision_id]).fetchone()
    if row is None:
        return None
    labels = decompress_array(row["labels"], "<u2", (row["height"], row["width"]))
    return LabelledMask(labels, fetch_object_classes(connection, revision_id))


def fetch_object_classes(connection: Connection, revision_id: str | None) -> dict[int, int] | None:
    """Return the class of each object label; None for a semantic or missing revision."""
    query = "SELECT object_classes FROM revisions WHERE id = ? AND object_classes NOT NULL"
    row = connection.execute(query, [revision_id]).fetchone()
    return {int(label): number for label, number in json.loads(row[0]).items()} if row else None


def fetch_head_revisions(connection: Connection) -> list[Revision]:
    """Return the current revision of reading 1 for every case that has one."""
    query = f"{_SELECT} WHERE id IN (SELECT head FROM cases)"
    return [Revision(*row) for row in connection.execute(query)]


def fetch_max_class(connection: Connection) -> int:
    """Return the maximum class in the current masks of both readings."""
    query = "SELECT max(max_class) FROM cases JOIN revisions ON revisions.id IN (head, second_head)"
    return connection.execute(query).fetchone()[0] or 0


def fetch_prediction_digests(connection: Connection) -> set[tuple[str, str]]:
    query = "SELECT case_id, digest FROM revisions WHERE kind = 'prediction'"
    return {(case_id, digest) for case_id, digest in connection.execute(query)}


def has_user_revisions(connection: Connection) -> bool:
    query = "SELECT 1 FROM revisions WHERE kind != 'prediction'"
    return connection.execute(query).fetchone() is not None
