"""Rendering panels with matplotlib."""

import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import IO, TYPE_CHECKING, Any

from freqseg.errors import wrap_errors
from freqseg.filesystem import atomic_write
from freqseg.plotting.panels import (
    LINE_MARKERS,
    FigurePanel,
    HeatmapPanel,
    ImagePanel,
    LineChartPanel,
    get_line_colour,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIGURE_STYLE: dict[Any, Any] = {
    "font.size": 7,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "image.composite_image": False,
}
"""Journals require editable text and reject Type 3 fonts."""
FIGURE_EXTENSIONS = (".pdf", ".svg", ".png")
FIGURE_DPI = 300


def create_figure(width: float = 6, height: float = 3.5) -> Figure:
    """Return an empty figure, sized in inches. It needs no GUI backend, so any thread may draw."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def escape_mathtext(text: str) -> str:
    """Escape the dollar signs in `text`, which matplotlib would parse as a formula."""
    return text.replace("$", r"\$")


def render_figure(figure: Figure, target: Path | IO[bytes], **options: Any) -> None:
    """Call `figure.savefig`. Characters that the font lacks are drawn as boxes."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(target, **options)


def save_figure(figure: Figure, path: Path, dpi: int) -> None:
    """Write `figure` atomically, in the format that the extension of `path` names."""
    with wrap_errors(path, "could not be written"), atomic_write(path) as temporary_path:
        render_figure(figure, temporary_path, dpi=dpi)


def save_figure_formats(
    figure: Figure, path: Path, extensions: Sequence[str] = FIGURE_EXTENSIONS
) -> list[Path]:
    """Write `figure` to `path` with each of `extensions`, and return the paths in that order."""
    stem = path.stem if path.suffix.lower() in FIGURE_EXTENSIONS else path.name
    paths = [path.with_name(stem + extension) for extension in extensions]
    for output_path in paths:
        save_figure(figure, output_path, dpi=FIGURE_DPI)
    return paths


def write_figure(path: Path, panels: Sequence[FigurePanel]) -> None:
    """Write lettered `panels`, up to three per row, as PDF, SVG and PNG."""
    from matplotlib import rc_context

    column_count = 2 if len(panels) == 4 else min(3, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    is_grid = len(panels) > 1
    with rc_context(FIGURE_STYLE):
        figure = create_figure(*((2.4 * column_count, 2.25 * row_count) if is_grid else (3.5, 2.6)))
        for index, panel in enumerate(panels):
            axes = figure.add_subplot(row_count, column_count, index + 1)
            letter = f"({ascii_lowercase[index]}) " if is_grid else ""
            title = textwrap.fill(letter + panel.title, 34, max_lines=4)
            axes.set_title(escape_mathtext(title), loc="left", fontsize=7)
            if isinstance(panel, ImagePanel):
                axes.imshow(panel.pixels, extent=(0, panel.shape[1], panel.shape[0], 0))
                axes.set_axis_off()
                continue
            axes.set(xlabel=panel.axis_labels[0], ylabel=panel.axis_labels[1])
            if isinstance(panel, HeatmapPanel):
                _draw_heatmap(axes, panel)
            else:
                _draw_line_chart(axes, panel)
                axes.set_box_aspect(1 if is_grid else None)
        save_figure_formats(figure, path)


def _draw_heatmap(axes: Axes, panel: HeatmapPanel) -> None:
    left, top, width, height = panel.extent
    image = axes.imshow(
        panel.values,
        cmap=panel.colormap,
        vmin=panel.limits[0],
        vmax=panel.limits[1],
        extent=(left, left + width, top + height, top),
        aspect="equal" if panel.has_equal_aspect else "auto",
    )
    axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.05, 1)), label=panel.colorbar_label)


def _draw_line_chart(axes: Axes, panel: LineChartPanel) -> None:
    handles = []
    for index, line in enumerate(panel.lines):
        colour, marker = get_line_colour(index), LINE_MARKERS[index % len(LINE_MARKERS)]
        handles += axes.plot(line.x, line.y, color=colour, marker=marker, markersize=3, linewidth=1)
        if line.interval is not None:
            axes.fill_between(line.x, *line.interval, color=colour, alpha=0.2, linewidth=0)
        if line.reference_level is not None:
            axes.axhline(line.reference_level, color=colour, linestyle=":", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    if panel.limits:
        axes.set_ylim(panel.limits[0] - 0.03, panel.limits[1] + 0.03)
    else:
        axes.set_yscale("log")
    axes.spines[["top", "right"]].set_visible(False)
    names = [escape_mathtext(line.name) for line in panel.lines]
    axes.legend(handles, names, frameon=False, fontsize=6)
