"""freqseg report"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.analysis.measure import ProtocolOption
from freqseg.cli.options import StudyArgument
from freqseg.cli.output import open_study_with_report, show_progress


def run_report(
    study_directory: StudyArgument,
    output_path: Annotated[
        Path, typer.Option("--out", description="The .html or .pdf file to write.")
    ],
    case_names: Annotated[
        list[str] | None, typer.Option("--case", description="Include only this case. Repeatable.")
    ] = None,
    protocol: ProtocolOption = None,
    real_names: Annotated[
        bool,
        typer.Option(
            "--real-names", description="Show identifying file names and unredacted images."
        ),
    ] = False,
) -> None:
    """Write a printable report on a study or a case, and a CSV file beside it."""
    from freqseg.reports import find_case_ids_by_name, write_report

    study = open_study_with_report(study_directory)
    case_ids = find_case_ids_by_name(study, case_names) if case_names else None
    with show_progress("Measuring") as on_progress:
        table_path = write_report(
            study, output_path, case_ids, on_progress, real_names=real_names, protocol=protocol
        )
    typer.echo(f"Wrote {output_path}, and its tables beside {table_path}.")
