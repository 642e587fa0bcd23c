"""freqseg knock-out"""

import json
from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import (
    DeviceOption,
    InspectionInputsArgument,
    JsonOption,
    ModelOption,
    SplitOption,
)
from freqseg.cli.output import exit_with_errors, print_error, print_table, show_progress


def run_knock_out(
    inputs: InspectionInputsArgument,
    model_source: ModelOption,
    steps: Annotated[
        list[str] | None,
        typer.Option(
            "--off",
            description="One knock-out, such as fbe, sea:2 (a stage) or fbe+sea. Repeatable. "
            "Default: each of the network's switches in turn.",
        ),
    ] = None,
    by_stage: Annotated[
        bool, typer.Option("--by-stage", description="Without --off: also each stage alone.")
    ] = False,
    split: SplitOption = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", description="A directory for the tables.")
    ] = None,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Switch off parts of a trained network, and measure how its masks and its Dice change."""
    from freqseg.evaluation import describe_excluded_cases
    from freqseg.inference import load_model
    from freqseg.inspection import run_knockouts
    from freqseg.reports import format_knockout_table, write_knockout_tables

    model = load_model(model_source, device)
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)
    with show_progress("Knocking out") as on_progress:
        result = run_knockouts(
            model, inputs, steps or (), by_stage=by_stage, split=split, on_progress=on_progress
        )
    if output_directory and result.cases:
        write_knockout_tables(output_directory, result.points, result.cases)
    if as_json:
        typer.echo(json.dumps({"model": model.card.identity, "knock_outs": result.rows}, indent=2))
    elif result.points:
        print_table(format_knockout_table(result.points))
        truth = result.points[0].truth
        truth_count = truth.case_count if truth else 0
        typer.echo(f"Means over {len(result.cases)} images, {truth_count} with ground truth.")
    for message in describe_excluded_cases(result.cases):
        print_error(message)
    exit_with_errors(result.errors)
