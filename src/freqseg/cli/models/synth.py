"""freqseg synth"""

from typing import Annotated

import typer

from freqseg.cli.options import OutputDirectoryOption
from freqseg.cli.output import print_lines, show_progress
from freqseg.training import PAPER_STAGES, MotionType, SplitUnit, SyntheticSettings


def run_synth(
    output_directory: OutputDirectoryOption,
    stages: Annotated[
        list[int] | None,
        typer.Option(
            "--stage",
            description="1 (clean) to 8 (colour, blur and noise). Repeatable. Default: 1 and 8.",
        ),
    ] = None,
    motions: Annotated[
        list[MotionType] | None,
        typer.Option(
            "--motion",
            description="Repeatable. Default: collision-free, where objects occlude the pencil.",
        ),
    ] = None,
    include_all: Annotated[
        bool, typer.Option("--all", description="Default to all eight stages and both motions.")
    ] = False,
    split_unit: Annotated[
        SplitUnit,
        typer.Option(
            "--split",
            description="The paper splits by frame, which leaks near-duplicates into test.",
        ),
    ] = SyntheticSettings.split,
    frame_count: Annotated[
        int, typer.Option("--frames", description="The number of images per dataset.")
    ] = SyntheticSettings.frames,
    trajectory_count: Annotated[
        int | None,
        typer.Option(
            "--trajectories", description="The number of simulations. Default: one per 25 frames."
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(description="The same seed gives the same files.")
    ] = SyntheticSettings.seed,
) -> None:
    """Generate the FUNet paper's benchmark: a pencil among ten moving objects."""
    from freqseg.training import SYNTHETIC_STAGES, write_synthetic_datasets

    settings = SyntheticSettings(frame_count, trajectory_count, split_unit, seed)
    stages = sorted(set(stages or (SYNTHETIC_STAGES if include_all else PAPER_STAGES)))
    motions = sorted(set(motions or (MotionType if include_all else [MotionType.COLLISION_FREE])))
    with show_progress("Rendering") as on_progress:
        directories = write_synthetic_datasets(
            output_directory, settings, motions, stages, on_progress
        )
    print_lines(directories)
