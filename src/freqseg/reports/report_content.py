"""The sections of a report, as document blocks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from freqseg.evaluation import MEASUREMENTS, ProtocolResult
from freqseg.plotting import Block, Card, Heading, Paragraph, Table, format_number
from freqseg.reports.case_measurements import CaseMeasurements
from freqseg.reports.status_titles import get_status_title
from freqseg.study import (
    SIGNED_OFF_STATUSES,
    Case,
    Decision,
    HistoryEvent,
    Revision,
    RevisionKind,
    Status,
    StudyAgreement,
)

_DASH = "\N{EN DASH}"


@dataclass(frozen=True)
class CaseSection:
    case: Case
    measurements: CaseMeasurements
    revision: Revision | None
    decision: Decision | None
    jpeg: bytes
    has_object_table: bool


def build_protocol_blocks(title: str, results: Sequence[ProtocolResult]) -> list[Block]:
    """Return the results' table. A method or calibration that all share is stated below it."""
    results = [result for result in results if result.quantities]
    if not results:
        return []
    titles = list(dict.fromkeys(item.title for result in results for item in result.quantities))
    has_classes = len({result.class_name for result in results}) > 1
    text_columns = {
        "Sign-off": [result.sign_off for result in results],
        "Remarks": [result.message for result in results],
    }
    notes = []
    for header, texts in {
        "Method": [result.method for result in results],
        "Calibration": [result.calibration for result in results],
    }.items():
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts), start=1)}
        if len(numbers) == 1:
            notes.append(f"{header}: {texts[0]}.")
        else:
            text_columns[header] = [str(numbers[text]) for text in texts]
            notes += [f"{header} {number}: {text}." for text, number in numbers.items()]
    text_columns = {header: texts for header, texts in text_columns.items() if any(texts)}
    rows = []
    for index, result in enumerate(results):
        texts_by_title = {quantity.title: quantity.text for quantity in result.quantities}
        rows.append(
            [
                result.name,
                *[result.class_name] * has_classes,
                *(texts_by_title.get(name, _DASH) for name in titles),
                *(texts[index] for texts in text_columns.values()),
            ]
        )
    headers = ["Name", *["Class"] * has_classes, *titles, *text_columns]
    table = Table(headers, rows, range(1 + has_classes, 1 + has_classes + len(titles)))
    return [Heading(title), table, *(Paragraph(note, "note") for note in notes)]


def format_status_counts(cases: Sequence[CaseMeasurements]) -> str:
    counts = Counter(case.review_columns["status"] for case in cases).most_common()
    summary = ", ".join(f"{count} {get_status_title(status)}" for status, count in counts)
    return f"{len(cases)} case{'s' * (len(cases) > 1)}: {summary}."


def build_status_blocks(
    cases: Sequence[CaseMeasurements], results: Sequence[ProtocolResult]
) -> list[Block]:
    """Return the status of the cases that have no row of their own in the results' table."""
    listed_names = {result.name for result in results if result.quantities}
    rows = [
        [
            case.name,
            get_status_title(case.review_columns["status"]),
            case.review_columns["signed_by"],
        ]
        for case in cases
        if case.name not in listed_names
    ]
    return [Heading("Review status"), Table(["Case", "Status", "Signed by"], rows)] if rows else []


def build_agreement_blocks(
    agreement: StudyAgreement, names: Mapping[str, str], is_single_case: bool
) -> list[Block]:
    if not agreement.cases:
        return []
    rows = [
        [
            names[item.case.id],
            *(
                ", ".join(filter(None, [get_status_title(decision.verdict), decision.reviewer]))
                for decision in (item.first, item.second)
            ),
            format_number(item.dice),
            _DASH if item.hd95 is None else f"{format_number(item.hd95, 1)} {item.unit}",
        ]
        for item in agreement.cases
    ]
    summary = Paragraph(
        f"Cases read twice: {len(rows)}. Mean Dice {format_number(agreement.mean_dice)}; Cohen's "
        f"kappa on the decisions {format_number(agreement.kappa, 2)} (a dash if it is undefined). "
        "Both are from before any adjudication."
    )
    table = Table(["Case", "First reader", "Second reader", "Dice", "HD95"], rows, range(3, 5))
    return [Heading("Reader agreement"), *[summary] * (not is_single_case), table]


def build_history_blocks(events: Sequence[HistoryEvent]) -> list[Block]:
    rows = [[_format_timestamp(event.created), event.description] for event in events]
    return [Heading("History"), Table(["Time", "Event"], rows)] if rows else []


def build_case_blocks(section: CaseSection, is_single_case: bool) -> list[Block]:
    measurements, revision = section.measurements, section.revision
    quantities = measurements.list_protocol_quantities(omit_absent_classes=True)
    details = [(quantity.title, quantity.text) for quantity in quantities]
    details += [("Remarks", "; ".join(remarks))] if (remarks := measurements.list_remarks()) else []
    details += _describe_decision(measurements.review_columns["status"], section.decision)
    details.append(("Mask", _describe_revision(revision) if revision else "None yet"))
    details += [("Mask digest", revision.digest)] if revision else []
    if section.case.is_out_of_distribution:
        details.append(("Caution", "Out of distribution: unlike the model's training images."))
    details.append(("Scale", _describe_scale(measurements)))
    details += [("Comment", section.case.comment)] if section.case.comment else []
    title = "" if is_single_case else measurements.name
    blocks: list[Block] = [Card(title, section.jpeg, details, is_single_case)]
    if measurements.error:
        consequence = ". It could not be compared with the reviewed image, so no sign-off is shown."
        blocks.append(
            Paragraph(measurements.error + consequence * (not section.decision), "warning")
        )
    if measurements.objects is None:
        return blocks
    if not measurements.objects:
        return [*blocks, Paragraph("The mask is empty.")]
    if not section.has_object_table:
        return blocks
    max_count = 500 if is_single_case else 12
    rows = [
        [
            f"{number}. {measurements.get_class_name(item.label)}"
            + ", cut by the frame" * item.cut_by_frame,
            *(
                spec.format_value(item.values[name], item.unit)
                for name, spec in MEASUREMENTS.items()
            ),
        ]
        for number, item in enumerate(measurements.objects[:max_count], start=1)
    ]
    headers = ["Object", *(spec.title for spec in MEASUREMENTS.values())]
    blocks.append(Table(headers, rows, range(1, len(headers))))
    if (count := len(measurements.objects)) > max_count:
        blocks.append(
            Paragraph(f"The first {max_count} of {count} objects; the CSV file has all.", "note")
        )
    return blocks


def _describe_decision(status: str, decision: Decision | None) -> list[tuple[str, str]]:
    description, sign_off = get_status_title(status), "None"
    if status == Status.REFERENCE:
        description += ": imported as existing ground truth"
    elif decision and status in SIGNED_OFF_STATUSES:
        role = " as adjudicator" if decision.adjudicates else ""
        sign_off = f"Signed by {decision.reviewer}{role}, {_format_timestamp(decision.created)}"
    elif decision:
        description += f", marked by {decision.reviewer}, {_format_timestamp(decision.created)}"
    return [("Status", description), ("Sign-off", sign_off)]


def _describe_revision(revision: Revision) -> str:
    if revision.kind == RevisionKind.PREDICTION:
        return f"Predicted by {revision.model}"
    if revision.kind == RevisionKind.IMPORT:
        return "Imported"
    text = "Edited" if revision.highest else "Left empty"
    text += f" by {revision.author}" if revision.author else ""
    return text + (f", from a prediction of {revision.model}" if revision.model else "")


def _describe_scale(measurements: CaseMeasurements) -> str:
    if not measurements.spacing:
        return f"In pixels: {measurements.spacing_source or 'not calibrated'}"
    row_mm, column_mm = measurements.spacing
    size = f"{column_mm:.4g}"
    if row_mm != column_mm:
        size += f" (horizontal) \N{MULTIPLICATION SIGN} {row_mm:.4g} (vertical)"
    return f"{size} mm per pixel, from {measurements.spacing_source}"


def _format_timestamp(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M %Z")
