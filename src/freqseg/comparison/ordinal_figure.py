"""The figure of ordinal grading: one row of three panels per method."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from freqseg.comparison.ordinal_scores import GradingResult
from freqseg.plotting import (
    FIGURE_STYLE,
    create_figure,
    escape_mathtext,
    get_line_colour,
    save_figure_formats,
)

_PAGE_WIDTH_INCHES = 7.2
_FONT_SIZE = 7


def create_grading_figure(results: Mapping[str, GradingResult]) -> Figure:
    figure = create_figure(_PAGE_WIDTH_INCHES, 2.55 * len(results))
    rows = figure.subfigures(len(results), squeeze=False)[:, 0]
    for row, (name, result) in zip(rows, results.items(), strict=True):
        row.suptitle(escape_mathtext(name), fontsize=_FONT_SIZE + 1, fontweight="bold")
        grade_names = [f"{grade:g}" for grade in result.grades]
        panels = zip(row.subplots(1, 3), (_draw_areas, _draw_confusion, _draw_roc), strict=True)
        for axes, draw_panel in panels:
            draw_panel(axes, result, grade_names)
            axes.set_box_aspect(1)
            axes.tick_params(labelsize=_FONT_SIZE)
            for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
                text.set_fontsize(_FONT_SIZE)
    return figure


def write_grading_figure(path: Path, results: Mapping[str, GradingResult]) -> None:
    """Write the figure as PDF, SVG and PNG."""
    with rc_context(FIGURE_STYLE):
        save_figure_formats(create_grading_figure(results), path)


def _draw_areas(axes: Axes, result: GradingResult, grade_names: list[str]) -> None:
    percentages = 100 * result.area_fractions
    samples = [percentages[result.true_indices == index] for index in range(len(grade_names))]
    axes.boxplot(samples, tick_labels=grade_names, showfliers=False, medianprops={"color": "black"})
    jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(percentages))
    axes.scatter(result.true_indices + 1 + jitter, percentages, s=7, alpha=0.5, linewidths=0)
    title = f"Spearman's rho {result.correlation.rho:.3f}" if result.correlation else ""
    axes.set(xlabel="Score", ylabel="Predicted area (% of field of view)", title=title)


def _draw_confusion(axes: Axes, result: GradingResult, grade_names: list[str]) -> None:
    matrix = result.confusion_matrix
    axes.imshow(matrix, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(matrix):
        colour = "white" if count > matrix.max() / 2 else "black"
        axes.text(column, row, str(count), ha="center", va="center", c=colour, size=_FONT_SIZE)
    axes.set_xticks(range(len(grade_names)), grade_names)
    axes.set_yticks(range(len(grade_names)), grade_names)
    axes.set(xlabel="Predicted score", ylabel="True score", title=f"Accuracy {result.accuracy:.3f}")


def _draw_roc(axes: Axes, result: GradingResult, grade_names: list[str]) -> None:
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":", linewidth=1)
    for index, name in enumerate(grade_names):
        label = f"{name}: AUC {result.compute_auc(index):.3f}"
        curve = result.compute_roc_curve(index)
        axes.plot(*curve, label=label, color=get_line_colour(index), linewidth=1.2)
    axes.legend(loc="lower right", fontsize=_FONT_SIZE - 1, handlelength=1)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", title="One-vs-rest ROC")
