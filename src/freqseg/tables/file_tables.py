"""A table's values by file, and the discovery of the tables that belong to a dataset."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from freqseg.errors import FreqsegError
from freqseg.images import find_images, get_image_stem, normalize_name, strip_mask_affix
from freqseg.tables.csv_parsing import (
    EMPTY_CELL_VALUES,
    REPLACEMENT_CHARACTER,
    CsvTable,
    normalize_header,
)
from freqseg.tabular import NOT_UTF8_MESSAGE, TableEncodingError, UnsuitableTable, list_table_files


@dataclass(frozen=True)
class FileTable[Value]:
    path: Path
    column_header: str
    """The header of the column that the values came from."""
    values: dict[str, Value]
    """By the file name or path in the table, as `normalize_path_key` returns it."""

    def __len__(self) -> int:
        return len(self.values)

    def find_value(self, file_path: str | Path) -> Value | None:
        """Return the value of the row that names `file_path` best: by path, name or stem."""
        path = Path(normalize_path_key(str(Path(file_path).absolute())))
        stem = get_image_stem(path)
        stems = map(
            _strip_leading_zeros, (stem, stem.removesuffix("_0000"), strip_mask_affix(stem))
        )
        stem_key = next((key for key in stems if (key, None) in self._keys_by_suffix), None)
        if stem_key is None:
            return None
        directories = path.parent.parts
        suffixes = (directories[start:] for start in range(len(directories) + 1))
        candidates = (self._keys_by_suffix.get((stem_key, suffix)) for suffix in suffixes)
        keys = next(filter(None, candidates), None)
        if keys is None:
            # Rows in other directories are about other files, unless the only one has moved.
            keys = self._keys_by_suffix[stem_key, None]
            return self.values[keys[0]] if len(keys) == 1 else None
        ranks = [(Path(key).name == path.name, get_image_stem(Path(key)) == stem) for key in keys]
        best_rank = max(ranks)
        values = {
            self.values[key] for key, rank in zip(keys, ranks, strict=True) if rank == best_rank
        }
        if len(values) > 1:
            raise FreqsegError(f"{self.path}: several rows match {file_path}, and they differ")
        return values.pop()

    @cached_property
    def _keys_by_suffix(self) -> dict[tuple[str, tuple[str, ...] | None], list[str]]:
        """By stem and trailing directories: () for bare names, None for all rows of the stem."""
        index = defaultdict(list)
        for key in self.values:
            directories = Path(key).parent.parts
            suffixes = [directories[start:] for start in range(len(directories))] or [()]
            for suffix in (None, *suffixes):
                index[_get_stem_key(key), suffix].append(key)
        return dict(index)


def read_number_table(path: str | Path, column: str | None = None) -> FileTable[float]:
    """Read each file's number from the column named `column`, or from the only numeric one."""
    table = CsvTable(Path(path))
    if column is None:
        indices = list(filter(table.is_numeric_column, table.list_value_columns()))
    else:
        indices = table.list_columns(re.escape(normalize_header(column)))[:1]
    if len(indices) != 1:
        requirement = f'a column "{column}"' if column else "just one column of numbers"
        raise table.create_missing_column_error(requirement)
    return create_file_table(
        table,
        indices,
        lambda line_number, cells: table.parse_number(line_number, cells[0], indices[0]),
    )


def create_file_table[Value](
    table: CsvTable, column_indices: list[int], parse_cells: Callable[[int, list[str]], Value]
) -> FileTable[Value]:
    """Return `parse_cells(line_number, cells)` of each row that has all of `column_indices`."""
    values: dict[str, Value] = {}
    for line_number, row in table.rows:
        if table.headers and any(row[len(table.headers) :]):
            raise FreqsegError(
                f"{table.path}: line {line_number} has more cells than there are headers; "
                "put quotes around values that contain commas"
            )
        indices = (table.file_column_index, *column_indices)
        name, *cells = (row[index] if index < len(row) else "" for index in indices)
        if not name or any(cell.lower() in EMPTY_CELL_VALUES for cell in cells):
            continue
        if REPLACEMENT_CHARACTER in name + "".join(cells):
            raise FreqsegError(f"{table.path}: line {line_number} is {NOT_UTF8_MESSAGE}")
        value = parse_cells(line_number, cells)
        if values.setdefault(normalize_path_key(name), value) != value:
            raise FreqsegError(
                f"{table.path}: line {line_number} gives {name} a second, different value"
            )
    if not values:
        raise UnsuitableTable(f"{table.path}: no row has a file name and a value")
    return FileTable(table.path, table.get_header(column_indices[0]), values)


def discover_tables[Value](
    images: Path, read_columns: Callable[[CsvTable], Sequence[FileTable[Value]]]
) -> Iterator[tuple[FileTable[Value], dict[str, Value]]]:
    """Yield the columns of the tables in, below or directly above `images` that match its files.

    Each comes with its values by absolute path key. A table applies to files below its directory.
    """
    root = images.absolute() if images.is_dir() else images.absolute().parent
    paths = [path.absolute() for path in find_images([images])]
    paths_by_directory: dict[Path, list[Path]] = defaultdict(list, {root: []})
    for path in paths:
        for directory in path.parents[: len(path.parts) - len(root.parts)]:
            paths_by_directory[directory].append(path)
    paths_by_directory[root.parent] = paths
    for directory, directory_paths in paths_by_directory.items():
        for table in _list_related_tables(directory, directory_paths):
            columns: Sequence[FileTable[Value]] = ()
            with suppress(UnsuitableTable):
                columns = read_columns(table)
            for column in columns:
                values = {
                    normalize_path_key(str(path)): value
                    for path in directory_paths
                    if (value := column.find_value(path)) is not None
                }
                # A table above the root may be another dataset's, with some names in common.
                is_majority = 2 * len(values) > min(len(paths), len(column))
                if values and (directory != root.parent or is_majority):
                    yield column, values


def normalize_path_key(name: str) -> str:
    """Return a file name or path case-folded, with forward slashes."""
    return str(PurePosixPath(normalize_name(name).replace("\\", "/")))


def _list_related_tables(directory: Path, image_paths: list[Path]) -> Iterator[CsvTable]:
    """Yield the tables that name one of `image_paths`. Errors in other tables do not matter."""
    stems: set[str] = set()
    for table_path in list_table_files(directory):
        try:
            table = CsvTable(table_path)
            names, error = table.get_column_values(table.file_column_index), None
        except TableEncodingError as encoding_error:
            text = table_path.read_bytes().replace(b"\0", b"").decode(errors="ignore")
            names, error = re.findall(r'[^,;\t"\r\n]+', text), encoding_error
        except FreqsegError:
            continue
        if not stems:
            stems = {_get_stem_key(normalize_name(path.name)) for path in image_paths}
            stems |= {stem.removesuffix("_0000") for stem in stems}
        if not stems.isdisjoint(_get_stem_key(normalize_path_key(name)) for name in names):
            if error:
                raise error
            yield table


def _get_stem_key(path_key: str) -> str:
    return _strip_leading_zeros(get_image_stem(Path(path_key)))


def _strip_leading_zeros(stem: str) -> str:
    """Spreadsheets drop the leading zeros of a name that is a number."""
    return stem.lstrip("0") if stem.isdecimal() else stem
