"""Tables of groups. All id columns are combined, so no patient or video is divided."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from freqseg.images import normalize_name
from freqseg.tables.csv_parsing import CsvTable, normalize_header
from freqseg.tables.file_tables import FileTable, create_file_table, discover_tables
from freqseg.tabular import UnsuitableTable

# Beside a patient column, a "group" with at most this many values is a diagnosis or a trial arm.
_MAX_CATEGORY_COUNT = 10


class _Level(IntEnum):
    PATIENT = 0
    GROUP = 1
    ACQUISITION = 2
    LOCAL = 3
    """Often numbered within each patient, so used only for rows without another id."""


_ID_SUFFIX = r"s?( ?(id|name|no|nr|number|code))?"
_HEADER_PATTERNS = {
    _Level.PATIENT: rf"(patient|subject|participant){_ID_SUFFIX}|pid",
    _Level.GROUP: r"group( ?(id|name))?",
    _Level.ACQUISITION: rf"(sequence|video|slide|study|case){_ID_SUFFIX}",
    _Level.LOCAL: rf"(series|lesion){_ID_SUFFIX}",
}

type _GroupId = tuple[_Level, str, str]
"""The level, the kind of id (such as "video") and the normalized value."""
type _Column = tuple[FileTable[str], dict[str, str]]
"""An id column, and its values by the path keys of the result."""


def read_group_table(path: str | Path) -> FileTable[str]:
    """Read each file's patient, video or slide."""
    columns = _read_id_columns(CsvTable(Path(path)), require_headers=False)
    return _combine_columns([(column, column.values) for column in columns])


def groups_beside(images: str | Path) -> FileTable[str] | None:
    """Return the groups from the tables in, below or directly above the directory `images`."""
    columns = list(discover_tables(Path(images), _read_id_columns))
    paths = {column.path for column, _ in columns}
    if len(paths) == 1:
        return read_group_table(paths.pop())
    return _combine_columns(columns) if columns else None


def _read_id_columns(table: CsvTable, require_headers: bool = True) -> list[FileTable[str]]:
    indices = table.list_columns(*_HEADER_PATTERNS.values())
    if not indices and not require_headers and len(table.list_value_columns()) == 1:
        indices = table.list_value_columns()
        if table.headers and not table.has_file_header:
            table.rows.append((1, table.headers))  # No header is recognised, so it may be data.
    if not indices:
        raise table.create_missing_column_error("a column named group, patient, video or slide")
    spellings: dict[str, str] = {}

    def parse_id(line_number: int, cells: list[str]) -> str:
        # "P01" and "p01" are one patient, and a spreadsheet may write 4 as 4.0.
        name = re.sub(r"^(\d+)[.,]0$", r"\1", cells[0])
        return spellings.setdefault(normalize_name(name), name)

    columns = []
    for index in indices:
        with suppress(UnsuitableTable):
            columns.append(create_file_table(table, [index], parse_id))
    if not columns:
        raise UnsuitableTable(f"{table.path}: no row has a file name and a value")
    return columns


def _classify_header(header: str) -> tuple[_Level, str]:
    words = normalize_header(header)
    levels = (level for level, pattern in _HEADER_PATTERNS.items() if re.fullmatch(pattern, words))
    level = next(levels, _Level.GROUP)
    kind = re.sub(f"{_ID_SUFFIX}$", "", words, count=1)
    return level, kind if level > _Level.GROUP else level.name.lower()


def _combine_columns(columns: Sequence[_Column]) -> FileTable[str]:
    """Return one group for each set of rows that their ids connect, named after its best id."""
    columns = sorted(columns, key=lambda column: _classify_header(column[0].column_header)[0])
    ids_by_key: dict[str, list[_GroupId]] = defaultdict(list)
    spellings: dict[_GroupId, str] = {}
    for column, values in columns:
        level, kind = _classify_header(column.column_header)
        for key, value in values.items():
            ids_by_key[key].append(group_id := (level, kind, normalize_name(value)))
            spellings.setdefault(group_id, value)
    linking_ids = _select_linking_ids(list(ids_by_key.values()))
    parents: dict[_GroupId, _GroupId] = {}

    def find_root(group_id: _GroupId) -> _GroupId:
        while (parent := parents.get(group_id, group_id)) != group_id:
            parents[group_id] = parents.get(parent, parent)
            group_id = parent
        return group_id

    for ids in linking_ids:
        roots = set(map(find_root, ids))
        parents |= dict.fromkeys(roots, min(roots))
    roots_by_key = {
        key: find_root(ids[0]) for key, ids in zip(ids_by_key, linking_ids, strict=True)
    }
    main_kind = min(roots_by_key.values())[1]
    # Patient 1 and video 1 are different groups.
    names_by_key = {
        key: spellings[root] if root[1] == main_kind else f"{root[1]} {spellings[root]}"
        for key, root in roots_by_key.items()
    }
    main_column = next(
        column for column, _ in columns if _classify_header(column.column_header)[1] == main_kind
    )
    return FileTable(main_column.path, main_column.column_header, names_by_key)


def _select_linking_ids(rows: list[list[_GroupId]]) -> list[list[_GroupId]]:
    """Return the ids of each row that identify a patient or part of one, sorted by level."""
    patients_by_id: dict[_GroupId, set[_GroupId]] = defaultdict(set)
    groups_by_id: dict[_GroupId, set[_GroupId]] = defaultdict(set)
    for ids in rows:
        for group_id in ids:
            patients_by_id[group_id].update(
                other_id for other_id in ids if other_id[0] == _Level.PATIENT
            )
            if group_id[0] in (_Level.PATIENT, _Level.ACQUISITION):
                groups_by_id[group_id].update(
                    other_id for other_id in ids if other_id[0] == _Level.GROUP
                )
    group_count = sum(group_id[0] == _Level.GROUP for group_id in patients_by_id)
    has_few_groups = group_count <= _MAX_CATEGORY_COUNT and any(patients_by_id.values())
    is_group_a_category = has_few_groups or any(len(groups) > 1 for groups in groups_by_id.values())

    def is_linking_id(group_id: _GroupId) -> bool:
        if group_id[0] == _Level.GROUP:
            return not is_group_a_category
        # An id that several patients have is numbered within each of them.
        is_global = group_id[0] == _Level.ACQUISITION and len(patients_by_id[group_id]) < 2
        return group_id[0] == _Level.PATIENT or is_global

    return [list(filter(is_linking_id, ids)) or ids[-1:] for ids in rows]
