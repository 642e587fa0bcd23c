"""Locate a table's headers and file-name column, and parse its numbers in any locale."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import get_image_extension, normalize_name
from freqseg.tabular import NOT_UTF8_MESSAGE, UnsuitableTable, read_rows

REPLACEMENT_CHARACTER = "\N{REPLACEMENT CHARACTER}"
EMPTY_CELL_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_MINUS_SIGN = "\N{MINUS SIGN}"
_MAX_HEADER_ROW_INDEX = 20
# In order of preference, for normalized headers.
_FILE_HEADER_PATTERNS = (
    r"(image |img )?(file|file ?name|file ?path|path|relative path)s?",
    r"(image|img|picture|frame|scan)( ?(name|id|path))?s?|name|stem",
    r"(case|sample|slide|video)( ?(name|id))?|id",
)


class CsvTable:
    """The `rows` below a table's `headers` (empty if it has none), and its file-name column."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._has_decimal_commas = cache(self._detect_decimal_commas)
        rows = read_rows(path)
        wide_indices = [index for index, row in enumerate(rows) if sum(map(bool, row[1])) > 1]
        if not wide_indices:
            raise UnsuitableTable(f"{path}: a table needs a column of file names and one of values")
        self.file_column_index, self.has_file_header = -1, False
        for index in wide_indices[:_MAX_HEADER_ROW_INDEX]:
            self.headers, self.rows = rows[index][1], rows[index + 1 :]
            if (column_index := self.find_column(*_FILE_HEADER_PATTERNS)) is not None:
                self.file_column_index, self.has_file_header = column_index, True
                break
        else:
            first_cells = rows[wide_indices[0]][1]
            has_extension = [bool(get_image_extension(Path(cell))) for cell in first_cells]
            is_candidate = has_extension if any(has_extension) else list(map(bool, first_cells))
            self.file_column_index = is_candidate.index(True)
            is_data_row = (
                any(has_extension)
                or any(re.fullmatch(r"[\d.,]+", cell) for cell in first_cells)
                or bool(re.search(r"\d", first_cells[self.file_column_index]))
            )
            self.headers = [] if is_data_row else first_cells
            self.rows = rows[wide_indices[0] :]
        self.rows = [(number, cells) for number, cells in self.rows if cells != self.headers]

    def get_header(self, column_index: int) -> str:
        return self.headers[column_index] if self.headers else f"column {column_index + 1}"

    def list_columns(self, *patterns: str) -> list[int]:
        """Return the value columns whose normalized header matches, in the order of `patterns`."""
        return [
            index
            for pattern in patterns
            for index, header in enumerate(self.headers)
            if index != self.file_column_index and re.fullmatch(pattern, normalize_header(header))
        ]

    def find_column(self, *patterns: str) -> int | None:
        return next(iter(self.list_columns(*patterns)), None)

    def list_value_columns(self) -> list[int]:
        cells = enumerate(self.headers or self.rows[0][1])
        return [index for index, cell in cells if cell and index != self.file_column_index]

    def create_missing_column_error(self, requirement: str) -> UnsuitableTable:
        headers = ", ".join(filter(None, self.headers))[:200] or "no headers"
        if REPLACEMENT_CHARACTER in headers:
            return UnsuitableTable(f"{self.path}: {NOT_UTF8_MESSAGE}")
        return UnsuitableTable(f"{self.path}: needs {requirement}; it has {headers}")

    def get_column_values(self, column_index: int) -> list[str]:
        """Return the non-empty cells of a column."""
        column = (cells[column_index] for _, cells in self.rows if column_index < len(cells))
        return [cell for cell in column if cell.lower() not in EMPTY_CELL_VALUES]

    def is_numeric_column(self, column_index: int) -> bool:
        cells = self.get_column_values(column_index)
        pattern = re.compile(rf"[-+{_MINUS_SIGN}\d\s.,'eE]+")
        return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)

    def parse_number(
        self, line_number: int, cell: str, column_index: int, is_below_1000: bool = False
    ) -> float:
        """Parse `cell`. With `is_below_1000`, a comma cannot be a thousands separator."""
        text = re.sub(r"[\s']", "", unicodedata.normalize("NFKC", cell)).replace(_MINUS_SIGN, "-")
        if "," in text and "." in text:
            text = text.replace("," if text.rfind(",") < text.rfind(".") else ".", "")
        elif (
            not is_below_1000
            and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text)
            and not self._has_decimal_commas(column_index)
        ):
            raise FreqsegError(
                f"{self.path}: on line {line_number}, the comma in {cell} may mark decimals or "
                "thousands; write it with a decimal point and no separator"
            )
        with suppress(ValueError):
            if math.isfinite(value := float(text.replace(",", "."))):
                return value
        raise FreqsegError(f'{self.path}: on line {line_number}, "{cell[:40]}" is not a number')

    def _detect_decimal_commas(self, column_index: int) -> bool:
        """Return whether some cell of the column has a comma that cannot separate thousands."""
        cells = (cell for cell in self.get_column_values(column_index) if "." not in cell)
        return any(re.search(r"^0,|,(\d{1,2}|\d{4,})$", cell) for cell in cells)


def normalize_header(header: str) -> str:
    """Return `header` as lower-case words separated by single spaces."""
    spaced_header = normalize_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", header)).replace("μ", "u")
    return " ".join(re.findall(r"[^\W_]+", spaced_header))
