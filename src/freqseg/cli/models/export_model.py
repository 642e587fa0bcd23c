"""freqseg export-model"""

from pathlib import Path
from typing import Annotated

import typer


def run_export_model(
    model: Annotated[
        str, typer.Argument(description="A bundled model's name, a model directory or a hub id.")
    ],
    output_path: Annotated[Path, typer.Option("--out", description="The .onnx file to write.")],
) -> None:
    """Write a model as one ONNX file, with its card in the metadata."""
    from freqseg.inference import export_model

    typer.echo(f"Wrote {export_model(model, output_path)}")
