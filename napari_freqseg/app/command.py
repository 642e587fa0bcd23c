"""The installed `freqseg` command: the library's commands, and those for the GUI."""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.application import app, main as main
from freqseg.errors import FreqsegError


@app.command("open")
def run_open_command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(description="Images, directories, videos, slides or a study."),
    ] = None,
) -> None:
    """Open napari with the docks. With no path, it shows the samples."""
    for path in paths or ():
        if not path.exists():
            raise FreqsegError(f"{path}: no such file or directory")

    from napari_freqseg.app.launcher import launch_application

    launch_application(paths or [])


@app.command("shortcut")
def run_shortcut_command() -> None:
    """Put a shortcut on the desktop, to start the application without a terminal."""
    from napari_freqseg.app.shortcut import create_shortcuts

    for path in create_shortcuts():
        typer.echo(f"Wrote {path}")


@app.callback(invoke_without_command=True)
def _run_default_command(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        from napari_freqseg.app.launcher import launch_application

        launch_application([], prefer_start_page=True)
