"""The append-only `decisions` table."""

from dataclasses import fields

from freqseg.study.records import Decision, Reading
from freqseg.study.storage.connection import Connection, insert_row

_SELECT = f"SELECT {', '.join(field.name for field in fields(Decision))} FROM decisions"


def insert_decision(connection: Connection, decision: Decision) -> None:
    insert_row(connection, "decisions", vars(decision))


def fetch_decisions(connection: Connection, case_id: str, reading: Reading) -> list[Decision]:
    """Return the verdicts, withdrawals and comments of one reading, oldest first."""
    query = f"{_SELECT} WHERE case_id = ? AND reading = ? ORDER BY turn, created, id"
    return [Decision(*row) for row in connection.execute(query, [case_id, reading])]


def fetch_next_turn(connection: Connection, case_id: str) -> int:
    query = "SELECT ifnull(max(turn), 0) + 1 FROM decisions WHERE case_id = ?"
    return int(connection.execute(query, [case_id]).fetchone()[0])


def has_verdicts(connection: Connection) -> bool:
    query = "SELECT 1 FROM decisions WHERE verdict != 'comment'"
    return connection.execute(query).fetchone() is not None
