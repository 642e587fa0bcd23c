"""SQLite connections and transactions, and the translation of their errors."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write

type Connection = sqlite3.Connection
type Row = sqlite3.Row

_BUSY_TIMEOUT_SECONDS = 20
_CAUSE_BY_ERROR_CODE = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_READONLY: "the study is read-only",
    sqlite3.SQLITE_PERM: "the study is read-only",
    sqlite3.SQLITE_CANTOPEN: "the directory is missing or read-only",
    sqlite3.SQLITE_BUSY: "the study is locked by another process",
    sqlite3.SQLITE_IOERR: "the disk is full or unreachable",
    sqlite3.SQLITE_CORRUPT: "the study database is damaged",
    sqlite3.SQLITE_NOTADB: "the study database is damaged",
}


class StorageError(FreqsegError):
    """A read or write failed because of the storage device. A retry may succeed."""


@contextmanager
def translate_sqlite_errors(directory: Path) -> Iterator[None]:
    """Re-raise SQLite's storage errors as `StorageError`, and leave programming errors as is."""
    try:
        yield
    except sqlite3.Error as error:
        # The low byte is the primary result code.
        cause = _CAUSE_BY_ERROR_CODE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if cause is None:
            raise
        raise StorageError(f"{directory}: {cause}") from error


@contextmanager
def open_connection(path: Path) -> Iterator[Connection]:
    """Connect in autocommit mode to the existing database at `path`."""
    # SQLite accepts a Windows UNC path only as file:////server/share.
    uri = path.as_uri()
    if not uri.startswith("file:///"):
        uri = uri.replace("file://", "file:////", 1)
    with (
        translate_sqlite_errors(path.parent),
        closing(
            sqlite3.connect(
                f"{uri}?mode=rw", timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, uri=True
            )
        ) as connection,
    ):
        connection.row_factory = sqlite3.Row
        yield connection


@contextmanager
def begin_read(path: Path) -> Iterator[Connection]:
    with open_connection(path) as connection:
        connection.execute("BEGIN")
        yield connection


@contextmanager
def begin_write(path: Path) -> Iterator[Connection]:
    with open_connection(path) as connection:
        # secure_delete overwrites deleted pages, so that purged data cannot be recovered.
        # Without fullfsync, macOS leaves a commit in the drive's volatile cache.
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA;"
            "PRAGMA fullfsync = ON; BEGIN IMMEDIATE"
        )
        yield connection
        connection.commit()


def copy_database(source_path: Path, output_path: Path) -> None:
    """Write a consistent, durable copy of the database at `source_path`."""
    with (
        begin_read(source_path) as connection,
        atomic_write(output_path) as temporary_path,
        closing(sqlite3.connect(temporary_path)) as target,
    ):
        target.execute("PRAGMA fullfsync = ON")
        connection.backup(target)


def insert_row(connection: Connection, table: str, values: Mapping[str, Any]) -> bool:
    """Insert `values` unless their key exists, which makes retries idempotent.

    Return whether a row was inserted.
    """
    placeholders = ", ".join("?" * len(values))
    statement = (
        f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders}) ON CONFLICT DO NOTHING"
    )
    return connection.execute(statement, list(values.values())).rowcount > 0
