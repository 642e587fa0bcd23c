"""An export is published atomically, and replaces only files that an export wrote.

New files are written to a hidden staging directory and then exchanged with the old ones by
renames, which are undone if one fails. Unchanged files stay in place. Relative paths are plain
strings, since pathlib would dominate the time of an incremental export.
"""

import hashlib
import os
import platform
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from freqseg.errors import FreqsegError
from freqseg.export.index import EXPORT_INDEX_FILE, ExportIndex, FileRecord
from freqseg.filesystem import compute_file_digest, replace_file

MANIFEST_FILE = "manifest.csv"
# Caches that file browsers and the YOLO trainer create, and recreate on demand.
_IGNORED_FILES = re.compile(
    r"(.*/)?(\.ds_store|thumbs\.db|desktop\.ini|\._[^/]*)|labels/(train|val|test)\.cache", re.I
)
_HOST_ID = hashlib.sha256(platform.node().encode()).hexdigest()[:8]
_STAGING_PREFIX = f".freqseg-draft-{_HOST_ID}-"
_UNKNOWN_FILE = FileRecord("", 0, 0)


class StagingArea:
    def __init__(self, output_directory: Path, staging_directory: Path) -> None:
        self.output_directory, self.staging_directory = output_directory, staging_directory
        self.previous_index = ExportIndex.read_from_directory(output_directory)
        self.index = ExportIndex()
        self._unmodified_files: dict[str, FileRecord] = {}
        self._retained_files: set[str] = set()

    def check_replaceable(self) -> set[str]:
        """Return the top-level names to be replaced. Raise if one contains a user's file."""
        directory, previous_files = self.output_directory, self.previous_index.files
        own_names = {MANIFEST_FILE, *_list_names(self.staging_directory)}
        own_names |= {name.partition("/")[0] for name in previous_files}
        names = {path.name for path in directory.glob("*")} & own_names - {EXPORT_INDEX_FILE}
        index_mtime_ns = (directory / EXPORT_INDEX_FILE).stat().st_mtime_ns if previous_files else 0
        verified_files, self._unmodified_files = self._unmodified_files, {}
        for name, status in walk_files(directory, names):
            record = verified_files.get(name) or previous_files.get(name, _UNKNOWN_FILE)
            current_record = FileRecord(record.sha256, status.st_size, status.st_mtime_ns)
            # A file as recent as the index may have changed within one tick of the file clock.
            is_mtime_reliable = record.mtime_ns < index_mtime_ns or name in verified_files
            if not (record.sha256 and is_mtime_reliable and record == current_record):
                if _IGNORED_FILES.fullmatch(name):
                    continue
                self._verify_digest(name, record.sha256)
            self._unmodified_files[name] = current_record
        return names

    def _verify_digest(self, name: str, digest: str) -> None:
        path = self.output_directory / name
        if not digest or digest != compute_file_digest(path):
            raise FreqsegError(
                f"{path}: was not written by an export, or has changed since; "
                "export to another directory"
            )

    def retain_unit(self, key: str) -> bool:
        """Keep a unit of the previous export, if its files and the encoding are unchanged."""
        record = self.previous_index.units.get(key)
        if not record or self.index.encoding != self.previous_index.encoding:
            return False
        if not all(name in self._unmodified_files for name in record.files):
            return False
        self.index.files.update((name, self._unmodified_files[name]) for name in record.files)
        self.index.units[key] = record
        self._retained_files.update(record.files)
        return True

    def index_files(self, names: Iterable[str]) -> list[str]:
        """Add staged files, or directories of files, to the index and return the file names."""
        statuses = dict(walk_files(self.staging_directory, names))
        for name, status in statuses.items():
            digest = compute_file_digest(self.staging_directory / name)
            self.index.files[name] = FileRecord(digest, status.st_size, status.st_mtime_ns)
        return list(statuses)

    def index_remaining_files(self) -> list[str]:
        """Add the staged files that belong to no unit to the index, and return their names."""
        staged_files = walk_files(self.staging_directory, _list_names(self.staging_directory))
        return self.index_files([name for name, _ in staged_files if name not in self.index.files])

    def get_checksum(self, name: str, unit_files: Iterable[str]) -> str:
        """Return a file's SHA-256. A directory's is that of its sorted `sha256sum` listing."""
        if name in self.index.files:
            return self.index.files[name].sha256
        lines = [
            f"{self.index.files[file].sha256}  {file.removeprefix(f'{name}/')}\n"
            for file in sorted(unit_files)
            if file.startswith(f"{name}/")
        ]
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def publish_files(self) -> None:
        staged_names = _list_names(self.staging_directory)
        index_path = self.staging_directory / EXPORT_INDEX_FILE
        index_path.write_text(self.index.model_dump_json(), encoding="utf-8")
        if not self.output_directory.exists() and not self._retained_files:
            replace_file(self.staging_directory, self.output_directory)
            return
        replaced_names = self.check_replaceable()
        if missing_files := self._retained_files - self._unmodified_files.keys():
            path = self.output_directory / min(missing_files)
            raise FreqsegError(f"{path}: was removed during the export; export again")
        # Size and mtime suffice for retaining a file, but not for deleting one.
        for name in self._unmodified_files.keys() - self._retained_files:
            self._verify_digest(name, self._unmodified_files[name].sha256)
        retained_directories: set[str] = set()
        for name in self._retained_files:
            while (name := name.rpartition("/")[0]) and name not in retained_directories:
                retained_directories.add(name)
        outgoing_names = self._iter_movable(
            self.output_directory, replaced_names, retained_directories
        )
        incoming_names = self._iter_movable(
            self.staging_directory, staged_names, retained_directories
        )
        # The manifest is removed first and added last.
        self._swap_files(
            sorted(outgoing_names, key=MANIFEST_FILE.__ne__),
            sorted(incoming_names, key=MANIFEST_FILE.__eq__),
        )

    def _swap_files(self, outgoing_names: list[str], incoming_names: list[str]) -> None:
        """If the process is killed here, the export has no manifest. Its index covers the files
        that are present at every step, so the next export repairs it."""
        backup_directory = self.staging_directory / ".replaced"
        backup_directory.mkdir()
        index_path = self.output_directory / EXPORT_INDEX_FILE
        index_backup_path = backup_directory / EXPORT_INDEX_FILE
        if index_path.exists():
            shutil.copy2(index_path, index_backup_path)
        moves = [
            (self.output_directory / name, backup_directory / str(index))
            for index, name in enumerate(outgoing_names)
        ]
        moves += [
            (self.staging_directory / name, self.output_directory / name)
            for name in (EXPORT_INDEX_FILE, *incoming_names)
        ]
        started_moves = []
        try:
            for source, target in moves:
                started_moves.append((source, target))
                replace_file(source, target)
        except BaseException:
            for source, target in reversed(started_moves):
                if target == index_path and index_backup_path.exists():
                    replace_file(index_backup_path, index_path)
                elif not source.exists():
                    replace_file(target, source)
            raise

    def _iter_movable(
        self, root: Path, names: Iterable[str], retained_directories: set[str]
    ) -> Iterator[str]:
        """Yield `names`, descending into `retained_directories` and skipping retained files."""
        for name in names:
            if name in retained_directories:
                children = [f"{name}/{child}" for child in _list_names(f"{root}/{name}")]
                yield from self._iter_movable(root, children, retained_directories)
            elif name not in self._retained_files:
                yield name


@contextmanager
def stage_export(output_directory: Path) -> Iterator[StagingArea]:
    """Yield an empty staging area, which is published to `output_directory` on success."""
    if output_directory.exists() and not output_directory.is_dir():
        raise FreqsegError(f"{output_directory}: is a file, not a directory")
    # On the file system of `output_directory`, so that publishing is a rename.
    parent = output_directory if output_directory.exists() else output_directory.parent
    for path in parent.glob(f"{_STAGING_PREFIX}*-*"):
        process_id = path.name.removeprefix(_STAGING_PREFIX).partition("-")[0]
        if process_id.isdecimal() and not psutil.pid_exists(int(process_id)):
            shutil.rmtree(path, ignore_errors=True)
    staging_directory = parent / f"{_STAGING_PREFIX}{os.getpid()}-{uuid.uuid4().hex[:6]}"
    created_parents = [path for path in staging_directory.parents if not path.exists()]
    try:
        staging_directory.mkdir(parents=True)
    except OSError as error:
        raise FreqsegError(f"{output_directory}: is not writable ({error.strerror})") from error
    try:
        staging = StagingArea(output_directory, staging_directory)
        yield staging
        staging.publish_files()
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        with suppress(OSError):  # They are empty only after a failure.
            for path in created_parents:
                path.rmdir()


def walk_files(root: Path, names: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the files among and below `names`, relative to `root`, without following links."""
    directories = []
    for name in names:
        path = root / name
        if path.is_dir() and not path.is_symlink():
            directories.append(name)
        elif os.path.lexists(path):
            yield name, path.lstat()
    while directories:
        directory = directories.pop()
        with os.scandir(f"{root}/{directory}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    directories.append(f"{directory}/{entry.name}")
                else:
                    yield f"{directory}/{entry.name}", entry.stat(follow_symlinks=False)


def _list_names(directory: str | Path) -> list[str]:
    with os.scandir(directory) as entries:
        return [entry.name for entry in entries]
