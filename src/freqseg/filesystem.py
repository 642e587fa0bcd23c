"""The location of the bundled resources, atomic writes and file digests."""

import hashlib
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel has the resources inside the package; a checkout has them at its root.
RESOURCES = (
    _PACKAGE_DIRECTORY / "resources"
    if (_PACKAGE_DIRECTORY / "resources").is_dir()
    else _PACKAGE_DIRECTORY.parents[1] / "resources"
)

# ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION
_WINDOWS_SHARING_ERRORS = {5, 32, 33}
_RETRY_DELAYS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)


def replace_file(source_path: Path, target_path: Path) -> None:
    """Rename `source_path`, a closed file or a directory, over `target_path`.

    Windows rejects the rename while a virus scanner, an indexer or a reader has either path open,
    so sharing violations are retried for about four seconds.
    """
    for delay_seconds in _RETRY_DELAYS_SECONDS:
        try:
            source_path.replace(target_path)
        except OSError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_SHARING_ERRORS:
                raise
            time.sleep(delay_seconds)
        else:
            return
    source_path.replace(target_path)


@contextmanager
def atomic_write(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden sibling of `path` with the same extension, renamed to `path` on success.

    With `overwrite=False`, an existing `path` is kept. Close the file before the block ends.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = _get_temporary_path(path, "".join(path.suffixes[-2:]))
    try:
        yield temporary_path
        if overwrite or not path.exists():
            replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def atomic_write_directory(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling directory path, which replaces `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = _get_temporary_path(path, ".zarr")
    backup_directory = _get_temporary_path(path, ".zarr")
    try:
        yield staging_directory
        if path.exists():
            replace_file(path, backup_directory)
        try:
            replace_file(staging_directory, path)
        except OSError:
            if backup_directory.exists():
                replace_file(backup_directory, path)
            raise
        shutil.rmtree(backup_directory, ignore_errors=True)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def compute_file_digest(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_temporary_path(path: Path, extension: str) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}{extension}")
