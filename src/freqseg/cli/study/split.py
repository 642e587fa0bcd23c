"""freqseg split"""

from pathlib import Path
from typing import Annotated, Any

import typer

from freqseg.cli.options import GroupTableOption, StudyArgument
from freqseg.cli.output import exit_with_errors, open_study_with_report, print_lines
from freqseg.errors import FreqsegError

_CONFLICT_HINT = "--resolve train takes them out of the test set, and --resolve test puts them in"


def run_split(
    study_directory: StudyArgument,
    group_table: GroupTableOption = None,
    pattern: Annotated[
        str | None,
        typer.Option(
            description='The group\'s position in file names, such as "{group}_*"; "" for none.'
        ),
    ] = None,
    val_percent: Annotated[
        float | None,
        typer.Option("--val", description="The percentage of new cases assigned to val."),
    ] = None,
    test_percent: Annotated[
        float | None,
        typer.Option(
            "--test", description="The percentage of new cases assigned to test; 0 freezes it."
        ),
    ] = None,
    directories: Annotated[
        bool | None,
        typer.Option(description="Treat directories that look like patients' as groups."),
    ] = None,
    duplicates: Annotated[
        bool | None,
        typer.Option(description="Keep near-duplicates and adjacent frames in one split."),
    ] = None,
    predefined_split_policy: Annotated[
        str | None,
        typer.Option(
            "--official",
            description="How to apply a dataset's predefined split: "
            "groups (unless it divides a group), keep or ignore.",
        ),
    ] = None,
    resolution: Annotated[
        str | None,
        typer.Option(
            "--resolve",
            description="The split for groups that are partly in the test set: train or test.",
        ),
    ] = None,
    start_over: Annotated[
        bool,
        typer.Option("--start-over", description="Reassign all cases, including the test set."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", description="Print the result without storing it.")
    ] = False,
    table_path: Annotated[
        Path | None,
        typer.Option(
            "--table", description="Write each case's group, split and fold to this new CSV."
        ),
    ] = None,
    fold_count: Annotated[
        int | None, typer.Option("--folds", description="The fold count for --table. Default: 5.")
    ] = None,
) -> None:
    """Split a study by group into train, val and test, and into folds. The options are stored."""
    from freqseg.datasets import match_group_pattern, preview_group_pattern
    from freqseg.study import (
        apply_group_table,
        list_all_cases,
        push_snapshot,
        split_study,
    )
    from freqseg.tables import write_csv

    if group_table and dry_run:
        raise FreqsegError(f"{group_table}: --groups modifies the study, so it has no dry run")
    if table_path and table_path.exists():
        raise FreqsegError(f"{table_path}: exists already; choose another name")
    if fold_count is not None and not table_path:
        raise FreqsegError("--folds requires --table")
    study = open_study_with_report(study_directory)
    if pattern:
        paths = [case.location.path for case in list_all_cases(study)]
        preview_lines = preview_group_pattern(pattern, paths)
        if all(match_group_pattern(pattern, path) is None for path in paths):
            raise FreqsegError(f"{pattern}: matches no file name. {preview_lines[-1]}")
        print_lines([*preview_lines, ""])
    if group_table:
        typer.echo(apply_group_table(study, group_table))
    options = {
        "pattern": pattern,
        "val": val_percent,
        "test": test_percent,
        "official": predefined_split_policy,
        "duplicates": duplicates,
        "directories": directories,
        "resolve": resolution,
    }
    overrides: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    summary = split_study(study, start_over=start_over, dry_run=dry_run, **overrides)
    if not dry_run:
        push_snapshot(study)
    if summary.conflicts:
        exit_with_errors([f"{conflict}; {_CONFLICT_HINT}" for conflict in summary.conflicts])
    if not summary.placements:
        typer.echo("No mask is approved yet, and only approved and reference cases get a split.")
    print_lines([*summary.format_details(), summary])
    if table_path and summary.placements:
        write_csv(table_path, summary.build_rows(fold_count))
