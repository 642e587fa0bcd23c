"""The revisions and decisions of a case as one chronological list for display."""

from dataclasses import dataclass

from freqseg.study.records import (
    COMMENT_VERDICT,
    WITHDRAWN_VERDICT,
    Decision,
    Reading,
    Revision,
    RevisionKind,
    Status,
)
from freqseg.study.review.decisions import list_decisions
from freqseg.study.review.revisions import list_revisions
from freqseg.study.revision_origin import RevisionOrigin
from freqseg.study.storage.database import Study

_TITLE_BY_VERDICT = {COMMENT_VERDICT: "Comment", WITHDRAWN_VERDICT: "Decision withdrawn"}
_TITLE_BY_ORIGIN = {
    RevisionOrigin.PROPAGATION: "propagation",
    RevisionOrigin.WITHDRAWAL: "undo decision",
}


@dataclass(frozen=True)
class HistoryEvent:
    created: str
    description: str
    revision: Revision | None = None
    """None if the event is a decision."""


def list_case_history(study: Study, case_id: str, reading: Reading = 1) -> list[HistoryEvent]:
    """Return the events of `reading`, oldest first."""
    events = [
        HistoryEvent(revision.created, _describe_revision(revision), revision)
        for revision in list_revisions(study, case_id, reading)
    ]
    events += [
        HistoryEvent(decision.created, _describe_decision(decision))
        for decision in list_decisions(study, case_id, reading)
    ]
    return sorted(events, key=lambda event: event.created)


def _format_attribution(name: str) -> str:
    return f" by {name}" if name else ""


def _describe_revision(revision: Revision) -> str:
    if revision.kind == RevisionKind.PREDICTION:
        threshold = "" if revision.threshold is None else f", threshold {revision.threshold:g}"
        return f"Predicted by {revision.model}{threshold}"
    action = "Imported" if revision.kind == RevisionKind.IMPORT else "Edited"
    tool = _TITLE_BY_ORIGIN.get(revision.origin, revision.tool)
    return f"{action}{_format_attribution(revision.author)}" + (f" ({tool})" if tool else "")


def _describe_decision(decision: Decision) -> str:
    if decision.verdict == Status.REFERENCE:
        return "Imported as existing ground truth"
    action = _TITLE_BY_VERDICT.get(decision.verdict, f"Marked {decision.verdict}")
    role = " as adjudicator" if decision.adjudicates else ""
    comment = f": {decision.comment}" if decision.comment else ""
    return f"{action}{_format_attribution(decision.reviewer)}{role}{comment}"
