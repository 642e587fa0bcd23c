"""Filtered, paginated queries on `cases`, whose cost does not depend on the study's size."""

from typing import Any

from freqseg.study.records import Case, CaseOrder, CaseQuery, Reading, Status
from freqseg.study.storage.case_table import normalize_search_text, parse_case_row
from freqseg.study.storage.connection import Connection

type _Conditions = dict[str, list[Any]]
"""The parameters of each SQL condition."""

# With more matches than this, scanning in list order fills a page faster than the search index.
_MAX_INDEXED_MATCHES = 1000


def fetch_case_page(
    connection: Connection, query: CaseQuery, limit: int, after: Case | None, backwards: bool
) -> list[Case]:
    sort_columns = ["sort_key", "id"]
    if query.order == CaseOrder.UNCERTAINTY:
        sort_columns.insert(0, "certainty")
    conditions, uses_search_index = _build_conditions(connection, query)
    if after is not None:
        placeholders = ", ".join("?" * len(sort_columns))
        position = f"({', '.join(sort_columns)}) {'<' if backwards else '>'} ({placeholders})"
        conditions[position] = [getattr(after, column) for column in sort_columns]
    order = ", ".join(f"{column} DESC" if backwards else column for column in sort_columns)
    rows = connection.execute(
        f"SELECT * FROM cases {'NOT INDEXED' if uses_search_index else ''} "
        f"WHERE {' AND '.join(conditions) or 1} ORDER BY {order} LIMIT ?",
        [*_flatten_parameters(conditions), limit],
    )
    return [parse_case_row(row) for row in rows]


def is_query_match(connection: Connection, query: CaseQuery, case_id: str) -> bool:
    conditions = {"id = ?": [case_id]} | _build_conditions(connection, query)[0]
    statement = f"SELECT 1 FROM cases WHERE {' AND '.join(conditions)}"
    return connection.execute(statement, _flatten_parameters(conditions)).fetchone() is not None


def fetch_status_counts(connection: Connection, reading: Reading) -> dict[Status, int]:
    rows = connection.execute("SELECT status, cases FROM tallies WHERE reading = ?", [reading])
    return dict.fromkeys(Status, 0) | {Status(status): count for status, count in rows}


def _flatten_parameters(conditions: _Conditions) -> list[Any]:
    return [parameter for parameters in conditions.values() for parameter in parameters]


def _build_conditions(connection: Connection, query: CaseQuery) -> tuple[_Conditions, bool]:
    """Return the conditions for `query`, and whether one lists the search index's matches."""
    conditions: _Conditions = {}
    row_numbers = None
    if query.status:
        conditions["status = ?" if query.reading == 1 else "second_status = ?"] = [query.status]
    if query.out_of_distribution_only:
        conditions["unfamiliar"] = []
    if query.not_assessed_by:
        conditions["assessed_by != ?"] = [query.not_assessed_by]
    if search_text := normalize_search_text(query.search_text).strip():
        # The first reader's comments are hidden from the second reader.
        columns = ["folded_name", "folded_comment"] if query.reading == 1 else ["folded_name"]
        contains_text = " OR ".join(f"instr({column}, ?)" for column in columns)
        conditions[f"({contains_text})"] = [search_text] * len(columns)
        if (row_numbers := _search_index(connection, search_text)) is not None:
            conditions[f"number IN ({', '.join(map(str, row_numbers))})"] = []
    return conditions, row_numbers is not None


def _search_index(connection: Connection, search_text: str) -> list[int] | None:
    """Return the matching `cases.number` values, or None if there are too many."""
    # The index contains trigrams, so shorter text is searched as a trigram prefix.
    if len(search_text) < 3:
        query = "SELECT DISTINCT doc FROM search_terms WHERE term BETWEEN ? AND ?"
        parameters = [search_text, search_text + "\U0010ffff"]
    else:
        query = "SELECT rowid FROM search(?)"
        parameters = ['"' + search_text.replace('"', '""') + '"']
    rows = connection.execute(f"{query} LIMIT {_MAX_INDEXED_MATCHES + 1}", parameters).fetchall()
    return [row[0] for row in rows] if len(rows) <= _MAX_INDEXED_MATCHES else None
