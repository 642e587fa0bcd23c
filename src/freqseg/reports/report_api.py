"""`freqseg.report`: the study report for paths and case names."""

from collections.abc import Sequence
from pathlib import Path

from freqseg.reports.study_report import find_case_ids_by_name, write_report
from freqseg.study import Study, open_study


def report(
    study: Study | str | Path,
    out: str | Path,
    cases: Sequence[str] | None = None,
    *,
    protocol: str | None = None,
    real_names: bool = False,
) -> Path:
    """Write the .html or .pdf file `out`, as `freqseg report` does. Return its table's path."""
    study = study if isinstance(study, Study) else open_study(study)
    case_ids = find_case_ids_by_name(study, list(cases)) if cases else None
    return write_report(study, Path(out), case_ids, real_names=real_names, protocol=protocol)
