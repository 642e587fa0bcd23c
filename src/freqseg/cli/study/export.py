"""freqseg export"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import StudyArgument
from freqseg.cli.output import exit_with_errors, open_study_with_report, print_lines, show_progress
from freqseg.errors import FreqsegError
from freqseg.memory import enable_heap_reuse


def run_export(
    study_directory: StudyArgument,
    output_directory: Annotated[
        Path | None, typer.Option("--out", description="The output directory.")
    ] = None,
    format_name: Annotated[
        str,
        typer.Option(
            "--format",
            description="folders, nnunet, coco, yolo, cvat, labelme, geojson (for QuPath), "
            "ome-zarr, seg-nrrd (for 3D Slicer), nifti or dicom-seg. "
            "DICOM SEG files contain the patient's identifiers.",
        ),
    ] = "folders",
    pseudonyms: Annotated[
        bool | None,
        typer.Option(
            "--pseudonyms/--real-names",
            description="Pseudonymise all file names, not only identifying ones. "
            "Stored in the study.",
            show_default=False,
        ),
    ] = None,
    region_specs: Annotated[
        list[str] | None,
        typer.Option(
            "--blank",
            metavar="LEFT,TOP,RIGHT,BOTTOM",
            description="Redact a region of every image, in percent, such as 0,0,100,12. "
            "Append @800x600 to limit it to one image size. Repeatable. Stored in the study.",
        ),
    ] = None,
    clear_regions: Annotated[
        bool, typer.Option("--clear-blanks", description="Remove the stored redaction regions.")
    ] = False,
    key_path: Annotated[
        Path | None,
        typer.Option("--key", description="Write the pseudonym table to this CSV file."),
    ] = None,
    allow_burned_in_text: Annotated[
        bool,
        typer.Option(
            "--allow-burned-in-text",
            description="Export DICOM files that declare burnt-in text without redacting them.",
        ),
    ] = False,
    display_pixels: Annotated[
        bool,
        typer.Option(
            "--display-pixels",
            description="Write the displayed 8-bit images, not the source's depth and channels.",
        ),
    ] = False,
) -> None:
    """Write a study's approved and reference masks into train, val and test splits."""
    from freqseg.export import export_study, write_pseudonym_key
    from freqseg.study import (
        PrivacySettings,
        RedactionRegion,
        list_all_cases,
        push_snapshot,
    )

    enable_heap_reuse()
    if output_directory is None and key_path is None:
        raise FreqsegError("Missing option: --out DIR or --key FILE is required")
    if output_directory and key_path and output_directory.resolve() in key_path.resolve().parents:
        raise FreqsegError(f"{key_path}: the key must be outside the export {output_directory}")
    study = open_study_with_report(study_directory)
    stored_privacy = PrivacySettings.from_study(study)
    new_regions = [RedactionRegion.from_string(spec) for spec in region_specs or []]
    for region in new_regions:
        if region.shape and all(case.shape != region.shape for case in list_all_cases(study)):
            raise FreqsegError(f"{region}: no image has this size; the order is WIDTHxHEIGHT")
    regions = [*(() if clear_regions else stored_privacy.blanks), *new_regions]
    privacy = PrivacySettings(
        stored_privacy.pseudonyms if pseudonyms is None else pseudonyms,
        tuple(dict.fromkeys(regions)),
    )
    if key_path:
        write_pseudonym_key(study, key_path)
        typer.echo(f"Wrote the key to {key_path}. It identifies patients, so do not share it.")
    if output_directory:
        with show_progress("Exporting") as on_progress:
            result = export_study(
                study,
                output_directory,
                format_name,
                on_progress,
                privacy,
                allow_burned_in_text=allow_burned_in_text,
                display_pixels=display_pixels,
            )
        push_snapshot(study)
        print_lines([replace(result, problems=[]), *result.messages])
        exit_with_errors(result.problems)
