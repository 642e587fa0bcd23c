"""The `aliases` and `purged` tables, which identify a case across copies of a study."""

from collections.abc import Iterable

from freqseg.study.storage.connection import Connection, insert_row


def resolve_case_id(connection: Connection, case_id: str) -> str | None:
    """Return this study's id for `case_id`, which may be an alias; None if it is unknown."""
    query = "SELECT id FROM cases WHERE id = :id UNION SELECT case_id FROM aliases WHERE id = :id"
    row = connection.execute(query, {"id": case_id}).fetchone()
    return row[0] if row else None


def fetch_aliases(connection: Connection, case_id: str) -> list[str]:
    rows = connection.execute("SELECT id FROM aliases WHERE case_id = ?", [case_id])
    return [row[0] for row in rows]


def insert_alias(connection: Connection, alias: str, case_id: str) -> None:
    insert_row(connection, "aliases", {"id": alias, "case_id": case_id})


def fetch_purged_ids(connection: Connection) -> set[str]:
    return {row[0] for row in connection.execute("SELECT id FROM purged")}


def insert_purged_ids(connection: Connection, record_ids: Iterable[str]) -> None:
    rows = [[record_id] for record_id in record_ids]
    connection.executemany("INSERT OR IGNORE INTO purged VALUES (?)", rows)
