"""The results of knock-outs as tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from freqseg.evaluation import CaseSensitivity, SensitivityPoint
from freqseg.tables import write_csv


def build_knockout_rows(points: Sequence[SensitivityPoint[str]]) -> list[dict[str, Any]]:
    return [{"off": point.step, **point.get_score_columns()} for point in points]


def format_knockout_table(points: Sequence[SensitivityPoint[str]]) -> list[list[str]]:
    """Return a header, a row for the intact network, and one row per knock-out."""
    rows = [["Off", "Dice with intact mask"], ["nothing", "1.0000"]]
    if points and (truth := points[0].truth):
        rows[0] += ["Dice with ground truth", "Change (95% interval)"]
        rows[1] += [f"{truth.baseline_dice:.4f}", ""]
    for point in points:
        rows.append([point.step, f"{point.dice:.4f}"])
        if point.truth:
            rows[-1] += [f"{point.truth.dice:.4f}", point.truth.format_change()]
    return rows


def write_knockout_tables(
    directory: Path, points: Sequence[SensitivityPoint[str]], cases: Sequence[CaseSensitivity[str]]
) -> None:
    """Write the means to knock-out.csv, and each case's values to knock-out-cases.csv."""
    write_csv(directory / "knock-out.csv", build_knockout_rows(points), ["off"])
    case_rows = (
        {"model": case.model, "case": case.case, "group": case.group, "off": step, "dice": dice}
        | case.get_truth_columns(step)
        for case in cases
        for step, dice in case.dice.items()
    )
    write_csv(directory / "knock-out-cases.csv", case_rows)
