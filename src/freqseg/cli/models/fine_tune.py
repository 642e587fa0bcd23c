"""freqseg fine-tune"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from freqseg.cli.options import DeviceOption, OutputDirectoryOption, StudyArgument
from freqseg.cli.output import (
    exit_with_errors,
    open_study_with_report,
    print_error,
    print_lines,
    print_table,
    show_progress,
)
from freqseg.finetuning import FineTuningSettings

if TYPE_CHECKING:
    from freqseg.finetuning import FineTuningProgress, FineTuningResult
    from freqseg.study import Study

_DEFAULT_SETTINGS = FineTuningSettings()
_MAX_REGRESSION_COUNT = 5


def _create_option(field_name: str) -> Any:
    description = FineTuningSettings.model_fields[field_name].description
    return typer.Option(f"--{field_name.replace('_', '-')}", description=description)


def run_fine_tune(
    study_directory: StudyArgument,
    output_directory: OutputDirectoryOption,
    model: Annotated[
        str | None, typer.Option(description="The model to fine-tune and to compare with.")
    ] = None,
    minutes: Annotated[float, _create_option("minutes")] = _DEFAULT_SETTINGS.minutes,
    parent_fraction: Annotated[float, _create_option("keep")] = _DEFAULT_SETTINGS.keep,
    from_encoder: Annotated[bool, _create_option("from_encoder")] = False,
    recipe: Annotated[str | None, _create_option("recipe")] = None,
    should_activate: Annotated[
        bool,
        typer.Option(
            "--adopt",
            description="Activate the new model in the study, and predict its unedited cases.",
        ),
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Fine-tune a model on a study, and compare old and new on the study's test cases.

    Repeat the command to resume an interrupted run, or with --adopt to accept the result.
    """

    study = open_study_with_report(study_directory)

    # Imported after the study is validated, because torch is slow to import.
    from freqseg.finetuning import activate_model, fine_tune

    with show_progress("Loading the model") as on_progress:

        def report_progress(progress: FineTuningProgress) -> None:
            on_progress(progress)
            if progress.remaining_seconds is None:
                return
            if (point := progress.curve[-1]).validation_dice is not None:
                typer.echo(
                    f"{progress.fraction:4.0%}: loss {point.loss:.3f}, "
                    f"validation Dice {point.validation_dice:.3f}"
                )

        result = fine_tune(
            study,
            model,
            output_directory,
            device,
            report_progress,
            on_warning=print_error,
            minutes=minutes,
            keep=parent_fraction,
            from_encoder=from_encoder,
            recipe=recipe,
        )
    _print_result(study, result)
    if not should_activate:
        typer.echo(f"The model is in {output_directory}. To activate it, repeat with --adopt.")
        return
    with show_progress("Predicting") as on_progress:
        activation = activate_model(study, output_directory, device, on_progress)
    typer.echo(
        f"The study now uses {output_directory}. "
        f"Unedited cases predicted again: {activation.predicted_count}."
    )
    exit_with_errors(activation.errors)


def _print_result(study: Study, result: FineTuningResult) -> None:
    typer.echo(result.verdict())
    if result.fair and result.old_model:
        typer.echo(result.fair.statistics())
    if result.subsets:
        print_table(result.format_table())
    if regressions := result.find_regressions(study, _MAX_REGRESSION_COUNT):
        typer.echo("Worst regressions:")
        print_lines(f"  {case.name}: {score}" for case, score in regressions)
    print_lines(result.messages)
