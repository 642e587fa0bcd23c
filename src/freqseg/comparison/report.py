"""Write the CSV tables and the HTML report of a comparison."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freqseg.comparison.ordinal_figure import create_grading_figure, write_grading_figure
from freqseg.comparison.plots import render_distribution_plot, render_robustness_plot
from freqseg.comparison.publication_tables import (
    Column,
    PublicationTable,
    create_cost_columns,
    create_metric_column,
    create_p_value_column,
)
from freqseg.comparison.results import ALL_CLASSES, ComparedCase, ComparisonResult, TableRow
from freqseg.metrics import METRICS
from freqseg.plotting import (
    FALSE_NEGATIVE_COLOUR,
    FALSE_POSITIVE_COLOUR,
    TRUE_POSITIVE_COLOUR,
    encode_figure_url,
    write_html_page,
)
from freqseg.tables import write_csv

COMPARISON_REPORT_FILE = "comparison.html"
_TABLE_METRICS = ("dice", "iou", "precision", "recall", "hd95", "mae", "s_measure", "e_measure")


@dataclass(frozen=True)
class ExampleCase:
    """A case whose overlays the report shows."""

    case: ComparedCase
    reason: str
    ground_truth_url: str
    """The data URL of the image with the ground-truth outline."""
    overlay_urls: list[str]
    """The data URL of each model's error overlay."""


def select_example_cases(comparison: ComparisonResult) -> dict[int, str]:
    """Return the selection reason by case index, best case first."""
    values = np.array(
        [comparison.get_scores(model, comparison.metric) for model in comparison.models]
    )
    sign = 1 if METRICS[comparison.metric].higher_is_better else -1
    ranking = np.argsort(sign * values.mean(axis=0), kind="stable").tolist()
    selections = [
        (ranking[0], "worst"),
        (ranking[-1], "best"),
        (ranking[len(ranking) // 2], "median"),
    ]
    selections.append((ranking[len(ranking) // 4], "lower quartile"))
    score_ranges = np.ptp(values, axis=0)
    selections += [
        (int(index), "models differ most")
        for index in np.argsort(-score_ranges)[:2]
        if score_ranges[index]
    ]
    reason_by_index = dict(reversed(selections))
    return {
        index: reason_by_index[index] for index in reversed(ranking) if index in reason_by_index
    }


def write_comparison_tables(comparison: ComparisonResult, directory: Path) -> None:
    write_csv(directory / "comparison.csv", comparison.summary)
    write_csv(directory / "comparison-cases.csv", comparison.iter_case_rows())
    write_csv(
        directory / "comparison-tests.csv", comparison.tests, ["metric", "model", "reference"]
    )
    create_comparison_table(comparison).write_files(directory, "comparison-table")
    if comparison.gradings:
        write_csv(directory / "comparison-grading.csv", _iter_grading_rows(comparison))
        write_grading_figure(directory / "comparison-grading", comparison.gradings)


def create_comparison_table(comparison: ComparisonResult) -> PublicationTable:
    """Return one row per method, with the usual metrics, the tested one, and the costs."""
    models, unit = comparison.models, comparison.unit
    columns = [Column("Method", models)]
    for metric in dict.fromkeys([comparison.metric, *_TABLE_METRICS]):
        means = [float(comparison.get_scores(model, metric).mean()) for model in models]
        columns.append(create_metric_column(metric, unit, means))
    caption = f"Means over {len(comparison.cases)} images in {comparison.group_count} groups."
    if p_values := comparison.list_p_values():
        columns.append(create_p_value_column("p", p_values))
        caption += (
            f" p: Wilcoxon test of {METRICS[comparison.metric].title} against the first row, over "
            "groups, with Holm's correction."
        )
    columns += create_cost_columns(list(comparison.costs.values()))
    return PublicationTable(caption, columns)


def _iter_grading_rows(comparison: ComparisonResult) -> Iterator[TableRow]:
    for model, grading in comparison.gradings.items():
        columns = [f"predicted_{grade:g}" for grade in grading.grades]
        for index, counts in enumerate(grading.confusion_matrix.tolist()):
            yield {
                "model": model,
                "score": grading.grades[index],
                **dict(zip(columns, counts, strict=True)),
                "auc": grading.compute_auc(index),
                "accuracy": grading.accuracy,
                "rho": grading.correlation and grading.correlation.rho,
            }


def write_comparison_report(
    comparison: ComparisonResult, example_cases: list[ExampleCase], directory: Path
) -> None:
    conditions = comparison.conditions
    grading_figure = create_grading_figure(comparison.gradings) if comparison.gradings else None
    write_html_page(
        directory / COMPARISON_REPORT_FILE,
        "freqseg.comparison",
        "comparison.html",
        title=f"Models compared on {comparison.dataset_name}",
        comparison=comparison,
        metrics=METRICS,
        classes=sorted({row["class"] for row in comparison.summary} - {ALL_CLASSES}),
        conditions=conditions,
        tests=[row for row in comparison.tests if row["metric"] == comparison.metric],
        distribution_plot=render_distribution_plot(comparison),
        robustness_plot=render_robustness_plot(comparison, conditions)
        if len(conditions) > 1
        else None,
        cost_columns=create_cost_columns(list(comparison.costs.values())),
        grading_plot=grading_figure and encode_figure_url(grading_figure),
        example_cases=example_cases,
        legend_colours={
            "true positive": TRUE_POSITIVE_COLOUR,
            "false positive": FALSE_POSITIVE_COLOUR,
            "false negative": FALSE_NEGATIVE_COLOUR,
        },
    )
