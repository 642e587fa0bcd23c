"""The `Study` handle: a directory, its SQLite file, transactions and settings."""

import shutil
import sqlite3
import tempfile
import weakref
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any, Self

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write
from freqseg.study.records import DEFAULT_CLASS_NAME, generate_id
from freqseg.study.settings import StudySettings
from freqseg.study.storage.connection import (
    Connection,
    StorageError,
    begin_read,
    begin_write,
    copy_database,
    open_connection,
    translate_sqlite_errors,
)
from freqseg.study.storage.migration import (
    BACKUP_FILE,
    FORMAT_VERSION,
    create_schema,
    migrate_database,
    read_format_version,
)
from freqseg.study.storage.settings_table import fetch_settings, store_settings
from freqseg.study.sync.ownership import OWNER_FILE, acquire_ownership

STUDY_FILE = "study.sqlite"
EMBEDDED_IMAGES_DIRECTORY = "study-images"
"""The subdirectory for images that have no source file."""
INCOMING_DIRECTORY = "study-incoming"
"""The subdirectory to which replicas push their snapshots."""


def is_study(path: Path) -> bool:
    return (path / STUDY_FILE).is_file()


class Study:
    """A thread-safe handle on a study.

    Each transaction opens its own connection. The handle therefore needs no closing, detects an
    unmounted directory immediately, and works again once the directory is back.

    The constructor never modifies the study. It reads format 1 through a temporary, read-only
    copy; `Study.open` migrates the study itself.
    """

    def __init__(self, directory: Path, file_name: str = STUDY_FILE) -> None:
        self.directory = directory.resolve()
        self.database_path = self.directory / file_name
        self.merge_report = ""
        """The conflicts and errors of a merge that `open_study` ran; empty if there were none."""
        if not self.database_path.is_file():
            raise FreqsegError(f"{directory}: not a study ({file_name} not found)")
        version = read_format_version(self.database_path)
        if version > FORMAT_VERSION:
            raise FreqsegError(
                f"{directory}: written by a newer napari-freqseg (study format {version}; this "
                f"version supports up to {FORMAT_VERSION}). Upgrade to open it"
            )
        if version < 1:
            raise FreqsegError(f"{self.database_path}: not a study")
        self._read_path = self.database_path
        if version < FORMAT_VERSION:
            temporary_directory = Path(tempfile.mkdtemp(prefix="freqseg-"))
            weakref.finalize(self, shutil.rmtree, temporary_directory, ignore_errors=True)
            self._read_path = temporary_directory / STUDY_FILE
            copy_database(self.database_path, self._read_path)
            migrate_database(self._read_path)
        self.id = self.settings.id

    @classmethod
    def open(cls, directory: Path) -> Self:
        """Open the study in `directory`, migrating an older format if the study is writable."""
        if is_study(directory):
            with suppress(StorageError, OSError):
                migrate_database(directory.resolve() / STUDY_FILE, directory / BACKUP_FILE)
        return cls(directory)

    @classmethod
    def create(cls, directory: Path) -> Self:
        """Create a study in `directory`, or open the existing one."""
        if directory.is_file():
            raise FreqsegError(f"{directory}: is a file, but a study must be a directory")
        if not is_study(directory):
            with (
                translate_sqlite_errors(directory),
                atomic_write(directory / STUDY_FILE, overwrite=False) as temporary_path,
                closing(sqlite3.connect(temporary_path)) as connection,
            ):
                create_schema(connection)
                location = directory.resolve().as_posix()
                store_settings(
                    connection, id=generate_id(), secret=generate_id(), location=location
                )
                connection.commit()
            with suppress(OSError):  # The user's data directory may be read-only.
                acquire_ownership(directory)
        return cls.open(directory)

    def read_transaction(self) -> AbstractContextManager[Connection]:
        """Begin a consistent read. It blocks writers, so keep it short."""
        return begin_read(self._read_path)

    def write_transaction(self) -> AbstractContextManager[Connection]:
        """Begin an atomic write, which is durable when the block exits without an exception."""
        if self._read_path != self.database_path:
            raise StorageError(f"{self.directory}: the study is read-only and has an older format")
        return begin_write(self.database_path)

    @property
    def settings(self) -> StudySettings:
        with self.read_transaction() as connection:
            return fetch_settings(connection)

    def save_settings(self, **changes: Any) -> None:
        """Store `changes`, whose names are fields of `StudySettings`."""
        with self.write_transaction() as connection:
            store_settings(connection, **changes)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of classes 1, 2 and so on."""
        return tuple(self.settings.classes or [DEFAULT_CLASS_NAME])

    def write_snapshot(self, path: Path) -> None:
        """Write a consistent copy of the database to `path`."""
        copy_database(self._read_path, path)

    def compact_database(self) -> None:
        """Rewrite the file, which removes the stale row copies that SQLite leaves in pages."""
        with open_connection(self.database_path) as connection:
            connection.executescript("PRAGMA secure_delete = ON; VACUUM")

    def delete_files(self) -> None:
        """Delete the database and its auxiliary files, and the directory if it is then empty."""
        self.database_path.unlink()
        for file_name in (OWNER_FILE, BACKUP_FILE):
            (self.directory / file_name).unlink(missing_ok=True)
        with suppress(OSError):
            self.directory.rmdir()

    def list_incoming_snapshots(self) -> list[Path]:
        """Return the snapshots that replicas have pushed and that are not merged yet."""
        return sorted((self.directory / INCOMING_DIRECTORY).glob("[!.]*.sqlite"))
