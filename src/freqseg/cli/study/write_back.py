"""freqseg write-back"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import MaskDirectoryOption, StudyArgument
from freqseg.cli.output import open_study_with_report, print_error, print_lines, show_progress
from freqseg.errors import FreqsegError


def run_write_back(
    study_directory: StudyArgument,
    dataset_directory: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DATASET]", description="The dataset directory, with images and masks."
        ),
    ] = None,
    mask_directory: MaskDirectoryOption = None,
    add_cases: Annotated[
        bool, typer.Option("--add", description="Also add approved cases that the dataset lacks.")
    ] = False,
    overrule: Annotated[
        bool,
        typer.Option("--overrule", description="Also replace masks that no reviewer has seen."),
    ] = False,
    is_confirmed: Annotated[
        bool, typer.Option("--yes", description="Write without asking for confirmation.")
    ] = False,
    is_rollback: Annotated[
        bool, typer.Option("--roll-back", description="Undo the latest write-back.")
    ] = False,
) -> None:
    """Write approved corrections into an existing dataset directory, after a preview."""
    from freqseg.study import push_snapshot
    from freqseg.writeback import roll_back, write_back

    study = open_study_with_report(study_directory)
    if is_rollback:
        typer.echo(roll_back(study, dataset_directory))
        return
    if dataset_directory is None:
        raise FreqsegError("Missing argument: a dataset directory or --roll-back is required")
    with show_progress("Comparing") as on_progress:
        plan = write_back(
            study,
            dataset_directory,
            mask_directory,
            add=add_cases,
            overrule=overrule,
            dry_run=True,
            on_progress=on_progress,
        )
    push_snapshot(study)
    print_lines(change.format_summary(plan.directory) for change in plan.changes)
    print_lines([plan, *plan.messages])
    for error in plan.problems:
        print_error(error)
    if plan.changes:
        if is_confirmed or (sys.stdin.isatty() and typer.confirm("Write these changes?")):
            plan.apply()
            print_lines([plan, "--roll-back undoes it."])
        else:
            typer.echo("Nothing was written. --yes writes it.")
    raise typer.Exit(1 if plan.problems else 0)
