"""freqseg relink"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import StudyArgument
from freqseg.cli.output import open_study_with_report


def run_relink(
    study_directory: StudyArgument,
    images: Annotated[
        Path, typer.Argument(description="The directory that now contains the images.")
    ],
) -> None:
    """Update a study's image paths after the images have moved."""
    from freqseg.study import relink_images

    result = relink_images(open_study_with_report(study_directory), images)
    typer.echo(result)
    raise typer.Exit(1 if result.missing_count else 0)
