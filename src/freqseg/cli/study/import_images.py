"""freqseg import"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from freqseg.cli.options import GroupTableOption, MaskDirectoryOption, ReadAsOption
from freqseg.cli.output import exit_with_errors, open_study_with_report, print_lines, show_progress
from freqseg.memory import enable_heap_reuse

if TYPE_CHECKING:
    from freqseg.images import ReadAs


def run_import(
    study_directory: Annotated[
        Path,
        typer.Argument(metavar="STUDY", description="The study directory; created if missing."),
    ],
    images: Annotated[
        Path,
        typer.Argument(
            description="An image, an annotation file, or a directory with or without masks."
        ),
    ],
    mask_directory: MaskDirectoryOption = None,
    group_table: GroupTableOption = None,
    spacing_table: Annotated[
        Path | None,
        typer.Option("--spacing", description="A table that maps file names to pixel spacings."),
    ] = None,
    as_reference: Annotated[
        bool,
        typer.Option("--as-reference", description="Import the masks as existing ground truth."),
    ] = False,
    read_as: ReadAsOption = None,
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format", description="Selects one of several formats, such as coco or masks."
        ),
    ] = None,
) -> None:
    """Add images and their masks to a study."""
    from freqseg.study import (
        count_cases_by_status,
        import_images,
        is_study,
        push_snapshot,
    )

    enable_heap_reuse()
    is_new = not is_study(study_directory)
    study = open_study_with_report(study_directory, create=True)
    try:
        with show_progress("Importing") as on_progress:
            result = import_images(
                study,
                images,
                mask_directory,
                group_table,
                spacing_table,
                as_reference,
                cast("ReadAs | None", read_as),
                on_progress,
                format_name=format_name,
            )
    finally:
        if is_new and not any(count_cases_by_status(study).values()):
            study.delete_files()
    if result.case_count:
        push_snapshot(study)
    print_lines(result.format_summary())
    exit_with_errors(result.errors)
