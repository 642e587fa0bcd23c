"""The table that maps an export's pseudonyms back to files and groups."""

from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.export.index import EXPORT_INDEX_FILE
from freqseg.study import (
    EXPORTABLE_STATUSES,
    Study,
    get_case_pseudonym,
    list_all_cases,
    select_export_cases,
)
from freqseg.tables import write_csv

_COLUMNS = ("pseudonym", "file", "frame", "group_pseudonym", "group")


def write_pseudonym_key(study: Study, path: Path) -> None:
    """Write a row for every case: reports and earlier exports also name cases that are pending."""
    for directory in path.resolve().parents:
        if (directory / EXPORT_INDEX_FILE).exists():
            raise FreqsegError(f"{path}: the key must be outside the export {directory}")
    header = ",".join(_COLUMNS).encode("utf-8-sig")
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(header)):
        raise FreqsegError(f"{path}: exists and is not a key; choose another name")
    cases, secret = list_all_cases(study), study.settings.secret
    has_exportable_case = any(case.status in EXPORTABLE_STATUSES for case in cases)
    export_cases = select_export_cases(study)[0] if has_exportable_case else []
    export_case_by_id = {export_case.case.id: export_case for export_case in export_cases}
    rows = []
    for case in cases:
        row = [get_case_pseudonym(secret, case.id), case.location.path, case.location.frame]
        if export_case := export_case_by_id.get(case.id):
            row += [export_case.group, case.group or export_case.assignment.group]
        rows.append(dict(zip(_COLUMNS, row, strict=False)))
    write_csv(path, rows, _COLUMNS)
