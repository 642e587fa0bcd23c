"""freqseg merge"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import StudyArgument
from freqseg.cli.output import open_study_with_report


def run_merge(
    study_directory: StudyArgument,
    copy_path: Annotated[
        Path, typer.Argument(metavar="COPY", description="A copy of the study. It is not modified.")
    ],
) -> None:
    """Merge the revisions and decisions of a copy into the study."""
    from freqseg.study import STUDY_FILE, Study, merge_studies, push_snapshot

    study = open_study_with_report(study_directory)
    copy_directory = copy_path.parent if copy_path.name == STUDY_FILE else copy_path
    typer.echo(merge_studies(study, Study(copy_directory)))
    push_snapshot(study)
