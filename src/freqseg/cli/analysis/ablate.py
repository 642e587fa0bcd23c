"""freqseg ablate"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import DeviceOption, GroupTableOption, OutputDirectoryOption, SpacingOption
from freqseg.cli.output import exit_with_errors, print_lines, print_table, show_progress


def run_ablate(
    data: Annotated[
        Path, typer.Argument(description="A study, an export or a directory of images with masks.")
    ],
    grid: Annotated[
        str,
        typer.Option(description="A bundled grid, such as fbnet-modules, or a YAML file."),
    ],
    output_directory: OutputDirectoryOption,
    seed_count: Annotated[
        int, typer.Option("--seeds", description="The number of runs per variant.")
    ] = 3,
    recipe: Annotated[
        str | None, typer.Option(description="Replaces the grid's base recipe, the paper's.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(ge=1, description="Overrides the recipe's epochs.")
    ] = None,
    group_table: GroupTableOption = None,
    spacing: SpacingOption = None,
    device: DeviceOption = "auto",
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", description="Train on this dask.distributed cluster."),
    ] = None,
) -> None:
    """Train the variants of an ablation table over several seeds, and compare them.

    Repeat the command to resume, or with more --seeds to add runs.
    """
    from freqseg.comparison import ABLATION_TABLE_STEM, ablate

    with show_progress("Reading the data") as on_progress:
        result = ablate(
            data,
            grid,
            output_directory,
            seeds=seed_count,
            recipe=recipe,
            epochs=epochs,
            groups=group_table,
            spacing=spacing,
            device=device,
            scheduler=scheduler,
            on_progress=on_progress,
        )
    print_table(result.table.format_rows())
    print_lines([result.table.caption, *result.comparison.messages, *result.comparison.warnings])
    typer.echo(f"Wrote {output_directory / ABLATION_TABLE_STEM}.csv, .md and .tex.")
    exit_with_errors(result.comparison.errors)
