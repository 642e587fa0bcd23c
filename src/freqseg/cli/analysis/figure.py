"""freqseg figure"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import DeviceOption
from freqseg.cli.output import show_progress


def run_figure(
    data: Annotated[Path, typer.Argument(description="A study, a directory or an image.")],
    output_path: Annotated[
        Path, typer.Option("--out", description="The path to write as .pdf, .svg and .png.")
    ],
    model_sources: Annotated[
        list[str] | None,
        typer.Option("--model", description="A model's name or directory. Repeatable."),
    ] = None,
    case_names: Annotated[
        list[str] | None,
        typer.Option(
            "--case", description="A case, as one row. Repeatable. Default: the first four."
        ),
    ] = None,
    panels: Annotated[
        list[str] | None,
        typer.Option(
            "--panel",
            description="image, truth, spectrum, prediction, errors, probability, "
            "grad_cam[:LAYER[:CLASS]], activations[:LAYER], or a map as NAME[:STAGE]. Repeatable.",
        ),
    ] = None,
    width: Annotated[
        str, typer.Option(description="single (89 mm), double (183 mm), or millimetres.")
    ] = "double",
    region_specs: Annotated[
        list[str] | None,
        typer.Option(
            "--blank",
            metavar="LEFT,TOP,RIGHT,BOTTOM",
            description="Redact a region, in percent. Repeatable.",
        ),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Write a figure for a paper: a grid of cases, ground truth, predictions and maps."""
    from freqseg.inspection import export_figure

    with show_progress("Drawing") as on_progress:
        paths = export_figure(
            data,
            output_path,
            model_sources or (),
            cases=case_names or (),
            panels=panels or (),
            width=width,
            blank=region_specs or (),
            device=device,
            on_progress=on_progress,
        )
    typer.echo(f"Wrote {', '.join(map(str, paths))}.")
    typer.echo("Check it for text inside the field of view, which only --blank hides.")
