"""freqseg compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from freqseg.cli.options import (
    DeviceOption,
    GroupTableOption,
    OutputDirectoryOption,
    SpacingOption,
    ToleranceOption,
)
from freqseg.cli.output import exit_with_errors, print_lines, print_table, show_progress
from freqseg.comparison import Options

if TYPE_CHECKING:
    from freqseg.comparison import ComparisonResult, TableRow


def run_compare(
    data: Annotated[
        Path, typer.Argument(description="A study, an export or a directory of images with masks.")
    ],
    output_directory: OutputDirectoryOption,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", description="A trained model. Repeatable; the first is the reference."
        ),
    ] = None,
    recipes: Annotated[
        list[str] | None,
        typer.Option("--recipe", description="A recipe to cross-validate. Repeatable."),
    ] = None,
    prediction_directories: Annotated[
        list[Path] | None,
        typer.Option(
            "--predictions", description="A directory of another method's masks. Repeatable."
        ),
    ] = None,
    holds_probabilities: Annotated[
        bool,
        typer.Option("--probabilities", description="The predictions are probability maps."),
    ] = False,
    fold_count: Annotated[
        int, typer.Option("--folds", description="The fold count for recipes.")
    ] = Options.folds,
    epochs: Annotated[
        int | None, typer.Option(description="Overrides the recipes' epochs.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            description="train, val, test or all. Default: test; with recipes, all but test."
        ),
    ] = None,
    include_seen: Annotated[
        bool,
        typer.Option(
            "--include-seen", description="Also score images that a model was trained on."
        ),
    ] = False,
    group_table: GroupTableOption = None,
    metric: Annotated[
        str, typer.Option(description="The metric to test and plot.")
    ] = Options.metric,
    robustness: Annotated[
        bool,
        typer.Option(
            "--robustness", description="Also score under noise, blur, lighting and NBI colours."
        ),
    ] = False,
    scores_path: Annotated[
        Path | None,
        typer.Option(
            "--scores", description="A table of ordinal scores, such as Mayo's, to grade by area."
        ),
    ] = None,
    score_column: Annotated[
        str | None, typer.Option(description="The score column in --scores.")
    ] = None,
    spacing: SpacingOption = None,
    tolerance: ToleranceOption = None,
    device: DeviceOption = Options.device,
) -> None:
    """Compare models on images that none was trained on, or recipes by grouped cross-validation.

    Repeat the command to resume interrupted cross-validation.
    """
    from freqseg.comparison import COMPARISON_REPORT_FILE, compare

    options = Options(
        models=models or (),
        recipes=recipes or (),
        folds=fold_count,
        epochs=epochs,
        split=split,
        include_seen=include_seen,
        groups=group_table,
        metric=metric,
        robustness=robustness,
        spacing=spacing,
        tolerance=tolerance,
        device=device,
        predictions=prediction_directories or (),
        probabilities=holds_probabilities,
        scores=scores_path,
        score_column=score_column,
    )
    with show_progress("Reading the data") as on_progress:
        comparison = compare(data, output_directory, options, on_progress)
    _print_comparison(comparison)
    typer.echo(f"Wrote {output_directory / COMPARISON_REPORT_FILE} and the tables beside it.")
    exit_with_errors(comparison.errors)


def _print_comparison(comparison: ComparisonResult) -> None:
    from freqseg.comparison import create_cost_columns
    from freqseg.metrics import METRICS

    models = comparison.models
    typer.echo(f"Images: {len(comparison.cases)}. Groups: {comparison.group_count}.")
    table = [["Mean (95% interval)", *models]]
    for name, metric in METRICS.items():
        cells = [_format_estimate(comparison.mean(model, name), "mean") for model in models]
        table.append([metric.format_heading(comparison.unit), *cells])
    heading = METRICS[comparison.metric].format_heading(comparison.unit)
    for condition in comparison.conditions[1:]:
        rows = (comparison.mean(model, comparison.metric, condition) for model in models)
        table.append([f"{heading}, {condition}", *(_format_estimate(row, "mean") for row in rows)])
    for column in create_cost_columns(list(comparison.costs.values())):
        table.append([column.heading, *column.cells])
    if comparison.gradings:
        accuracies = (f"{grading.accuracy:.3f}" for grading in comparison.gradings.values())
        table.append(["Score accuracy from area", *accuracies])
    print_table(table)
    for test in comparison.tests:
        if test["metric"] == comparison.metric:
            typer.echo(
                f"{METRICS[comparison.metric].title} of {test['model']} minus {models[0]}: "
                f"{_format_estimate(test, 'difference')}, "
                f"Wilcoxon p (Holm) {test['wilcoxon_holm_p']:.3g}, "
                f"rank-biserial r {test['rank_biserial']:.2f}"
            )
    print_lines(comparison.messages + comparison.warnings)


def _format_estimate(row: TableRow | None, column: str) -> str:
    if row is None:
        return ""
    interval = "" if row["low"] is None else f" ({row['low']:.3f} to {row['high']:.3f})"
    return f"{row[column]:.3f}{interval}"
