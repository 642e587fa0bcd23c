"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

MASK_ENCODING_HELP = "binary, inverted, labels, instances, ignore-255 or outlines."

StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", description="The study directory.")]
OutputDirectoryOption = Annotated[Path, typer.Option("--out", description="The output directory.")]
DeviceOption = Annotated[
    str, typer.Option("--device", description="auto, cpu, cuda, cuda:N or mps.")
]
ModelOption = Annotated[
    str,
    typer.Option("--model", description="A bundled model's name, a model directory or a hub id."),
]
InspectionInputsArgument = Annotated[
    list[Path],
    typer.Argument(description="Images, directories of images with or without masks, or studies."),
]
SplitOption = Annotated[
    Literal["train", "val", "test"] | None,
    typer.Option("--split", description="Use only the cases of this split."),
]
JsonOption = Annotated[bool, typer.Option("--json", description="Print JSON.")]
MaskDirectoryOption = Annotated[
    Path | None, typer.Option("--masks", description="The mask directory, if it is separate.")
]
GroupTableOption = Annotated[
    Path | None,
    typer.Option(
        "--groups", description="A table that maps file names to patients, videos or slides."
    ),
]
ReadAsOption = Annotated[
    str | None,
    typer.Option("--read-as", description=f"The encoding of ambiguous masks: {MASK_ENCODING_HELP}"),
]
SpacingOption = Annotated[
    str | None,
    typer.Option(
        "--spacing",
        description="Pixel spacing in mm: one number, ROW,COLUMN, or a table by file name.",
    ),
]
ToleranceOption = Annotated[
    float | None,
    typer.Option(
        "--tolerance",
        description="The boundary F1 tolerance, in the unit of the distances. "
        "Default: 0.75% of the image diagonal.",
    ),
]
