"""Deriving a case's status from its revisions and decisions, inside a transaction."""

from dataclasses import replace

from freqseg.study.records import (
    COMMENT_VERDICT,
    WITHDRAWN_VERDICT,
    Case,
    Decision,
    Reading,
    Status,
    can_prediction_replace,
    generate_id,
    get_timestamp,
)
from freqseg.study.storage.case_table import (
    HEAD_COLUMN_BY_READING,
    fetch_case,
    normalize_search_text,
    update_case,
)
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.decision_table import fetch_decisions, fetch_next_turn, insert_decision
from freqseg.study.storage.revision_table import fetch_revision


def fetch_latest_decision(connection: Connection, case: Case, reading: Reading) -> Decision | None:
    """Return the latest verdict or withdrawal on the current mask and image."""
    decisions = [
        decision
        for decision in fetch_decisions(connection, case.id, reading)
        if decision.verdict != COMMENT_VERDICT
        and decision.revision_id == case.heads[reading]
        and decision.source_digest == case.source_digest
    ]
    return decisions[-1] if decisions else None


def fetch_active_decision(connection: Connection, case: Case, reading: Reading) -> Decision | None:
    """Return the latest verdict on the current mask and image, unless it was withdrawn."""
    decision = fetch_latest_decision(connection, case, reading)
    return decision if decision and decision.verdict != WITHDRAWN_VERDICT else None


def is_mask_replaceable(connection: Connection, case: Case, reading: Reading) -> bool:
    """Apply `can_prediction_replace` to the records, since the derived columns may be stale."""
    head = fetch_revision(connection, case.heads[reading])
    status = _get_status(fetch_active_decision(connection, case, reading))
    if case.has_conflict and reading == 1:
        status = Status.DISPUTED
    return can_prediction_replace(head.kind if head else None, status)


def append_decision(
    connection: Connection,
    case: Case,
    reading: Reading,
    verdict: str,
    reviewer: str,
    comment: str = "",
    adjudicates: str | None = None,
) -> None:
    """Record a verdict, withdrawal or comment on the current mask of `reading`."""
    decision = Decision(
        id=generate_id(),
        case_id=case.id,
        reading=reading,
        turn=fetch_next_turn(connection, case.id),
        verdict=verdict,
        revision_id=case.heads[reading],
        source_digest=case.source_digest,
        reviewer=reviewer,
        comment=comment,
        adjudicates=adjudicates,
        created=get_timestamp(),
    )
    insert_decision(connection, decision)


def set_head(connection: Connection, case: Case, reading: Reading, revision_id: str | None) -> Case:
    update_case(connection, case.id, **{HEAD_COLUMN_BY_READING[reading]: revision_id})
    return replace(case, heads=case.heads | {reading: revision_id})


def clear_head(connection: Connection, case: Case, reading: Reading) -> Case:
    """Leave `reading` without a mask, and withdraw any verdict from before it had one."""
    case = set_head(connection, case, reading, None)
    if fetch_active_decision(connection, case, reading):
        append_decision(connection, case, reading, WITHDRAWN_VERDICT, "")
    return case


def update_derived_columns(connection: Connection, case_id: str) -> Case:
    """Recompute the statuses, mask kind and comment of a case. Call it after every change."""
    case = fetch_case(connection, case_id)
    first_decision = fetch_active_decision(connection, case, 1)
    second_decision = fetch_active_decision(connection, case, 2)
    readers_disagree = (
        first_decision
        and second_decision
        and first_decision.adjudicates != second_decision.id
        and _get_outcome(connection, first_decision) != _get_outcome(connection, second_decision)
    )
    head = fetch_revision(connection, case.heads[1])
    comments = [
        decision.comment
        for decision in fetch_decisions(connection, case_id, 1)
        if decision.verdict == COMMENT_VERDICT
    ]
    comment = comments[-1] if comments else ""
    update_case(
        connection,
        case_id,
        status=Status.DISPUTED
        if case.has_conflict or readers_disagree
        else _get_status(first_decision),
        second_status=_get_status(second_decision),
        mask_kind=head.kind if head else None,
        comment=comment,
        folded_comment=normalize_search_text(comment),
    )
    return fetch_case(connection, case_id)


def _get_status(active_decision: Decision | None) -> Status:
    return Status(active_decision.verdict) if active_decision else Status.WAITING


def _get_outcome(connection: Connection, decision: Decision) -> tuple[str, str]:
    """Return (verdict, mask digest). Readers agree only if both are equal, with no tolerance."""
    revision = fetch_revision(connection, decision.revision_id)
    verdict = decision.verdict
    if verdict == Status.REFERENCE:
        verdict = Status.APPROVED if revision and revision.highest else Status.NO_LESION
    return verdict, revision.digest if revision and verdict == Status.APPROVED else ""
