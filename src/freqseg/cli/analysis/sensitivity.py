"""freqseg sensitivity"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from freqseg.cli.options import DeviceOption, InspectionInputsArgument, JsonOption, SplitOption
from freqseg.cli.output import exit_with_errors, print_error, print_table, show_progress

if TYPE_CHECKING:
    from freqseg.evaluation import SensitivityPoint
    from freqseg.spectra import SweepStep


def run_sensitivity(
    inputs: InspectionInputsArgument,
    models: Annotated[
        list[str],
        typer.Option(
            "--model",
            description="A bundled model's name, a model directory or a hub id. Repeatable.",
        ),
    ],
    sweep_mode: Annotated[
        Literal["band", "above", "below"],
        typer.Option(
            "--remove",
            description="Remove one octave at a time, or all above or below each frequency.",
        ),
    ] = "band",
    split: SplitOption = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", description="A directory for the tables and the plot.")
    ] = None,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Remove frequencies from images, and measure how much each model's mask changes."""
    from freqseg.evaluation import (
        compute_sensitivity_curves,
        deduplicate_model_names,
        describe_excluded_cases,
    )
    from freqseg.inspection import BandRemoval, find_inspection_cases
    from freqseg.models import find_model, read_card
    from freqseg.plotting import write_figure
    from freqseg.reports import (
        build_sensitivity_rows,
        create_sensitivity_chart,
        write_sensitivity_tables,
    )

    cards = {directory: read_card(directory) for directory in map(find_model, models)}
    cases, errors = find_inspection_cases(inputs, split)
    if not cases:
        exit_with_errors(errors)
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)

    # Imported after the inputs are validated, because torch is slow to import.
    from freqseg.inference import load_model
    from freqseg.inspection import run_experiment

    model_names = deduplicate_model_names(card.name for card in cards.values())
    results = []
    with show_progress("Sweeping") as on_progress:
        for model_name, directory in zip(model_names, cards, strict=True):
            model_results, read_errors = run_experiment(
                BandRemoval(sweep_mode),
                load_model(directory, device),
                model_name,
                cases,
                on_progress,
            )
            results += model_results
            errors += read_errors
    curves = compute_sensitivity_curves(results)
    if output_directory and results:
        write_sensitivity_tables(output_directory, curves, results)
        chart = create_sensitivity_chart(curves, sweep_mode)
        write_figure(output_directory / "sensitivity", [chart])
    if as_json:
        points = build_sensitivity_rows(curves)
        typer.echo(json.dumps({"remove": sweep_mode, "points": points}, indent=2))
    elif curves:
        _print_curves(curves)
    for message in describe_excluded_cases(results):
        print_error(message)
    exit_with_errors(list(dict.fromkeys(errors)))


def _print_curves(curves: dict[str, list[SensitivityPoint[SweepStep]]]) -> None:
    from freqseg.spectra import PER_IMAGE

    longest_curve = max(curves.values(), key=len)
    bands = [point.step.band.format_range(PER_IMAGE) for point in longest_curve]
    columns = [["Removed", "nothing", *bands, "All-foreground mask", "Images"]]
    for model_name, points in curves.items():
        padding, first_point = ["-"] * (len(bands) - len(points)), points[0]
        cells = [f"{point.dice:.3f}" for point in points] + padding
        footer = [f"{first_point.all_foreground_dice:.3f}", str(first_point.case_count)]
        columns.append([model_name, "1.000", *cells, *footer])
        if first_point.truth:
            cells = [f"{point.truth.dice:.3f}" for point in points if point.truth] + padding
            baseline = f"{first_point.truth.baseline_dice:.3f}"
            columns.append(
                ["ground truth", baseline, *cells, "-", str(first_point.truth.case_count)]
            )
    print_table(list(zip(*columns, strict=True)))
    typer.echo("Mean Dice with the model's own unfiltered mask, and with ground truth if any.")
