"""Tables of pixel spacings."""

import re
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import Spacing
from freqseg.tables.csv_parsing import CsvTable, normalize_header
from freqseg.tables.file_tables import FileTable, create_file_table, discover_tables

# For normalized headers.
_SIZE = r"(pixel ?(size|spacing)|spacing|(mm|um|microns?) (per )?(pixel|px)|mpp)"
_UNIT = r"( in)?( ?(mm|um|microns?|cm))?( (per )?(px|pixel))?"
_AXES = {"row": r"(rows?|y|height|vertical)", "column": r"(columns?|cols?|x|width|horizontal)"}


def read_spacing_table(path: str | Path) -> FileTable[Spacing]:
    """Read each file's (row, column) spacing in millimetres."""
    return _read_spacings(CsvTable(Path(path)), require_headers=False)


def spacings_beside(images: str | Path) -> FileTable[Spacing] | None:
    """Return the spacings from the tables in, below or directly above the directory `images`.

    Where tables differ, the one that covers the most files takes precedence.
    """
    matches = list(discover_tables(Path(images), lambda table: [_read_spacings(table)]))
    if not matches:
        return None
    matches.sort(key=lambda match: -len(match[1]))
    largest_table, largest_values = matches[0]
    values = {key: value for _, values in reversed(matches) for key, value in values.items()}
    if len(values) == len(largest_values):
        return largest_table
    return FileTable(largest_table.path, largest_table.column_header, values)


def _read_spacings(table: CsvTable, require_headers: bool = True) -> FileTable[Spacing]:
    row_index, column_index = (
        table.find_column(
            f"{_SIZE} {axis}{_UNIT}|{axis} {_SIZE}{_UNIT}|{_SIZE}{_UNIT} {axis}",
            f"pixel {axis}{_UNIT}|{axis_name} mm",
        )
        for axis_name, axis in _AXES.items()
    )
    if row_index is None or column_index is None:
        row_index = column_index = table.find_column(_SIZE + _UNIT)
    is_headerless = not require_headers and not table.headers
    if row_index is None and is_headerless and len(table.list_value_columns()) == 1:
        row_index = column_index = table.list_value_columns()[0]
    if row_index is None or column_index is None:
        raise table.create_missing_column_error(
            'a column "pixel size (mm)", or "spacing y" and "spacing x"'
        )

    def parse_spacing(line_number: int, cells: list[str]) -> Spacing:
        row_mm = _parse_millimetres(table, line_number, cells[0], row_index)
        return row_mm, _parse_millimetres(table, line_number, cells[1], column_index)

    return create_file_table(table, [row_index, column_index], parse_spacing)


def _parse_millimetres(table: CsvTable, line_number: int, cell: str, column_index: int) -> float:
    """Parse a length whose unit is in the cell, in the header, or else millimetres."""
    unit_match = re.search(r"\s*(mm|[uµμ]m|cm)$", cell)
    unit = normalize_header(unit_match[1] if unit_match else table.get_header(column_index))
    number_text = cell[: unit_match.start()] if unit_match else cell
    size = table.parse_number(line_number, number_text, column_index, is_below_1000=True)
    if size <= 0:
        raise FreqsegError(f"{table.path}: line {line_number} gives {cell} as a pixel size")
    if re.search(r"\b(um|microns?|mpp)\b", unit):
        return size / 1000
    return size * 10 if re.search(r"\bcm\b", unit) else size
