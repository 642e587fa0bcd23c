"""A regular grid of images and maps, laid out in millimetres for a journal."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import Colour
from freqseg.plotting.figures import (
    FIGURE_EXTENSIONS,
    FIGURE_STYLE,
    create_figure,
    escape_mathtext,
    save_figure_formats,
)
from freqseg.plotting.grid_cells import SMALL_FONT_SIZE, GridCell, draw_cell
from freqseg.plotting.panels import HeatmapPanel, format_css_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MM_PER_INCH = 25.4
_GAP_MM, _ROW_LABEL_MM, _LINE_MM, _SMALL_LINE_MM = 1.0, 4.0, 2.9, 2.5
_COLORBAR_MM, _LEGEND_ROW_MM = 5.5, 3.6
_MIN_CELL_MM = 14
_CHARACTER_MM, _SMALL_CHARACTER_MM = 1.4, 1.2


@dataclass(frozen=True, eq=False)
class GridColumn:
    title: str
    subtitle: str
    cells: Sequence[GridCell]
    """One per row. Their heatmaps share a colour bar."""

    @property
    def heatmaps(self) -> list[HeatmapPanel]:
        return [cell.heatmap for cell in self.cells if cell.heatmap]


def check_grid_width(column_count: int, width_mm: float) -> float:
    """Return the width of a cell in millimetres. Raise if it would be illegible."""
    cell_mm = (width_mm - _ROW_LABEL_MM) / column_count - _GAP_MM
    if not _MIN_CELL_MM <= cell_mm < math.inf:
        raise FreqsegError(
            f"{column_count} columns do not fit a width of {width_mm:g} mm; each needs "
            f"{_MIN_CELL_MM + _GAP_MM:g} mm"
        )
    return cell_mm


def write_grid_figure(
    path: Path,
    columns: Sequence[GridColumn],
    outline_colours: Mapping[str, Colour],
    fill_colours: Mapping[str, Colour],
    width_mm: float,
    extensions: Sequence[str] = FIGURE_EXTENSIONS,
) -> list[Path]:
    """Write `columns` with lettered rows, and a legend of the named colours."""
    from matplotlib import rc_context

    cell_mm = check_grid_width(len(columns), width_mm)
    titles = [_wrap_text(column.title, cell_mm / _CHARACTER_MM) for column in columns]
    small_width = cell_mm / _SMALL_CHARACTER_MM
    subtitles = [_wrap_text(column.subtitle, small_width) for column in columns]
    bar_labels = [
        _wrap_text(column.heatmaps[0].colorbar_label if column.heatmaps else "", small_width)
        for column in columns
    ]
    rows = zip(*(column.cells for column in columns), strict=True)
    heights_mm = [cell_mm * _get_row_aspect(row) for row in rows]
    title_mm = 1 + _LINE_MM * _count_lines(titles)
    top_mm = title_mm + _SMALL_LINE_MM * _count_lines(subtitles) + 0.5
    *tops_mm, bottom_mm = accumulate((height + _GAP_MM for height in heights_mm), initial=top_mm)
    legend_names = [*outline_colours, *fill_colours]
    entry_mm = 7 + _CHARACTER_MM * max(map(len, legend_names), default=0)
    legend_row_count = math.ceil(len(legend_names) / max(1, int(width_mm / entry_mm)))
    total_mm = bottom_mm + _LEGEND_ROW_MM * legend_row_count + 0.5
    if any(bar_labels):
        total_mm += _COLORBAR_MM + _SMALL_LINE_MM * _count_lines(bar_labels)
    with rc_context(FIGURE_STYLE):
        figure = create_figure(width_mm / _MM_PER_INCH, total_mm / _MM_PER_INCH)
        figure.set_layout_engine("none")

        def add_axes(left: float, top: float, width: float, height: float) -> Axes:
            bottom = total_mm - top - height
            return figure.add_axes(
                (left / width_mm, bottom / total_mm, width / width_mm, height / total_mm)
            )

        def add_text(centre: float, top: float, text: str, **options: Any) -> None:
            figure.text(centre / width_mm, 1 - top / total_mm, text, ha="center", **options)

        for index, column in enumerate(columns):
            left_mm = _ROW_LABEL_MM + index * (cell_mm + _GAP_MM)
            centre_mm = left_mm + cell_mm / 2
            title_bottom_mm = top_mm - 0.6 - _SMALL_LINE_MM * _count_lines([subtitles[index]])
            add_text(centre_mm, title_bottom_mm, titles[index], va="bottom")
            add_text(
                centre_mm,
                top_mm - 0.6,
                subtitles[index],
                va="bottom",
                size=SMALL_FONT_SIZE,
                c="0.3",
            )
            all_limits = [limit for panel in column.heatmaps for limit in panel.limits] or [0, 1]
            limits = min(all_limits), max(all_limits)
            for cell, row_top_mm, height_mm in zip(column.cells, tops_mm, heights_mm, strict=True):
                draw_cell(add_axes(left_mm, row_top_mm, cell_mm, height_mm), cell, limits)
            if column.heatmaps:
                axes = add_axes(left_mm + 0.05 * cell_mm, bottom_mm, 0.9 * cell_mm, 1.4)
                _draw_colorbar(axes, column.heatmaps[0].colormap, limits, bar_labels[index])
        for letter, row_top_mm, height_mm in zip(
            ascii_lowercase, tops_mm, heights_mm, strict=False
        ):
            add_text(
                _ROW_LABEL_MM / 2, row_top_mm + height_mm / 2, letter, va="center", weight="bold"
            )
        if legend_names:
            figure.legend(
                _create_legend_handles(outline_colours, fill_colours),
                list(map(escape_mathtext, legend_names)),
                loc="lower center",
                ncols=math.ceil(len(legend_names) / legend_row_count),
                frameon=False,
                borderaxespad=0,
                labelspacing=0.3,
                handlelength=1,
                handletextpad=0.5,
                columnspacing=1.2,
            )
        return save_figure_formats(figure, path, extensions)


def _wrap_text(text: str, character_count: float) -> str:
    text = text.replace("stage ", "stage\N{NO-BREAK SPACE}")
    return escape_mathtext(textwrap.fill(text, int(character_count), max_lines=5, placeholder="…"))


def _count_lines(texts: Sequence[str]) -> int:
    return max(len(text.splitlines()) for text in texts)


def _get_row_aspect(row: Sequence[GridCell]) -> float:
    """Return the aspect of the row's images, within limits."""
    return float(np.clip(next((cell.aspect for cell in row if cell.aspect), 1), 0.5, 1.25))


def _create_legend_handles(
    outline_colours: Mapping[str, Colour], fill_colours: Mapping[str, Colour]
) -> list[Any]:
    from matplotlib.patches import Patch

    return [
        Patch(color=format_css_colour(colour), fill=is_filled, linewidth=1)
        for colours, is_filled in ((outline_colours, False), (fill_colours, True))
        for colour in colours.values()
    ]


def _draw_colorbar(axes: Axes, colormap: str, limits: tuple[float, float], label: str) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    decimal_count = max(0, 2 - math.ceil(math.log10(limits[1] - limits[0] or 1)))
    mappable = ScalarMappable(Normalize(*limits), colormap)
    colorbar = axes.figure.colorbar(mappable, axes, orientation="horizontal")
    colorbar.set_ticks(limits, labels=[f"{limit:z.{decimal_count}f}" for limit in limits])
    axes.spines["outline"].set_linewidth(0.4)
    axes.tick_params(length=0, pad=1.5, labelsize=SMALL_FONT_SIZE)
    # Within the bar's width, so that the labels of adjacent bars cannot overlap.
    for tick_label, alignment in zip(axes.get_xticklabels(), ("left", "right"), strict=True):
        tick_label.set(horizontalalignment=alignment)
    colorbar.set_label(label, labelpad=0.5, fontsize=SMALL_FONT_SIZE)
