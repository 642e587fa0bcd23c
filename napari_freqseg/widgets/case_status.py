"""The one-line description of a case in lists."""

from freqseg.reports import get_status_title
from freqseg.study import Case, Reading, RevisionKind, Status

# Symbols and text, so that no status depends on colour vision.
_STATUS_SYMBOLS = {
    Status.WAITING: "○",
    Status.APPROVED: "✓",
    Status.NO_LESION: "✓",
    Status.NEEDS_CORRECTION: "✎",
    Status.UNREADABLE: "✕",
    Status.REFERENCE: "◆",
    Status.DISPUTED: "≠",
}
_MASK_KIND_TITLES: dict[str, str] = {
    RevisionKind.PREDICTION: "predicted",
    RevisionKind.EDIT: "edited",
    RevisionKind.IMPORT: "imported",
}


def format_case_status(case: Case, reading: Reading) -> str:
    status = case.statuses[reading]
    parts = [f"{_STATUS_SYMBOLS[status]} {get_status_title(status)}"]
    if reading == 1:
        if status == Status.WAITING and case.mask_kind:
            parts.append(_MASK_KIND_TITLES[case.mask_kind])
        if case.is_out_of_distribution and case.mask_kind in (None, RevisionKind.PREDICTION):
            parts.append("⚠ out of distribution")
        if case.comment:
            parts.append(case.comment)
    return " · ".join(parts)
