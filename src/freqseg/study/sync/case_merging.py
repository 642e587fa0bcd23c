"""Merging one case: the union of both histories, and the choice of its head.

The head follows from the user records on each side and not from timestamps. A side that contains
all of the other's records supersedes it. If each has records that the other lacks, their final
masks and verdicts must be equal, or the case is disputed.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from freqseg.datasets import SPLIT_NAMES
from freqseg.study.class_matching import ClassMatcher
from freqseg.study.records import (
    COMMENT_VERDICT,
    READINGS,
    Case,
    Reading,
    Revision,
    RevisionKind,
)
from freqseg.study.review.predictions import update_uncertainty_rank
from freqseg.study.review.status import fetch_latest_decision, set_head, update_derived_columns
from freqseg.study.storage.case_table import (
    clear_assessment,
    fetch_case,
    fetch_case_row,
    parse_case_row,
    update_case,
)
from freqseg.study.storage.connection import Connection, Row
from freqseg.study.storage.decision_table import fetch_decisions
from freqseg.study.storage.history_tables import copy_missing_rows
from freqseg.study.storage.revision_table import (
    fetch_mask,
    fetch_revision,
    fetch_revisions,
    replace_mask,
)

_IMAGE_COLUMNS = (
    "source_digest",
    "equivalent_digest",
    "likeness",
    "sketch",
    "height",
    "width",
    "sighted",
    "file_group",
)
_SPLIT_COLUMNS = ("split", "fold", "contested_split", "replaced_splits", "split_replaced_at")
_GROUP_COLUMNS = ("grouping", "grouped")
_SPACING_COLUMNS = ("row_mm", "column_mm", "spacing_source", "calibrated")


class CaseMergeResult(NamedTuple):
    has_new_records: bool = False
    has_new_conflict: bool = False
    has_contested_split: bool = False
    has_test_set_change: bool = False


@dataclass(frozen=True)
class _Branch:
    """One reading of a case in one of the two studies."""

    user_record_ids: frozenset[str]
    """The ids of edits, imports, verdicts and withdrawals."""
    revision_ids: frozenset[str]
    head: Revision | None
    verdict: str | None
    is_valid: bool
    """Whether `head` is applicable to the image of the merged case."""

    def is_ahead_of(self, other: _Branch) -> bool:
        return bool(self.user_record_ids - other.user_record_ids)


def merge_case(
    target: Connection, case_id: str, source: Connection, source_row: Row, matcher: ClassMatcher
) -> CaseMergeResult:
    """Merge the case `source_row` of `source` into the case `case_id` of `target`."""
    target_row = fetch_case_row(target, case_id)
    target_case, source_case = parse_case_row(target_row), parse_case_row(source_row)
    columns = _merge_columns(target_row, source_row) | _merge_split(target_row, source_row)
    target_branches = [_fetch_branch(target, target_case, reading, columns) for reading in READINGS]
    copied_count = _copy_history(target, case_id, source, source_case.id, matcher)
    branch_pairs = []
    for reading, target_branch in zip(READINGS, target_branches, strict=True):
        source_branch = _fetch_branch(source, source_case, reading, columns)
        # The copied head has the target's class numbers, which makes the digests comparable.
        copied_head = fetch_revision(target, source_case.heads[reading])
        branch_pairs.append((target_branch, replace(source_branch, head=copied_head)))
    compared_columns = (*columns, "head", "second_head", "conflict")
    if not copied_count and all(target_row[name] == source_row[name] for name in compared_columns):
        return CaseMergeResult()
    for reading, branches in zip(READINGS, branch_pairs, strict=True):
        head = _select_branch(*branches).head
        set_head(target, target_case, reading, head.id if head else None)
    is_target_ahead = any(
        first_branch.is_ahead_of(second_branch) for first_branch, second_branch in branch_pairs
    )
    is_source_ahead = any(
        second_branch.is_ahead_of(first_branch) for first_branch, second_branch in branch_pairs
    )
    if is_target_ahead == is_source_ahead:
        has_conflict = (
            target_case.has_conflict
            or source_case.has_conflict
            or any(_have_diverged(*branches) for branches in branch_pairs)
        )
    else:
        has_conflict = (target_case if is_target_ahead else source_case).has_conflict
    update_case(target, case_id, **columns, conflict=has_conflict)
    if columns["source_digest"] != target_case.source_digest:
        clear_assessment(target, case_id)
    model = target_case.assessed_by or source_case.assessed_by
    update_uncertainty_rank(target, fetch_case(target, case_id), model)
    update_derived_columns(target, case_id)
    old_split, new_split = target_case.split, columns["split"]
    return CaseMergeResult(
        has_new_records=copied_count > 0,
        has_new_conflict=has_conflict and not target_case.has_conflict,
        has_contested_split=columns["contested_split"] is not None,
        has_test_set_change=old_split not in (None, new_split) and "test" in (old_split, new_split),
    )


def _copy_history(
    target: Connection, case_id: str, source: Connection, source_id: str, matcher: ClassMatcher
) -> int:
    """Copy the records that `target` lacks, renumbering classes. Return the record count."""
    prediction_ids, revision_ids, decision_ids = (
        copy_missing_rows(table, target, case_id, source, source_id)
        for table in ("predictions", "revisions", "decisions")
    )
    for revision_id in [] if matcher.is_identity else revision_ids:
        if (mask := fetch_mask(target, revision_id)) and (
            mapped_mask := matcher.map_mask(mask)
        ) != mask:
            replace_mask(target, revision_id, mapped_mask)
    return len(prediction_ids) + len(revision_ids) + len(decision_ids)


def _fetch_branch(
    connection: Connection, case: Case, reading: Reading, merged_columns: dict[str, Any]
) -> _Branch:
    revisions = fetch_revisions(connection, case.id, reading)
    decisions = fetch_decisions(connection, case.id, reading)
    user_record_ids = [
        *(revision.id for revision in revisions if revision.kind != RevisionKind.PREDICTION),
        *(decision.id for decision in decisions if decision.verdict != COMMENT_VERDICT),
    ]
    revision_by_id = {revision.id: revision for revision in revisions}
    head = revision_by_id.get(case.heads[reading] or "")
    has_same_image = case.source_digest == merged_columns["source_digest"]
    has_same_shape = case.shape == (merged_columns["height"], merged_columns["width"])
    is_user_edited = head is not None and head.kind != RevisionKind.PREDICTION
    decision = None
    if has_same_image and decisions:
        decision = fetch_latest_decision(connection, case, reading)
    return _Branch(
        frozenset(user_record_ids),
        frozenset(revision_by_id),
        head,
        decision.verdict if decision else None,
        has_same_image or (is_user_edited and has_same_shape),
    )


def _select_branch(first: _Branch, second: _Branch) -> _Branch:
    """Return the branch whose head becomes the merged head. The choice is symmetric."""

    def get_rank(branch: _Branch, other: _Branch) -> tuple[Any, ...]:
        head = branch.head
        # A verdict breaks the tie only if the branches have different user records.
        is_decided = branch.verdict is not None and branch.user_record_ids != other.user_record_ids
        has_new_head = head is not None and head.id not in other.revision_ids
        creation_key = (head.created, head.id) if head else ("", "")
        return branch.is_valid, branch.is_ahead_of(other), is_decided, has_new_head, creation_key

    return first if get_rank(first, second) >= get_rank(second, first) else second


def _have_diverged(first: _Branch, second: _Branch) -> bool:
    """Return whether each branch is ahead of the other, with a different mask or verdict."""
    if not (first.is_valid and second.is_valid):
        return False
    if not (first.is_ahead_of(second) and second.is_ahead_of(first)):
        return False
    if first.verdict and second.verdict and first.verdict != second.verdict:
        return True
    return len({branch.head.digest if branch.head else None for branch in (first, second)}) > 1


def _merge_columns(*rows: Row) -> dict[str, Any]:
    """Return the latest image, group and spacing of `rows`, and their predefined split."""
    image_row = _select_latest(rows, "sighted")
    current_rows = tuple(
        row for row in rows if row["source_digest"] in (None, image_row["source_digest"])
    )
    row_by_columns = {
        _IMAGE_COLUMNS: image_row,
        _GROUP_COLUMNS: _select_latest(rows, "grouped", "sighted"),
        _SPACING_COLUMNS: _select_latest(current_rows, "calibrated", "sighted"),
        ("official_split",): _select_nearest_to_train(rows, "official_split"),
    }
    return {name: row[name] for names, row in row_by_columns.items() for name in names}


def _merge_split(target_row: Row, source_row: Row) -> dict[str, Any]:
    """Return the split columns. No case enters or leaves the test set unless a user chose that."""
    rows = (target_row, source_row)
    for row, other_row in (rows, rows[::-1]):
        accepted_splits = (None, row["split"], *row["replaced_splits"].split())
        if (
            row["split_replaced_at"] > other_row["split_replaced_at"]
            and other_row["split"] in accepted_splits
        ):
            return {name: row[name] for name in _SPLIT_COLUMNS}
    splits = {row[name] for row in rows for name in ("split", "contested_split")} - {None}
    is_contested = "test" in splits and len(splits) > 1
    # Either copy may have trained on the other's test case, so the target waits for the user.
    keeps_target = is_contested and target_row["split"]
    row = target_row if keeps_target else _select_nearest_to_train(rows, "split")
    contested_split = None
    if is_contested:
        contested_split = min(splits, key=SPLIT_NAMES.index) if row["split"] == "test" else "test"
    return {name: row[name] for name in _SPLIT_COLUMNS} | {"contested_split": contested_split}


def _select_latest(rows: tuple[Row, ...], *timestamp_columns: str) -> Row:
    return max(rows, key=lambda row: [row[name] or "" for name in timestamp_columns])


def _select_nearest_to_train(rows: tuple[Row, ...], column: str) -> Row:
    order = [*SPLIT_NAMES, None]
    return min(rows, key=lambda row: (order.index(row[column]), row["fold"] is None, row["fold"]))
