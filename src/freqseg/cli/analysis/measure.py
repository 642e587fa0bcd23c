"""freqseg measure"""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from freqseg.cli.options import JsonOption, ReadAsOption, SpacingOption
from freqseg.cli.output import (
    exit_with_errors,
    open_study_with_report,
    print_lines,
    print_table,
    show_progress,
)
from freqseg.errors import FreqsegError

if TYPE_CHECKING:
    from freqseg.evaluation import ProtocolResult
    from freqseg.reports import CaseMeasurements

_MAX_SUMMARY_LINE_COUNT = 8

ProtocolOption = Annotated[
    str | None, typer.Option(description="A measurement protocol: fetal-head, echo or lesion.")
]


def run_measure(
    source: Annotated[
        Path,
        typer.Argument(description="A study, a mask, or a directory of masks and optional images."),
    ],
    image_directory: Annotated[
        Path | None, typer.Option("--images", description="The image directory, if it is separate.")
    ] = None,
    protocol: ProtocolOption = None,
    spacing: SpacingOption = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", description="A .csv or .json file to write.")
    ] = None,
    as_json: JsonOption = False,
    scores_path: Annotated[
        Path | None,
        typer.Option(
            "--scores", description="A table of file names and scores to correlate with area."
        ),
    ] = None,
    score_column: Annotated[
        str | None, typer.Option(description="The score column in --scores.")
    ] = None,
    plot_path: Annotated[
        Path | None,
        typer.Option(
            "--plot", description="The correlation plot: .png, .svg or .pdf. Default: beside --out."
        ),
    ] = None,
    read_as: ReadAsOption = None,
) -> None:
    """Measure each object's size, or the results of a clinical protocol."""
    from freqseg.evaluation import get_protocol
    from freqseg.filesystem import atomic_write
    from freqseg.reports import (
        PLOT_EXTENSIONS,
        correlate_scores,
        generate_sibling_paths,
        summarize_protocol,
        write_correlation_plot,
        write_protocol_table,
    )
    from freqseg.tables import read_number_table, write_csv

    if (plot_path or score_column) and not scores_path:
        raise FreqsegError("--plot and --score-column require --scores")
    protocol = protocol and get_protocol(protocol).name
    inputs = (source, image_directory, spacing, scores_path)
    input_paths = {Path(path).resolve() for path in inputs if path}
    for path, extensions in ((output_path, (".csv", ".json")), (plot_path, PLOT_EXTENSIONS)):
        if path and path.suffix.lower() not in extensions:
            raise FreqsegError(f"{path}: the extension must be {' or '.join(extensions)}")
        if path and path.resolve() in input_paths:
            raise FreqsegError(f"{path}: is also an input; choose another output path")
    score_table = read_number_table(scores_path, score_column) if scores_path else None
    cases = _measure_source(source, image_directory, spacing, read_as, protocol)
    errors = [case.error for case in cases if case.error]
    if all(case.objects is None for case in cases):
        exit_with_errors(errors or [f"{source}: no case has a mask yet"])
    results: dict[str, Any] = {"cases": [case.to_json() for case in cases]}
    protocol_results = summarize_protocol(protocol, cases) if protocol else []
    if protocol:
        results["results"] = [result.to_row() for result in protocol_results]
    lines = _summarize_measurements(cases)
    try:
        if score_table:
            result = correlate_scores(cases, score_table)
            results["correlation"] = asdict(result.correlation) | {"column": result.column}
            candidate_paths = generate_sibling_paths(output_path or Path("scores"), ".png")
            plot_path = plot_path or next(path for path in candidate_paths if not path.exists())
            write_correlation_plot(result, plot_path)
            lines += [str(result), f"Wrote {plot_path}."]
    except FreqsegError as error:
        errors.append(str(error))
    json_text = json.dumps(results, indent=2, allow_nan=False)
    is_csv = output_path is not None and output_path.suffix.lower() == ".csv"
    if output_path and is_csv and protocol:
        write_protocol_table(output_path, protocol, protocol_results)
    elif output_path and is_csv:
        write_csv(output_path, [row for case in cases for row in case.to_rows()])
    elif output_path:
        with atomic_write(output_path) as temporary_path:
            temporary_path.write_text(json_text, encoding="utf-8")
    if as_json:
        typer.echo(json_text)
    elif output_path:
        print_lines([*lines, f"Wrote {output_path}."])
    elif protocol:
        _print_protocol_results(protocol_results)
        print_lines(lines)
    else:
        _print_measurements(cases)
        print_lines(lines)
    exit_with_errors(errors)


def _measure_source(
    source: Path,
    image_directory: Path | None,
    spacing: str | None,
    read_as: Any,
    protocol: str | None,
) -> list[CaseMeasurements]:
    from freqseg.reports import measure_files, measure_study
    from freqseg.study import STUDY_FILE, is_study

    with show_progress("Measuring") as on_progress:
        if not (is_study(source) or source.name == STUDY_FILE):
            return measure_files(
                source, image_directory, spacing, read_as, on_progress, protocol=protocol
            )
        if image_directory or read_as:
            raise FreqsegError(f"{source}: --images and --read-as do not apply to a study")
        return measure_study(
            open_study_with_report(source), spacing, on_progress, protocol=protocol
        )


def _print_protocol_results(results: list[ProtocolResult]) -> None:
    """Print one row per result, then the methods and remarks."""
    results = [result for result in results if result.quantities]
    titles = list(dict.fromkeys(item.title for result in results for item in result.quantities))
    rows = [["Name", "Class", *titles]]
    for result in results:
        texts = {quantity.title: quantity.text for quantity in result.quantities}
        rows.append([result.name, result.class_name, *(texts.get(title, "") for title in titles)])
    print_table(rows)
    method_counts = Counter(result.method for result in results)
    print_lines(f"Method for {count}: {method}." for method, count in method_counts.items())
    print_lines(f"{result.name}: {result.message}" for result in results if result.message)


def _print_measurements(cases: list[CaseMeasurements]) -> None:
    """Print each case's total area, and the lengths of its largest object."""
    from freqseg.evaluation import MEASUREMENTS

    length_specs = {name: spec for name, spec in MEASUREMENTS.items() if spec.unit_power == 1}
    titles = [spec.title for spec in length_specs.values()]
    rows = [["Case", "Objects", "Area", "Area fraction", *titles]]
    for case in cases:
        if case.objects is None:
            continue
        largest = max(case.objects, key=lambda measurement: measurement.area, default=None)
        lengths = [largest.values[name] if largest else None for name in length_specs]
        cells = [f"{length:.4g} {case.unit}" if length else "-" for length in lengths]
        area = f"{case.area:.5g} mm2" if case.spacing else f"{case.area:.0f} px"
        rows.append([case.name, str(len(case.objects)), area, f"{case.area_fraction:.1%}", *cells])
    print_table(rows)


def _summarize_measurements(cases: list[CaseMeasurements]) -> list[str]:
    """Return one line per unit, spacing source and limitation, with its case count."""
    measured_cases = [case for case in cases if case.objects is not None]
    counts: Counter[str] = Counter()
    for case in measured_cases:
        if case.spacing:
            counts[f"in millimetres, from {case.spacing_source}"] += 1
        else:
            counts[f"in pixels: {case.spacing_source or 'not calibrated'}"] += 1
        if not case.has_field_of_view:
            counts["without an image, so area fractions are of the whole frame"] += 1
        if case.review_columns.get("status") == "waiting":
            counts["not reviewed yet"] += 1
    return [
        f"{count} of {len(measured_cases)} masks {description}."
        for description, count in counts.most_common(_MAX_SUMMARY_LINE_COUNT)
    ]
