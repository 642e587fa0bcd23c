"""Creating the schema, and migrating format 1 databases."""

from pathlib import Path

import numpy as np

from freqseg.images import IGNORE_LABEL, parse_read_as
from freqseg.study.records import compute_pixel_digest
from freqseg.study.storage.compression import compress_array, decompress_array
from freqseg.study.storage.connection import Connection, begin_read, begin_write, copy_database

FORMAT_VERSION = 2
BACKUP_FILE = "study-format-1.sqlite"


def read_format_version(path: Path) -> int:
    with begin_read(path) as connection:
        return _fetch_format_version(connection)


def create_schema(connection: Connection) -> None:
    """Create all tables in an empty database, and leave the transaction open."""
    connection.executescript(f"BEGIN; {_read_script('schema.sql')} {_read_script('format_2.sql')}")


def migrate_database(path: Path, backup_path: Path | None = None) -> None:
    """Migrate the database at `path` if it has format 1, after copying it to `backup_path`.

    The migration is one transaction, so an interrupted one leaves format 1 intact.
    """
    if read_format_version(path) != 1:
        return
    with begin_write(path) as connection:
        if _fetch_format_version(connection) != 1:  # Another process has migrated it meanwhile.
            return
        if backup_path:
            copy_database(path, backup_path)
        # executescript would commit the open transaction and release its lock.
        for statement in _read_script("format_2.sql").split(";"):
            connection.execute(statement)
        _store_import_options(connection)
        _renumber_ignore_label(connection)


def _read_script(file_name: str) -> str:
    return Path(__file__).with_name(file_name).read_text(encoding="utf-8")


def _fetch_format_version(connection: Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _store_import_options(connection: Connection) -> None:
    """Format 1 records `read_as` only inside the text of `revisions.tool`."""
    rows = connection.execute("SELECT id, tool FROM revisions WHERE kind = 'import'").fetchall()
    connection.executemany(
        "UPDATE revisions SET read_as = ? WHERE id = ?",
        [(read_as, revision_id) for revision_id, tool in rows if (read_as := parse_read_as(tool))],
    )


def _renumber_ignore_label(connection: Connection) -> None:
    """In format 1, `IGNORE_LABEL` is an ordinary object id. Give it the lowest unused one."""
    query = "SELECT id, labels, height, width FROM revisions WHERE highest = ?"
    for revision_id, blob, height, width in connection.execute(query, [IGNORE_LABEL]).fetchall():
        labels = decompress_array(blob, "<u2", (height, width))
        labels[labels == IGNORE_LABEL] = np.bincount(labels.ravel())[1:].argmin() + 1
        connection.execute(
            "UPDATE revisions SET labels = ?, highest = ?, digest = ? WHERE id = ?",
            [compress_array(labels), int(labels.max()), compute_pixel_digest(labels), revision_id],
        )
