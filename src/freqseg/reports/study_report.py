"""A printable HTML or PDF report on a case or a study, with CSV tables beside it."""

from collections.abc import Sequence
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.evaluation import ProtocolResult, get_protocol
from freqseg.filesystem import compute_file_digest
from freqseg.images import get_image_stem, normalize_name
from freqseg.plotting import (
    DOCUMENT_EXTENSIONS,
    Block,
    Heading,
    Paragraph,
    encode_jpeg,
    write_document,
)
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.reports import report_content
from freqseg.reports.case_images import draw_measurements, render_case_outlines
from freqseg.reports.deidentification import Deidentifier
from freqseg.reports.live_results import LiveResults
from freqseg.reports.output_paths import generate_sibling_paths
from freqseg.reports.protocol_results import (
    get_study_protocol,
    summarize_protocol,
    write_protocol_table,
)
from freqseg.reports.report_content import CaseSection
from freqseg.reports.study_measurements import VerifiedCase, verify_cases
from freqseg.study import (
    Case,
    MaskClass,
    Study,
    compute_study_agreement,
    get_case,
    list_all_cases,
    list_case_history,
    list_classes,
)
from freqseg.tables import write_csv

MAX_IMAGE_COUNT = 1000
"""Further cases are listed without an image, so that a browser can still open the page."""
_TABLE_MARKER = "napari-freqseg-table"


def write_report(
    study: Study,
    path: Path,
    case_ids: list[str] | None = None,
    on_progress: ProgressCallback = ignore_progress,
    *,
    cancelled: CancellationToken | None = None,
    real_names: bool = False,
    protocol: str | None = None,
) -> Path:
    """Write a report on `case_ids`, or on all cases, and return the path of its object table.

    `path` ends in .html or .pdf. `protocol` defaults to the study's. Every image is read again, so
    a sign-off is shown only for the pixels that were reviewed. A report on several cases hides
    identifiers as an export does, unless `real_names` is set. The results are those of the whole
    exams or volumes that contain the cases.
    """
    if path.suffix.lower() not in DOCUMENT_EXTENSIONS:
        raise FreqsegError(f"{path}: a report's name must end in .html or .pdf")
    protocol = get_protocol(protocol or get_study_protocol(study)).name
    all_cases = list_all_cases(study)
    cases = all_cases if case_ids is None else [get_case(study, case_id) for case_id in case_ids]
    if not cases:
        raise FreqsegError(f"{study.directory}: has no cases to report on")
    is_single_case = case_ids is not None and len(cases) == 1
    deidentifier = None if real_names or is_single_case else Deidentifier(study, all_cases)
    related_cases = [] if case_ids is None else _list_related_cases(study, protocol, cases)
    classes, image_count = list_classes(study), 0
    all_sections: list[CaseSection] = []
    for verified_case in verify_cases(study, [*cases, *related_cases], protocol=protocol):
        raise_if_cancelled(cancelled)
        if deidentifier:
            deidentifier.deidentify_case(verified_case)
        image_count += verified_case.pixels is not None
        if image_count > MAX_IMAGE_COUNT:
            verified_case.pixels = None
        image_size = 900 if is_single_case and not all_sections else 400
        all_sections.append(_create_section(verified_case, protocol, classes, image_size))
        on_progress(Progress(len(all_sections), len(cases) + len(related_cases)))
    sections = all_sections[: len(cases)]
    measurements = [section.measurements for section in sections]
    results = _compute_results(protocol, all_sections, sections)
    title = measurements[0].name if is_single_case else f"Study {study.directory.name}"
    notes = [f"Images are shown for the first {MAX_IMAGE_COUNT} cases."] * (
        image_count > MAX_IMAGE_COUNT
    )
    if deidentifier:
        results = list(map(deidentifier.deidentify_result, results))
        title = "Study report" if deidentifier.is_identifying(study.directory.name) else title
        notes += deidentifier.list_messages()
    table_path, protocol_path = (
        _choose_table_path(path, suffix) for suffix in ("", f"-{protocol}")
    )
    write_csv(table_path, [row for case in measurements for row in case.to_rows()])
    write_protocol_table(protocol_path, protocol, results)
    tables = f"The measurements are also in {protocol_path.name} and {table_path.name}."
    blocks: list[Block] = []
    if not is_single_case:
        blocks.append(Paragraph(report_content.format_status_counts(measurements)))
    blocks.append(Paragraph(" ".join([tables, *notes]), "note"))
    blocks += report_content.build_protocol_blocks(get_protocol(protocol).title, results)
    if is_single_case:
        blocks += _build_single_case_blocks(study, all_sections, results)
    else:
        blocks += report_content.build_status_blocks(measurements, results)
        blocks += _build_study_blocks(study, sections)
    markers = " ".join(map(_compute_table_marker, (table_path, protocol_path)))
    write_document(path, title, blocks, markers)
    return table_path


def _list_related_cases(study: Study, protocol: str, cases: Sequence[Case]) -> list[Case]:
    """Return the other cases of the exams or the volumes that contain `cases`."""
    live_results, case_ids = LiveResults(study, protocol), {case.id for case in cases}
    case_by_path = {case.location.path: case for case in cases}
    paths = set().union(*map(live_results.find_related_paths, case_by_path.values()))
    return [case for case in live_results.list_cases(paths) if case.id not in case_ids]


def _create_section(
    verified_case: VerifiedCase, protocol: str, classes: Sequence[MaskClass], image_size: int
) -> CaseSection:
    measurements, jpeg = verified_case.measurements, b""
    objects = measurements.objects or []
    has_extra_objects = len(objects) > len(measurements.class_names)
    has_object_table = has_extra_objects or not get_protocol(protocol).has_one_object_per_class
    overlay = render_case_outlines(verified_case, classes, (image_size, image_size))
    if overlay is not None and verified_case.pixels is not None:
        draw_measurements(overlay, measurements, verified_case.pixels.shape, has_object_table)
        jpeg = encode_jpeg(overlay)
    revision, decision = verified_case.revision, verified_case.decision
    return CaseSection(verified_case.case, measurements, revision, decision, jpeg, has_object_table)


def _compute_results(
    protocol: str, all_sections: Sequence[CaseSection], requested_sections: Sequence[CaseSection]
) -> list[ProtocolResult]:
    """Summarize `all_sections`, and return the results that concern `requested_sections`."""
    ordered_sections = sorted(all_sections, key=lambda section: section.case.sort_key)
    results = summarize_protocol(protocol, (section.measurements for section in ordered_sections))
    if len(requested_sections) == len(all_sections):
        return results
    result_by_id = {
        id(result): result
        for section in requested_sections
        for result in get_protocol(protocol).select_results(
            results, section.measurements.path, section.measurements.frame
        )
    }
    return list(result_by_id.values())


def _build_single_case_blocks(
    study: Study, sections: Sequence[CaseSection], results: Sequence[ProtocolResult]
) -> list[Block]:
    """Describe `sections[0]`, then those of the others from which `results` were computed."""
    section, *related_sections = sections
    names = {section.case.id: section.measurements.name}
    source_frames = {(frame.path, frame.frame) for result in results for frame in result.frames}
    related_blocks = [
        block
        for item in related_sections
        if (item.measurements.path, item.measurements.frame) in source_frames
        for block in report_content.build_case_blocks(item, is_single_case=False)
    ]
    return [
        *report_content.build_case_blocks(section, is_single_case=True),
        *[Heading("Other images in the results")] * bool(related_blocks),
        *related_blocks,
        *report_content.build_agreement_blocks(compute_study_agreement(study, names), names, True),
        *report_content.build_history_blocks(list_case_history(study, section.case.id)),
    ]


def _build_study_blocks(study: Study, sections: Sequence[CaseSection]) -> list[Block]:
    names = {section.case.id: section.measurements.name for section in sections}
    case_blocks = [
        block
        for item in sections
        if item.revision or item.decision or item.case.comment or item.measurements.error
        for block in report_content.build_case_blocks(item, is_single_case=False)
    ]
    return [
        *report_content.build_agreement_blocks(compute_study_agreement(study, names), names, False),
        *[Heading("Cases")] * bool(case_blocks),
        *case_blocks,
    ]


def find_case_ids_by_name(study: Study, names: Sequence[str]) -> list[str]:
    """Return the ids of the cases with these display names, file stems or path suffixes."""
    cases, case_ids = list_all_cases(study), []
    for name in names:
        query = normalize_name(name)
        matches = [
            case
            for case in cases
            if query == normalize_name(case.name) or matches_path(case.location.path, name)
        ]
        paths = sorted({case.location.path for case in matches})
        if not paths:
            raise FreqsegError(f"{name}: {study.directory} has no case of this name")
        if len(paths) > 1:
            raise FreqsegError(f"{name}: matches {paths[0]} and {paths[1]}; give more of its path")
        case_ids += [case.id for case in matches]
    return list(dict.fromkeys(case_ids))


def matches_path(path: Path, name: str) -> bool:
    """Whether `name` is the stem of `path`, or its last components."""
    query = normalize_name(name.replace("\\", "/"))
    if query == normalize_name(get_image_stem(path)):
        return True
    return f"/{normalize_name(path.as_posix())}".endswith("/" + query.lstrip("/"))


def _choose_table_path(report_path: Path, suffix: str) -> Path:
    """Return an unused CSV path, or that of an unmodified table of the HTML or PDF report."""
    report_paths = {report_path, *map(report_path.with_suffix, DOCUMENT_EXTENSIONS)}
    reports = b"".join(path.read_bytes() for path in report_paths if path.is_file())
    return next(
        path
        for path in generate_sibling_paths(report_path.with_stem(report_path.stem + suffix), ".csv")
        if not path.exists() or (path.is_file() and _compute_table_marker(path).encode() in reports)
    )


def _compute_table_marker(table_path: Path) -> str:
    return f"{_TABLE_MARKER}-{compute_file_digest(table_path)}"
