"""freqseg segment"""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from freqseg.cli.options import DeviceOption, ModelOption, OutputDirectoryOption
from freqseg.cli.output import print_error, show_progress
from freqseg.errors import wrap_errors
from freqseg.progress import Progress

if TYPE_CHECKING:
    from freqseg.inference import Runner


def run_segment(
    inputs: Annotated[
        list[Path],
        typer.Argument(description="Images, videos, volumes, slides or directories of them."),
    ],
    model: ModelOption,
    output_directory: OutputDirectoryOption,
    maps: Annotated[
        bool, typer.Option("--maps", description="Also save the network's maps.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(description="The foreground probability threshold. Default: 0.5."),
    ] = None,
    microns_per_pixel: Annotated[
        float | None, typer.Option(description="Overrides the pixel size stored in the slides.")
    ] = None,
    channels: Annotated[
        str | None,
        typer.Option(
            description="The channels to segment, from 1: one as grey, or several as RGB."
        ),
    ] = None,
    window: Annotated[
        str | None,
        typer.Option(metavar="BLACK,WHITE", description="The source values of black and white."),
    ] = None,
    device: DeviceOption = "auto",
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", description="Run on this dask.distributed cluster."),
    ] = None,
) -> None:
    """Segment files into a directory of masks. Repeat the command to resume."""
    from freqseg.inference import (
        DEFAULT_THRESHOLD,
        check_threshold,
        find_batch_inputs,
        segment_files,
    )

    threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    check_threshold(threshold)
    view_options = _parse_view_options(channels, window)
    missing_paths = [path for path in inputs if not path.exists()]
    for path in missing_paths:
        print_error(f"{path}: no such file or directory")
    if len(missing_paths) == len(inputs):
        raise typer.Exit(1)
    inputs = [path for path in inputs if path not in missing_paths]
    find_batch_inputs(inputs, output_directory)  # Raises before the slow model load.

    with (
        _create_runner(model, device, scheduler) as runner,
        show_progress("Segmenting") as on_progress,
    ):

        def report_progress(done: float, total: int) -> None:
            on_progress(Progress(done, total, f"Segmented {int(done)} of {total}"))

        result = segment_files(
            runner,
            inputs,
            output_directory,
            maps=maps,
            threshold=threshold,
            microns_per_pixel=microns_per_pixel,
            progress=report_progress,
            notify=print_error,
            **view_options,
        )
    counts = {
        "segmented": len(result.written),
        "already done": len(result.reused),
        "skipped": len(result.skipped),
        "failed": len(result.failed) + len(missing_paths),
    }
    summary = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    if result.out_of_distribution:
        summary += f" ({len(result.out_of_distribution)} out of distribution)"
    if result.written or result.reused:
        summary += f". The masks are in {output_directory}"
    typer.echo(summary)
    if counts["failed"]:
        raise typer.Exit(1)


def _parse_view_options(channels: str | None, window: str | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if channels is not None:
        with wrap_errors(f"--channels {channels}", "not comma-separated channel numbers"):
            options["channels"] = [int(number) - 1 for number in channels.split(",")]
            if min(options["channels"]) < 0:
                raise ValueError("the first channel is 1")
    if window is not None:
        with wrap_errors(f"--window {window}", "not BLACK,WHITE"):
            options["window"] = tuple(map(float, window.split(",")))
    return options


def _create_runner(
    model: str, device: str, scheduler: str | None
) -> AbstractContextManager[Runner]:
    if scheduler is not None:
        from freqseg.inference import on_cluster

        return on_cluster(scheduler, model, device)

    from freqseg.inference import LocalRunner, get_unused_gpu_warning, load_model

    if device.lower() != "cpu" and (warning := get_unused_gpu_warning()):
        print_error(warning)
    return nullcontext(LocalRunner(load_model(model, device)))
