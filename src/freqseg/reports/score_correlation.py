"""Correlation between masks' area fractions and a user's scores, such as Mayo scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from freqseg.errors import FreqsegError
from freqseg.metrics import Correlation, compute_spearman_correlation
from freqseg.plotting import create_figure, escape_mathtext, save_figure
from freqseg.reports.case_measurements import CaseMeasurements
from freqseg.tables import FileTable

PLOT_EXTENSIONS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class ScoreCorrelationResult:
    column: str
    scores: list[float]
    area_fractions: list[float]
    correlation: Correlation
    excluded_count: int
    """The number of cases without a score or a mask."""

    def __str__(self) -> str:
        summary = f'Area fraction against "{self.column}": {self.correlation}.'
        if self.excluded_count:
            summary += f" {self.excluded_count} without a score or a mask are excluded."
        return summary


def correlate_scores(
    cases: Sequence[CaseMeasurements], table: FileTable[float]
) -> ScoreCorrelationResult:
    """Compute Spearman's rho per file. Frames are averaged, and an empty mask has fraction 0."""
    fractions_by_path = defaultdict(list)
    for case in cases:
        if case.objects is not None and not case.error and table.find_value(case.path) is not None:
            fractions_by_path[case.path].append(case.area_fraction)
    if not fractions_by_path:
        raise FreqsegError(f"{table.path}: names none of the measured images")
    scores = [table.find_value(path) or 0.0 for path in fractions_by_path]
    area_fractions = [fmean(fractions) for fractions in fractions_by_path.values()]
    return ScoreCorrelationResult(
        table.column_header,
        scores,
        area_fractions,
        compute_spearman_correlation(scores, area_fractions),
        excluded_count=len(cases) - sum(map(len, fractions_by_path.values())),
    )


def write_correlation_plot(result: ScoreCorrelationResult, path: Path) -> None:
    figure = create_figure(6, 4)
    axes = figure.add_subplot()
    percentages = [100 * fraction for fraction in result.area_fractions]
    axes.scatter(result.scores, percentages, alpha=0.5, color="#0072b2")
    axes.locator_params(axis="x", integer=all(score.is_integer() for score in result.scores))
    axes.set(xlabel=escape_mathtext(result.column), ylabel="Area fraction (%)")
    axes.set_title(str(result.correlation), fontsize=9)
    save_figure(figure, path, dpi=150)
