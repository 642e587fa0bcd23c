"""freqseg import-model"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import DeviceOption, OutputDirectoryOption
from freqseg.errors import FreqsegError, wrap_errors


def run_import_model(
    source: Annotated[
        Path,
        typer.Argument(
            description="An ONNX file, a segmentation_models_pytorch directory, or a 2D nnU-Net v2 "
            "results directory."
        ),
    ],
    output_directory: OutputDirectoryOption,
    size: Annotated[
        int | None, typer.Option(description="The side of the network's input in pixels.")
    ] = None,
    normalization: Annotated[
        str | None,
        typer.Option(
            description="imagenet, unit (0 to 1), symmetric (-1 to 1), raw (0 to 255), zscore "
            "(per image), or MEANS:DEVIATIONS of values from 0 to 1, such as 0.4,0.5,0.6:0.2."
        ),
    ] = None,
    activation: Annotated[
        str | None,
        typer.Option(description="sigmoid, softmax, or none if the output is a probability."),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(description="The class names, comma-separated, without the background."),
    ] = None,
    preview_path: Annotated[
        Path | None,
        typer.Option("--preview", description="Segment this image into preview.png in --out."),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Convert another tool's model to a model directory. Only what its files omit is required."""
    from freqseg.images import read_image
    from freqseg.inference import import_model, inspect_model

    options = {
        "size": size,
        "normalization": normalization and _parse_normalization(normalization),
        "activation": activation,
        "classes": classes and classes.split(","),
    }
    inspection = inspect_model(source)
    if missing := [name for name in inspection.missing if not options[name]]:
        suggestions = vars(inspection.suggested)
        flags = (
            f"--{name} (likely {suggestions[name]})" if suggestions[name] else f"--{name}"
            for name in missing
        )
        raise FreqsegError(f"{source}: does not state every setting; give {', '.join(flags)}")
    preview_pixels = read_image(preview_path).pixels if preview_path else None
    model = import_model(source, output_directory, device=device, **options)  # type: ignore[arg-type]
    typer.echo(f"Imported {model.card.name} ({model.card.network_title}) to {output_directory}")
    if preview_pixels is not None:
        result = model.segment(preview_pixels)
        (output_directory / "preview.png").write_bytes(result.render_png())
        fraction = (result.mask > 0).mean()
        typer.echo(f"{output_directory / 'preview.png'}: {fraction:.1%} of the image is foreground")


def _parse_normalization(text: str) -> str | tuple[list[float], list[float]]:
    if ":" not in text:
        return text
    with wrap_errors(f"--normalization {text}", "not MEANS:DEVIATIONS"):
        mean, deviation = ([float(value) for value in part.split(",")] for part in text.split(":"))
    return mean, deviation
