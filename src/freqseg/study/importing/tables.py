"""Applying the user's tables of groups and pixel spacings to the cases of a study."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError
from freqseg.study.cases import list_all_cases, set_groups, set_pixel_spacings
from freqseg.study.records import Case
from freqseg.study.storage.case_table import fetch_ungrouped_cases
from freqseg.study.storage.database import Study
from freqseg.study.storage.group_table_store import fetch_group_tables, store_group_table
from freqseg.tables import FileTable, read_group_table, read_spacing_table


def apply_group_table(study: Study, path: Path) -> str:
    """Apply the group table at `path`, also to cases added later. Return a summary."""
    table, cases = read_group_table(path), list_all_cases(study)
    check_table_matches(table, {case.location.path for case in cases})
    with study.write_transaction() as connection:
        store_group_table(connection, table)
    group_by_case_id = _look_up_values(table, cases)
    set_groups(study, group_by_case_id)
    return f"{describe_table(table)} gave {len(group_by_case_id)} of {len(cases)} cases a group."


def apply_spacing_table(study: Study, path: Path) -> str:
    """Apply the spacing table at `path`, and return a summary."""
    table, cases = read_spacing_table(path), list_all_cases(study)
    check_table_matches(table, {case.location.path for case in cases})
    spacings = _look_up_values(table, cases)
    set_pixel_spacings(study, spacings, f"the table {table.path.name}")
    return f"{describe_table(table)} gave {len(spacings)} of {len(cases)} cases a pixel size."


def apply_stored_group_tables(study: Study) -> None:
    """Apply the group tables that the study remembers to the cases that have no table group."""
    with study.read_transaction() as connection:
        tables = fetch_group_tables(connection)
        cases = fetch_ungrouped_cases(connection) if tables else []
    group_by_case_id: dict[str, str] = {}
    for table in reversed(tables):
        group_by_case_id |= _look_up_values(table, cases)
    if group_by_case_id:
        set_groups(study, group_by_case_id)


def check_table_matches(table: FileTable[Any], paths: Iterable[Path]) -> None:
    """Raise if `table` names none of `paths`, or is ambiguous for any of them."""
    if not [path for path in paths if table.find_value(path)]:
        raise FreqsegError(f"{table.path}: names none of these images")


def describe_table(table: FileTable[Any]) -> str:
    return f'{table.path.name}, column "{table.column_header}",'


def _look_up_values[Value](table: FileTable[Value], cases: Sequence[Case]) -> dict[str, Value]:
    """Return the value in `table` by case id, omitting cases without a row."""
    paths = {case.location.path for case in cases}
    value_by_path = {path: table.find_value(path) for path in paths}
    return {
        case.id: value for case in cases if (value := value_by_path[case.location.path]) is not None
    }
