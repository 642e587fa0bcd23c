"""freqseg train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from freqseg.cli.options import DeviceOption, OutputDirectoryOption
from freqseg.cli.output import print_error, print_lines, show_progress
from freqseg.progress import Progress

if TYPE_CHECKING:
    from freqseg.training import TrainingProgress


def run_train(
    data_directories: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...", description="Studies, exports or directories of images with masks."
        ),
    ],
    recipe_source: Annotated[
        str, typer.Option("--recipe", description="A bundled recipe's name or a YAML file.")
    ],
    output_directory: OutputDirectoryOption,
    start_from: Annotated[
        str | None, typer.Option(description="A model to initialise from.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(description="Overrides the recipe's epochs.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(description="The time budget.")] = None,
    seed: Annotated[int | None, typer.Option(description="Overrides the recipe's seed.")] = None,
    device: DeviceOption = "auto",
    device_count: Annotated[
        int, typer.Option("--devices", ge=1, description="The number of GPUs.")
    ] = 1,
) -> None:
    """Train a model. Repeat the command to resume an interrupted run."""
    from freqseg.training import load_recipe, read_labelled_dataset

    recipe = load_recipe(
        recipe_source, start_from=start_from, epochs=epochs, minutes=minutes, seed=seed
    )
    datasets = [read_labelled_dataset(directory) for directory in data_directories]
    for directory, dataset in zip(data_directories, datasets, strict=True):
        if dataset.unlisted_file_count:
            print_error(
                f"{directory}: {dataset.unlisted_file_count} files are not in the split list of "
                f"{dataset.data_source.name} and are excluded; rename the directory to use them"
            )

    # Imported after the inputs are validated, because Lightning is slow to import.
    from freqseg.training import train

    with show_progress("Reading the data") as on_progress:

        def report_progress(progress: TrainingProgress) -> None:
            line = f"Epoch {progress.epoch}: loss {progress.loss:.3f}"
            on_progress(Progress(progress.done, stage=line))
            if progress.validation_dice is not None:
                line += f", validation Dice {progress.validation_dice:.3f}"
                if progress.false_alarm_rate is not None:
                    line += f", false alarms {progress.false_alarm_rate:.0%}"
                typer.echo(f"{line}, {progress.images_per_second:.1f} images/s")

        card = train(datasets, recipe, output_directory, device, device_count, report_progress)
    print_lines([*card.scores, f"The model is in {output_directory}"])
