"""Reversible replacement of a user's files. The old contents go into an archive in the study.

The archive is complete and synced before any file changes, so an interrupted write-back rolls
back like a complete one.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write, compute_file_digest
from freqseg.images import close_readers
from freqseg.study import Study, get_timestamp
from freqseg.writeback.record import (
    BACKUP_DIRECTORY,
    RECORD_FILE,
    WriteBackRecord,
    WrittenFile,
    compute_digest_if_exists,
    list_backups,
    read_backup_record,
)


def replace_files(
    study: Study,
    directory: Path,
    staged_files: Mapping[Path, Path],
    added_images: Mapping[str, Path],
) -> Path:
    """Replace each key of `staged_files` with its value, all or none. Return the archive's path."""
    missing_directories = {
        parent for path in staged_files for parent in path.parents if not parent.exists()
    }
    record = WriteBackRecord(
        directory=directory,
        study_directory=study.directory,
        created=get_timestamp(),
        files=[
            WrittenFile(path=path, new_digest=compute_file_digest(staging_path))
            for path, staging_path in staged_files.items()
        ],
        created_directories=sorted(missing_directories, reverse=True),
        added_images=dict(added_images),
    )
    number = 1 + max((int(path.name[:5]) for path in list_backups(study)), default=0)
    backup_path = study.directory / BACKUP_DIRECTORY / f"{number:05}-{record.created[:10]}.zip"
    _write_backup(backup_path, record)
    close_readers()
    try:
        for path, staging_path in staged_files.items():
            with wrap_errors(path, "could not be replaced"), _write_durably(path) as stream:
                stream.write(staging_path.read_bytes())
    except BaseException:
        _restore_backup(backup_path, record)
        raise
    return backup_path


def roll_back(study: Study, directory: str | Path | None = None) -> str:
    """Undo the latest write-back, or the latest to `directory`, and return a summary.

    `directory` may also be the new location of a dataset that was moved without its study.
    """
    records = [(path, read_backup_record(path)) for path in list_backups(study)]
    requested_directory = Path(directory).expanduser().resolve() if directory else None
    if requested_directory:
        records = [(path, _follow_dataset(record, requested_directory)) for path, record in records]
        records = [
            (path, record) for path, record in records if record.directory == requested_directory
        ]
    if not records:
        raise FreqsegError(
            f"{requested_directory or study.directory}: there is no write-back to roll back"
        )
    backup_path, record = records[-1]
    if not record.directory.is_dir():
        raise FreqsegError(
            f"{record.directory}: not found; give the dataset's new directory. "
            f"The replaced masks are in {backup_path}"
        )
    for file in record.files:
        if compute_digest_if_exists(file.path) not in (file.old_digest, file.new_digest, None):
            raise FreqsegError(
                f"{file.path}: has changed since the write-back, and rolling back would lose "
                "that change; move the file elsewhere first"
            )
    close_readers()
    _restore_backup(backup_path, record)
    return f"Rolled back the {record}."


def _follow_dataset(record: WriteBackRecord, directory: Path) -> WriteBackRecord:
    """Relocate `record` to `directory` if its dataset is gone and `directory` has its files."""
    if record.directory.is_dir():
        return record
    moved_record = record.relocate_paths(record.directory, directory)
    is_match = any(
        compute_digest_if_exists(file.path) == file.new_digest for file in moved_record.files
    )
    return moved_record if is_match else record


def _write_backup(backup_path: Path, record: WriteBackRecord) -> None:
    """Archive the existing files of `record`, and complete their entries in it."""
    with (
        _write_durably(backup_path) as stream,
        ZipFile(stream, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for index, file in enumerate(record.files):
            if file.path.exists():
                name = Path(str(index), file.path.name)
                if file.path.is_relative_to(record.directory):
                    name = file.path.relative_to(record.directory)
                file.archive_name = f"replaced/{name.as_posix()}"
                file.old_digest = compute_file_digest(file.path)
                file.link_target = str(file.path.readlink()) if file.path.is_symlink() else ""
                archive.write(file.path, file.archive_name)
        archive.writestr(RECORD_FILE, record.model_dump_json(indent=1))


def _restore_backup(backup_path: Path, record: WriteBackRecord) -> None:
    with ZipFile(backup_path) as archive:
        for file in record.files:
            path, link_target = file.path, file.link_target
            if compute_digest_if_exists(path) == file.old_digest:
                continue
            if file.old_digest is None:
                path.unlink()
            elif (
                link_target
                and compute_digest_if_exists(path.parent / link_target) == file.old_digest
            ):
                with atomic_write(path) as temporary_path:
                    temporary_path.symlink_to(link_target)
            else:
                with wrap_errors(path, "could not be restored"), _write_durably(path) as stream:
                    stream.write(archive.read(file.archive_name))
    for directory in record.created_directories:
        with suppress(OSError):  # It contains a user's file.
            directory.rmdir()
    backup_path.unlink()


@contextmanager
def _write_durably(path: Path) -> Iterator[IO[bytes]]:
    """Replace `path` with a synced new file, so the target of a link at `path` is not modified."""
    with atomic_write(path) as temporary_path:
        with temporary_path.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
