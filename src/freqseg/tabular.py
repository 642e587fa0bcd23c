"""Read the rows of a delimited text file or an Excel workbook."""

import csv
import io
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError, wrap_errors

MAX_TABLE_BYTES = 100_000_000
NOT_UTF8_MESSAGE = 'not UTF-8 text; save it as "CSV UTF-8"'
TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx")
_SAMPLE_LINE_COUNT = 200

type TableRow = tuple[int, list[str]]
"""A 1-based line number and the cells of that line."""


class UnsuitableTable(FreqsegError):
    """The file is not a table of the requested kind. Automatic discovery skips it."""


class TableEncodingError(UnsuitableTable):
    """The file has null bytes, as UTF-16 does."""


def list_table_files(directory: Path) -> list[Path]:
    """Return the tables directly in `directory`, without hidden files and Excel's lock files."""
    paths = directory.glob("[!.~]*.*")
    return sorted(path for path in paths if path.suffix.lower() in TABLE_EXTENSIONS)


def read_rows(path: Path) -> list[TableRow]:
    """Return the non-empty rows of the table at `path`, with stripped cells."""
    with wrap_errors(path, "not a readable table"):
        _check_table_size(path, path.stat().st_size)
        is_workbook = path.suffix.lower() == ".xlsx"
        rows = _read_workbook_rows(path) if is_workbook else _read_text_rows(path)
    stripped_rows = ((line_number, [cell.strip() for cell in cells]) for line_number, cells in rows)
    return [(line_number, cells) for line_number, cells in stripped_rows if any(cells)]


def _check_table_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_TABLE_BYTES:
        raise UnsuitableTable(f"{path}: over the limit of {MAX_TABLE_BYTES // 10**6} MB")


def _read_text_rows(path: Path) -> list[TableRow]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise TableEncodingError(f"{path}: {NOT_UTF8_MESSAGE}")
    sample_lines = list(
        filter(str.strip, text.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT])
    )

    def count_split_lines(delimiter: str) -> int:
        line_counts_by_width = Counter(map(len, csv.reader(sample_lines, delimiter=delimiter)))
        return sum(count for width, count in line_counts_by_width.items() if width > 1)

    # The comma loses a tie, since it may be the decimal separator.
    delimiter = max("\t;|,", key=count_split_lines)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader]


def _read_workbook_rows(path: Path) -> list[TableRow]:
    """Return the rows of the first sheet with several columns, and of sheets that start alike."""
    from python_calamine import CalamineWorkbook

    with zipfile.ZipFile(path) as archive:
        _check_table_size(path, sum(member.file_size for member in archive.infolist()))
    rows: list[TableRow] = []
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            if sheet.width > 1:
                sheet_rows = _read_sheet_rows(sheet)
                if not rows or sheet_rows[0][1] == rows[0][1]:
                    rows += sheet_rows
    return rows


def _read_sheet_rows(sheet: Any) -> list[TableRow]:
    top, left = sheet.start
    rows = [list(map(_format_cell_value, row)) for row in sheet.to_python()]
    # A patient id that is merged over several rows is stored only in the first.
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges:
        if 0 <= first_row - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first_row - top + 1 : last_row - top + 1]:
                row[column - left] = rows[first_row - top][column - left]
    return list(enumerate(rows, start=top + 1))


def _format_cell_value(value: object) -> str:
    """Excel stores every number as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
