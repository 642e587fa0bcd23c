"""The `group_tables` table: the contents of the group tables that the user has supplied."""

import json
from collections.abc import Collection
from pathlib import Path

from freqseg.images import get_image_stem, normalize_name
from freqseg.study.records import get_timestamp
from freqseg.study.storage.connection import Connection
from freqseg.tables import FileTable


def store_group_table(connection: Connection, table: FileTable[str]) -> None:
    connection.execute(
        "INSERT OR REPLACE INTO group_tables VALUES (?, ?, ?, ?)",
        [
            table.path.resolve().as_posix(),
            table.column_header,
            json.dumps(table.values),
            get_timestamp(),
        ],
    )


def fetch_group_tables(connection: Connection) -> list[FileTable[str]]:
    """Return the stored tables, latest first."""
    query = "SELECT path, column_header, groups FROM group_tables ORDER BY created DESC"
    return [
        FileTable(Path(path), column_header, json.loads(groups))
        for path, column_header, groups in connection.execute(query)
    ]


def copy_group_tables(target: Connection, source: Connection) -> None:
    """Copy the tables that `target` lacks or has in an older version."""
    target.executemany(
        "INSERT INTO group_tables VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
        "SET (column_header, groups, created) = "
        "(excluded.column_header, excluded.groups, excluded.created) "
        "WHERE excluded.created > created",
        map(tuple, source.execute("SELECT * FROM group_tables")),
    )


def delete_group_rows(connection: Connection, image_paths: Collection[Path]) -> None:
    """Delete the rows that name any of `image_paths`, since they may identify a patient."""
    stems = {_get_row_stem(path.name) for path in image_paths}
    for path, groups in connection.execute("SELECT path, groups FROM group_tables").fetchall():
        retained_groups = {
            name: group
            for name, group in json.loads(groups).items()
            if _get_row_stem(name) not in stems
        }
        statement = "UPDATE group_tables SET groups = ? WHERE path = ?"
        connection.execute(statement, [json.dumps(retained_groups), path])


def _get_row_stem(name: str) -> str:
    return normalize_name(get_image_stem(Path(name)))
