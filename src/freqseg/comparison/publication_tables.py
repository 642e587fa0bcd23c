"""The results table of a paper, as CSV, Markdown and LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from freqseg.comparison.costs import ModelCost
from freqseg.comparison.latex import escape_latex
from freqseg.filesystem import atomic_write
from freqseg.metrics import METRICS
from freqseg.tables import write_csv

_MISSING = "-"


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    best_rows: frozenset[int] = frozenset()
    """The indices of the cells that are set in bold."""


@dataclass(frozen=True)
class PublicationTable:
    caption: str
    columns: Sequence[Column]
    """The first holds the methods' names."""

    def format_rows(self) -> list[list[str]]:
        """Return the heading row and the body rows as plain text."""
        columns = ([column.heading, *column.cells] for column in self.columns)
        return list(map(list, zip(*columns, strict=True)))

    def format_markdown(self) -> str:
        heading, *rows = self._format_markup(_escape_markdown, "**{}**")
        alignments = ["---", *["---:"] * (len(heading) - 1)]
        lines = [f"| {' | '.join(row)} |" for row in (heading, alignments, *rows)]
        return "\n".join([*lines, "", _escape_markdown(self.caption), ""])

    def format_latex(self) -> str:
        """Requires the packages booktabs and graphicx."""
        markup = self._format_markup(escape_latex, r"\textbf{{{}}}")
        heading, *rows = (" & ".join(row) + r" \\" for row in markup)
        lines = [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{escape_latex(self.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}",
            *(r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def write_files(self, directory: Path, stem: str) -> None:
        """Write `<stem>.csv`, `<stem>.md` and `<stem>.tex`."""
        headings, *rows = self.format_rows()
        records = (
            {
                name: None if cell == _MISSING else cell
                for name, cell in zip(headings, row, strict=True)
            }
            for row in rows
        )
        write_csv(directory / f"{stem}.csv", records)
        for extension, text in (("md", self.format_markdown()), ("tex", self.format_latex())):
            with atomic_write(directory / f"{stem}.{extension}") as temporary_path:
                temporary_path.write_text(text, encoding="utf-8")

    def _format_markup(self, escape: Callable[[str], str], bold_format: str) -> list[list[str]]:
        rows = [list(map(escape, row)) for row in self.format_rows()]
        for column_index, column in enumerate(self.columns):
            for row_index in column.best_rows:
                row = rows[row_index + 1]
                row[column_index] = bold_format.format(row[column_index])
        return rows


def create_metric_column(
    metric: str, unit: str, means: Sequence[float], deviations: Sequence[float] = ()
) -> Column:
    """Return `means`, with "± deviation" if given. All that tie for best as printed are bold."""
    spec = METRICS[metric]
    decimals = 2 if spec.is_length else 4
    rounded_means = [round(mean, decimals) for mean in means]
    best_mean = max(rounded_means) if spec.higher_is_better else min(rounded_means)
    cells = [f"{mean:.{decimals}f}" for mean in means]
    for index, deviation in enumerate(deviations):
        cells[index] += f" ± {deviation:.{decimals}f}"
    best_rows = {
        index for index, mean in enumerate(rounded_means) if mean == best_mean and len(means) > 1
    }
    heading = f"{spec.format_heading(unit)} {'↑' if spec.higher_is_better else '↓'}"
    return Column(heading, cells, frozenset(best_rows))


def create_p_value_column(heading: str, p_values: Sequence[float | None]) -> Column:
    """`p_values` are those of the rows after the reference."""
    cells = [_MISSING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}" for p in p_values]
    return Column(heading, [_MISSING, *cells])


def create_cost_columns(costs: Sequence[ModelCost]) -> list[Column]:
    values_by_heading = {
        "Parameters (M)": ([cost.parameters and cost.parameters / 1e6 for cost in costs], 2),
        "GFLOPs": ([cost.gflops for cost in costs], 2),
        "Frames/s": ([cost.frames_per_second for cost in costs], 1),
    }
    return [
        Column(
            heading, [_MISSING if value is None else f"{value:.{decimals}f}" for value in values]
        )
        for heading, (values, decimals) in values_by_heading.items()
        if any(value is not None for value in values)
    ]


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", " ".join(text.split()))
