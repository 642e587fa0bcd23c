"""Write CSV files that spreadsheets open correctly and safely."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import wrap_errors
from freqseg.filesystem import atomic_write


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Write `rows` atomically, under `columns` and then any other keys that they have.

    None and NaN become empty cells. Text that would be a formula gets a leading apostrophe.
    """
    rows = list(rows)
    headers = list(dict.fromkeys([*columns, *(key for row in rows for key in row)]))
    with (
        wrap_errors(path, "could not be written"),
        atomic_write(path) as temporary_path,
        # Excel reads UTF-8 only after a byte order mark.
        temporary_path.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_format_cell, headers))
        writer.writerows([_format_cell(row.get(header)) for header in headers] for row in rows)


def _format_cell(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | np.integer):
        return value
    text = str(value)
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
