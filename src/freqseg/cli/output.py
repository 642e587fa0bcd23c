"""Terminal output: tables on stdout, and errors and progress on stderr."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from freqseg.progress import ProgressCallback

if TYPE_CHECKING:
    from freqseg.study import Study


def print_error(message: str) -> None:
    typer.echo(f"freqseg: {message}", err=True)


def print_lines(lines: Iterable[object]) -> None:
    for line in lines:
        typer.echo(line)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` with the first column left-aligned, never truncated to the terminal width."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        typer.echo("  ".join([name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)]))


def exit_with_errors(errors: Sequence[str]) -> NoReturn:
    """Print the per-file `errors` of a batch, and exit with 1 if there are any, else with 0."""
    for error in errors:
        print_error(error)
    raise typer.Exit(1 if errors else 0)


@contextmanager
def show_progress(title: str) -> Generator[ProgressCallback]:
    """Yield a callback that updates a progress bar, which is shown only on a terminal.

    The bar's text is the progress's stage, or `title` if that is empty.
    """
    from rich import progress as rich_progress
    from rich.console import Console

    console = Console(stderr=True)
    with rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda progress: bar.update(
            task, completed=progress.fraction, total=1, description=progress.stage or title
        )


def open_study_with_report(directory: Path, create: bool = False) -> Study:
    """Open a study, and print the conflicts of merging its replicas' work to stderr."""
    from freqseg.study import open_study

    study = open_study(directory, create)
    if study.merge_report:
        print_error(study.merge_report)
    return study
