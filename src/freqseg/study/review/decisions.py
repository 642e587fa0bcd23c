"""Verdicts and comments. A decision refers to one revision, one image digest and one reviewer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.study.records import (
    COMMENT_VERDICT,
    SIGNED_OFF_STATUSES,
    VERDICTS,
    WITHDRAWN_VERDICT,
    Case,
    Decision,
    Reading,
    Revision,
    Status,
)
from freqseg.study.review.revisions import Edit, apply_edit
from freqseg.study.review.status import (
    append_decision,
    clear_head,
    fetch_active_decision,
    is_mask_replaceable,
    set_head,
    update_derived_columns,
)
from freqseg.study.revision_origin import RevisionOrigin
from freqseg.study.storage.case_table import fetch_case, update_case
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.decision_table import fetch_decisions
from freqseg.study.storage.revision_table import fetch_mask, fetch_revision, fetch_revisions


class ReviewState(NamedTuple):
    """The head and the active decision of reading 1."""

    revision: Revision | None
    decision: Decision | None


def record_decision(
    study: Study,
    displayed_case: Case,
    verdict: str,
    reviewer: str,
    reading: Reading = 1,
    comment: str = "",
) -> Case:
    """Record `verdict` on the state that the reviewer saw, `displayed_case`.

    Raise if the image, the mask or another reviewer's verdict has changed since. "no lesion"
    clears the mask, and approving an empty mask records "no lesion". `comment` annotates this
    decision in the history, and does not become the case's comment.
    """
    reviewer = reviewer.strip()
    if verdict not in VERDICTS:
        raise FreqsegError(f"verdict must be one of {', '.join(VERDICTS)}, got {verdict!r}")
    if not reviewer:
        raise FreqsegError("A decision requires a reviewer name")
    with study.write_transaction() as connection:
        case = _fetch_displayed_case(connection, displayed_case, reading)
        if case.statuses[reading] != displayed_case.statuses[reading]:
            _check_concurrent_verdict(connection, case, verdict, reviewer, reading)
        adjudicated_id = _check_reader(connection, case, reviewer, reading)
        head = fetch_revision(connection, case.heads[reading])
        if verdict == Status.APPROVED and head is None:
            raise FreqsegError(f"{case.name}: there is no mask to approve")
        if verdict in SIGNED_OFF_STATUSES and head and not head.highest:
            verdict = Status.NO_LESION
        elif verdict == Status.NO_LESION:
            case = _save_empty_mask(connection, case, reviewer, reading)
        append_decision(connection, case, reading, verdict, reviewer, comment, adjudicated_id)
        if reading == 1:
            update_case(connection, case.id, conflict=False)
        return update_derived_columns(connection, case.id)


def _fetch_displayed_case(connection: Connection, displayed_case: Case, reading: Reading) -> Case:
    case = fetch_case(connection, displayed_case.id)
    if case.source_digest != displayed_case.source_digest:
        raise FreqsegError(f"{case.name}: the image has changed; review it again")
    if case.heads[reading] == displayed_case.heads[reading]:
        return case
    if not is_mask_replaceable(connection, case, reading):
        raise FreqsegError(f"{case.name}: another user has changed the mask; review it again")
    # The new head is only a prediction, so the reviewed mask takes precedence.
    return set_head(connection, case, reading, displayed_case.heads[reading])


def _check_concurrent_verdict(
    connection: Connection, case: Case, verdict: str, reviewer: str, reading: Reading
) -> None:
    """Raise if `verdict` would resolve a dispute or overrule a verdict that was not displayed."""
    active_decision = fetch_active_decision(connection, case, reading)
    overrules = (
        active_decision
        and active_decision.verdict != verdict
        and active_decision.reviewer not in ("", reviewer)
    )
    if overrules or case.statuses[reading] == Status.DISPUTED:
        raise FreqsegError(f"{case.name}: another user has changed its status; review it again")


def _check_reader(
    connection: Connection, case: Case, reviewer: str, reading: Reading
) -> str | None:
    """Raise if `reviewer` made the other reading. Return the id of the decision to adjudicate."""
    first_decision, second_decision = fetch_reader_decisions(connection, case)
    if reading == 1 and first_decision and second_decision:
        return second_decision.id
    other_decision = first_decision if reading == 2 else second_decision
    if other_decision and other_decision.reviewer.casefold() == reviewer.casefold():
        raise FreqsegError(
            f"{case.name}: {reviewer} made reading {other_decision.reading}, "
            f"so reading {reading} requires another reviewer"
        )
    return None


def _save_empty_mask(connection: Connection, case: Case, reviewer: str, reading: Reading) -> Case:
    if case.shape is None:
        raise FreqsegError(f"{case.name}: the image has not been loaded")
    labels = np.zeros(case.shape, np.uint16)
    tool = RevisionOrigin.NO_LESION
    return apply_edit(
        connection, Edit(case.id, labels, case.heads[reading], reviewer, tool, reading=reading)
    )


def fetch_reader_decisions(
    connection: Connection, case: Case
) -> tuple[Decision | None, Decision | None]:
    """Return the first and the second reader's decisions as they were before adjudication."""
    first_decision = None
    for decision in fetch_decisions(connection, case.id, 1):
        if decision.adjudicates:
            break
        if decision.verdict != COMMENT_VERDICT and decision.source_digest == case.source_digest:
            first_decision = None if decision.verdict == WITHDRAWN_VERDICT else decision
    second_decision = fetch_active_decision(connection, case, 2)
    if (
        first_decision is None
        or second_decision is None
        or first_decision.revision_id == case.heads[1]
    ):
        return first_decision, second_decision
    # An edit before the second reading invalidated the first. A later one is an adjudicator's.
    is_invalidated = any(
        revision.parent == first_decision.revision_id
        and first_decision.created <= revision.created <= second_decision.created
        for revision in fetch_revisions(connection, case.id, 1)
    )
    return None if is_invalidated else first_decision, second_decision


def withdraw_decision(study: Study, case_id: str, reviewer: str, reading: Reading = 1) -> Case:
    """Withdraw the active decision of `reading`. Restore the mask if "no lesion" cleared it."""
    with study.write_transaction() as connection:
        case = fetch_case(connection, case_id)
        decision = fetch_active_decision(connection, case, reading)
        if decision is None or decision.verdict not in VERDICTS:
            raise FreqsegError(f"{case.name}: reading {reading} has no decision to withdraw")
        append_decision(
            connection, case, reading, WITHDRAWN_VERDICT, reviewer, adjudicates=decision.adjudicates
        )
        head = fetch_revision(connection, case.heads[reading])
        if head and head.origin == RevisionOrigin.NO_LESION:
            _restore_cleared_mask(connection, case, head, reviewer)
        return update_derived_columns(connection, case_id)


def _restore_cleared_mask(
    connection: Connection, case: Case, empty_head: Revision, reviewer: str
) -> None:
    cleared_revision = fetch_revision(connection, empty_head.parent)
    mask = fetch_mask(connection, empty_head.parent)
    if cleared_revision is None or mask is None:
        clear_head(connection, case, empty_head.reading)
        return
    # A new revision, because making `cleared` the head would reactivate its decisions.
    edit = Edit(
        case.id,
        mask.labels,
        empty_head.id,
        author=reviewer,
        tool=RevisionOrigin.WITHDRAWAL,
        kind=cleared_revision.kind,
        model=cleared_revision.model,
        threshold=cleared_revision.threshold,
        reading=empty_head.reading,
        object_classes=mask.object_classes,
        read_as=cleared_revision.read_as,
    )
    apply_edit(connection, edit)


def add_comment(study: Study, case_id: str, text: str, author: str, reading: Reading = 1) -> Case:
    """Set the case's comment to `text`. Earlier comments remain in the history."""
    with study.write_transaction() as connection:
        case = fetch_case(connection, case_id)
        append_decision(connection, case, reading, COMMENT_VERDICT, author, text)
        return update_derived_columns(connection, case_id)


def get_active_decision(study: Study, case: Case, reading: Reading = 1) -> Decision | None:
    with study.read_transaction() as connection:
        return fetch_active_decision(connection, case, reading)


def list_review_states(study: Study, cases: Iterable[Case]) -> list[ReviewState]:
    """Return the state of each of `cases`, read in one transaction."""
    with study.read_transaction() as connection:
        return [
            ReviewState(
                fetch_revision(connection, case.heads[1]),
                fetch_active_decision(connection, case, 1),
            )
            for case in cases
        ]


def list_decisions(study: Study, case_id: str, reading: Reading = 1) -> list[Decision]:
    """Return the verdicts, withdrawals and comments of `reading`, oldest first."""
    with study.read_transaction() as connection:
        return fetch_decisions(connection, case_id, reading)
