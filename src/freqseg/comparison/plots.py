"""The plots of a comparison, as data URLs for its HTML report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from freqseg.comparison.results import ComparisonResult, TableRow
from freqseg.metrics import METRICS
from freqseg.plotting import (
    LINE_MARKERS,
    create_figure,
    encode_figure_url,
    escape_mathtext,
    get_line_colour,
)


def render_distribution_plot(comparison: ComparisonResult) -> str:
    """Plot every image's score with each model's mean and interval."""
    figure = create_figure(8, 0.9 + 0.55 * len(comparison.models))
    axes = figure.subplots()
    jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(comparison.cases))
    for position, model in enumerate(comparison.models):
        values = comparison.get_scores(model, comparison.metric)
        axes.scatter(
            values,
            position + jitter,
            s=12,
            alpha=0.6,
            linewidths=0,
            color=get_line_colour(position),
        )
        _draw_mean(axes, comparison.mean(model, comparison.metric), position, color="black")
    _format_axes(axes, comparison, comparison.models)
    return encode_figure_url(figure)


def render_robustness_plot(comparison: ComparisonResult, conditions: Sequence[str]) -> str:
    """Plot each model's mean and interval under each of `conditions`."""
    model_count = len(comparison.models)
    figure = create_figure(8, 1.2 + len(conditions) * (0.15 + 0.1 * model_count))
    axes = figure.subplots()
    handles = []
    for index, model in enumerate(comparison.models):
        style: dict[str, Any] = {
            "color": get_line_colour(index),
            "marker": LINE_MARKERS[index % len(LINE_MARKERS)],
        }
        handles.append(Line2D([], [], linestyle="", label=escape_mathtext(model), **style))
        for position, condition in enumerate(conditions):
            offset = (index - (model_count - 1) / 2) * 0.6 / model_count
            row = comparison.mean(model, comparison.metric, condition)
            _draw_mean(axes, row, position + offset, **style)
    for position in range(0, len(conditions), 2):
        axes.axhspan(position - 0.5, position + 0.5, color="0.95", zorder=0)
    figure.legend(
        handles=handles, loc="outside upper center", ncols=min(model_count, 3), frameon=False
    )
    _format_axes(axes, comparison, conditions)
    return encode_figure_url(figure)


def _draw_mean(
    axes: Axes, row: TableRow | None, position: float, color: str, marker: str = "o"
) -> None:
    if row is not None:
        axes.plot(row["mean"], position, marker=marker, markersize=5, linestyle="", color=color)
        if row["low"] is not None:
            axes.plot([row["low"], row["high"]], [position, position], color=color)


def _format_axes(axes: Axes, comparison: ComparisonResult, row_names: Sequence[str]) -> None:
    # A long model path would leave no width for the axes.
    labels = [
        escape_mathtext(name if len(name) <= 32 else f"...{name[-29:]}") for name in row_names
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(METRICS[comparison.metric].format_heading(comparison.unit))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", color="0.88")
    axes.set_axisbelow(True)
