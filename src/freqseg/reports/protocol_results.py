"""Results of measurement protocols for a study or for mask files, and a study's choices."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.evaluation import (
    PHASES,
    VIEWS,
    ProtocolResult,
    SpacingOption,
    get_protocol,
    suggest_protocol,
)
from freqseg.images import ReadAs
from freqseg.progress import CancellationToken, ProgressCallback, ignore_progress
from freqseg.reports.case_measurements import CaseMeasurements
from freqseg.reports.file_measurements import measure_files
from freqseg.reports.study_measurements import measure_study
from freqseg.study import Case, Study, list_cases_in_file
from freqseg.tables import write_csv


def measure_protocol(
    source: Study | str | Path,
    protocol: str,
    *,
    spacing: SpacingOption = None,
    images: str | Path | None = None,
    read_as: ReadAs | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> list[ProtocolResult]:
    """Return the results of `protocol` for a study, a mask file or a directory of masks.

    `images` and `read_as` apply to mask files. `spacing` overrides the files' calibration.
    """
    get_protocol(protocol)
    if isinstance(source, Study):
        cases = measure_study(source, spacing, on_progress, cancelled, protocol)
    else:
        image_directory = Path(images) if images else None
        cases = measure_files(
            Path(source), image_directory, spacing, read_as, on_progress, cancelled, protocol
        )
    return summarize_protocol(protocol, cases)


def summarize_protocol(protocol: str, cases: Iterable[CaseMeasurements]) -> list[ProtocolResult]:
    """Return the results for `cases`, which were measured with `protocol`."""
    return get_protocol(protocol).summarize_frames([case.to_protocol_frame() for case in cases])


def write_protocol_table(path: Path, protocol: str, results: Sequence[ProtocolResult]) -> None:
    columns = ["name", "class", *get_protocol(protocol).columns]
    write_csv(path, [result.to_row() for result in results], columns)


def get_study_protocol(study: Study) -> str:
    """Return the protocol chosen for `study`, or else the one that its classes suggest."""
    return study.settings.protocol or suggest_protocol(study.classes)


def set_echo_mark(study: Study, case: Case, key: str, value: str) -> None:
    """Set the "phase" of `case`, or the "view" of its file. An empty `value` removes the mark.

    Another frame of the file that has the same mark loses it.
    """
    choices = {"view": VIEWS, "phase": PHASES}[key]
    if value not in ("", *choices):
        raise FreqsegError(f"{key} must be {' or '.join(choices)}, got {value!r}")
    marks = {case_id: dict(values) for case_id, values in study.settings.echo_marks.items()}
    for other in list_cases_in_file(study, case.location.path):
        other_marks = marks.get(other.id, {})
        if key == "view" or value in ("", other_marks.get(key)) or other.id == case.id:
            other_marks.pop(key, None)
    if value:
        marks.setdefault(case.id, {})[key] = value
    study.save_settings(echo_marks={case_id: values for case_id, values in marks.items() if values})
