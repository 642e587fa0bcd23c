"""freqseg evaluate"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from freqseg.cli.options import MASK_ENCODING_HELP, JsonOption, SpacingOption, ToleranceOption
from freqseg.cli.output import print_error, print_lines, print_table, show_progress
from freqseg.errors import FreqsegError

if TYPE_CHECKING:
    from freqseg.evaluation import EvaluationResult
    from freqseg.images import ReadAs


def run_evaluate(
    predicted: Annotated[Path, typer.Argument(description="A mask, or a directory of masks.")],
    truth: Annotated[
        Path, typer.Argument(description="The ground-truth mask, or a directory of them.")
    ],
    as_json: JsonOption = False,
    csv_path: Annotated[
        Path | None,
        typer.Option("--csv", description="Also write the per-case scores to this file."),
    ] = None,
    spacing: SpacingOption = None,
    tolerance: ToleranceOption = None,
    one_class: Annotated[
        bool | None,
        typer.Option(
            "--one-class/--per-class",
            description="Score all labels as one class, or each label separately. "
            "Default: inferred from the masks.",
            show_default=False,
        ),
    ] = None,
    subset: Annotated[
        bool,
        typer.Option("--subset", description="Ignore ground-truth masks that have no prediction."),
    ] = False,
    read_truth_as: Annotated[
        str | None, typer.Option(description=f"The ground truth's encoding: {MASK_ENCODING_HELP}")
    ] = None,
    probabilities: Annotated[
        bool,
        typer.Option(
            "--probabilities", description="The predictions are greyscale probability maps."
        ),
    ] = False,
    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", description="Compute only this metric. Repeatable."),
    ] = None,
) -> None:
    """Score predicted masks against the ground truth, per image and class."""
    from freqseg.evaluation import evaluate
    from freqseg.metrics import METRICS
    from freqseg.tables import write_csv

    if csv_path and csv_path.suffix.lower() != ".csv":
        raise FreqsegError(f"{csv_path}: --csv requires the extension .csv")
    if csv_path and spacing and csv_path.resolve() == Path(spacing).resolve():
        raise FreqsegError(f"{csv_path}: --csv would overwrite the --spacing table")
    with show_progress("Scoring") as on_progress:
        result = evaluate(
            predicted,
            truth,
            spacing=spacing,
            tolerance=tolerance,
            one_class=one_class,
            subset=subset,
            read_truth_as=cast("ReadAs | None", read_truth_as),
            on_progress=on_progress,
            metrics=metrics or METRICS,
            probabilities=probabilities,
        )
    for error in result.problems:
        print_error(error)
    if as_json:
        typer.echo(json.dumps(result.to_json(), indent=2, allow_nan=False))
    elif result.cases:
        _print_evaluation(result)
    if csv_path and result.cases:
        write_csv(csv_path, result.iter_rows())
    if result.problems:
        raise typer.Exit(1)


def _print_evaluation(result: EvaluationResult) -> None:
    from freqseg.metrics import METRICS

    columns = {"Mean": result.mean}
    if len(classes := result.classes) > 1:
        columns |= {f"Class {label}": scores for label, scores in classes.items()}
    rows = [[f"Cases: {len(result.cases)}", *columns]]
    for name in result.mean:
        cells = (f"{scores[name]:.4f}" for scores in columns.values())
        rows.append([METRICS[name].format_heading(result.unit), *cells])
    print_table(rows)
    print_lines(result.notes)
    if result.problems:
        typer.echo(f"Files excluded from these scores: {len(result.problems)}.")
