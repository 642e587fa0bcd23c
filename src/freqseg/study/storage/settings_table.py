"""The `settings` table: one JSON value per key."""

import json
from dataclasses import fields
from typing import Any

from freqseg.study.settings import StudySettings
from freqseg.study.storage.connection import Connection

_KEY_BY_FIELD = {field.name: field.name for field in fields(StudySettings)} | {
    "fine_tuning": "tuning",
    "leakage_cache_key": "kin_basis",
    "replica_id": "copy",
}


def fetch_settings(connection: Connection) -> StudySettings:
    json_by_key = dict(connection.execute("SELECT key, value FROM settings").fetchall())
    return StudySettings(
        **{
            name: json.loads(json_by_key[key])
            for name, key in _KEY_BY_FIELD.items()
            if key in json_by_key
        }
    )


def store_settings(connection: Connection, **changes: Any) -> None:
    """Store `changes`. Raise KeyError for a name that is not a field of `StudySettings`."""
    rows = [(_KEY_BY_FIELD[name], json.dumps(value)) for name, value in changes.items()]
    connection.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
