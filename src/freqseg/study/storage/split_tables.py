"""The split and leakage group columns of `cases`, and the `links` table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from freqseg.study.records import get_timestamp
from freqseg.study.storage.connection import Connection

# A merge accepts a change of split only from a copy that knowingly replaced the target's split.
_IS_REPLACED = "(split NOT NULL AND (split IS NOT :split OR contested_split NOT NULL))"
_RECORD_REPLACED_SPLITS = (
    f"replaced_splits = iif({_IS_REPLACED}, "
    "replaced_splits || ' ' || split || ' ' || ifnull(contested_split, ''), replaced_splits), "
    f"split_replaced_at = iif({_IS_REPLACED}, :now, split_replaced_at), contested_split = NULL"
)


class SplitMember(NamedTuple):
    """The fields of a case that split planning needs."""

    id: str
    name: str
    perceptual_hash: str | None
    group: str | None
    status: str
    predefined_split: str | None
    split: str | None
    fold: int | None
    leakage_group_id: str
    """The id of the first case among those that must share a split."""
    evidence: str
    """Space-separated values of `GroupEvidence`."""
    contested_split: str | None
    """The split that a merged copy has for the case, if exactly one of the two is test."""


class GroupingInput(NamedTuple):
    """The fields of a case from which leakage groups are computed."""

    id: str
    path: str
    perceptual_hash: str | None
    table_group: str | None
    file_group: str | None


class ImageDescriptor(NamedTuple):
    """The fields of a case that the search for adjacent frames also needs."""

    split: str | None
    thumbnail: bytes | None
    height: int
    width: int
    is_whole_file: bool


class CaseLink(NamedTuple):
    """The ids of two cases whose images are similar enough to share a split."""

    first: str
    second: str
    kind: str


def fetch_split_members(connection: Connection) -> list[SplitMember]:
    """Return every case in insertion order, as the other `fetch_` functions here do."""
    columns = (
        "id, name, likeness, grouping, status, official_split, split, fold, kin, "
        "group_evidence, contested_split"
    )
    return [SplitMember(*row) for row in connection.execute(_build_select(columns))]


def fetch_grouping_inputs(connection: Connection) -> list[GroupingInput]:
    columns = "id, path, likeness, iif(grouped IS NULL, NULL, grouping), file_group"
    return [GroupingInput(*row) for row in connection.execute(_build_select(columns))]


def fetch_image_descriptors(connection: Connection) -> list[ImageDescriptor]:
    columns = "split, sketch, height, width, frame IS NULL AND region IS NULL"
    return [ImageDescriptor(*row) for row in connection.execute(_build_select(columns))]


def _build_select(columns: str) -> str:
    return f"SELECT {columns} FROM cases ORDER BY number"


def fetch_case_links(connection: Connection) -> list[CaseLink]:
    return [CaseLink(*row) for row in connection.execute("SELECT first, second, kind FROM links")]


def store_leakage_groups(
    connection: Connection, changed_members: Iterable[SplitMember], links: Iterable[CaseLink]
) -> None:
    rows = [(member.leakage_group_id, member.evidence, member.id) for member in changed_members]
    connection.executemany("UPDATE cases SET kin = ?, group_evidence = ? WHERE id = ?", rows)
    connection.execute("DELETE FROM links")
    connection.executemany("INSERT INTO links VALUES (?, ?, ?)", links)


def store_split_changes(
    connection: Connection, changes: Sequence[tuple[SplitMember, str, int | None]]
) -> bool:
    """Store each (member, split, fold) if no member's split has changed since it was read.

    Otherwise roll the transaction back and return False.
    """
    statement = (
        f"UPDATE cases SET split = :split, fold = :fold, {_RECORD_REPLACED_SPLITS} "
        "WHERE id = :id AND split IS :old_split"
    )
    now = get_timestamp()
    rows = [
        {"split": split, "fold": fold, "id": member.id, "old_split": member.split, "now": now}
        for member, split, fold in changes
    ]
    if connection.executemany(statement, rows).rowcount == len(rows):
        return True
    connection.rollback()
    return False


def clear_splits(connection: Connection) -> None:
    connection.execute(
        f"UPDATE cases SET split = NULL, fold = NULL, {_RECORD_REPLACED_SPLITS} "
        "WHERE split NOT NULL",
        {"split": None, "now": get_timestamp()},
    )


def store_predefined_split(
    connection: Connection, case_id: str, split: str, fold: int | None
) -> None:
    """Store the dataset's `split` for a case. `fold` applies only if the case has no split yet."""
    connection.execute(
        "UPDATE cases SET official_split = :split, fold = iif(split IS NULL, :fold, fold) "
        "WHERE id = :id AND official_split IS NOT :split",
        {"id": case_id, "split": split, "fold": fold},
    )
