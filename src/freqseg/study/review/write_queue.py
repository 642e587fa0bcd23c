"""An ordered queue of writes that survives storage errors, with recovery files for masks."""

import json
import threading
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write
from freqseg.preferences import get_data_directory
from freqseg.study.records import Case, Reading
from freqseg.study.review.revisions import Edit, save_edit
from freqseg.study.storage.connection import StorageError
from freqseg.study.storage.database import Study

type WriteCallback = Callable[[Case | Exception], None]

_RECOVERY_DIRECTORY = "unsaved"


@dataclass
class _PendingWrite:
    study: Study
    write: Callable[[], Case]
    on_finished: WriteCallback
    edit: Edit | None = None
    has_recovery_file: bool = False


class WriteQueue:
    """A FIFO queue. Any thread may enqueue; only one thread at a time may call `flush_writes`."""

    def __init__(self) -> None:
        self._pending_writes: deque[_PendingWrite] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._pending_writes)

    def enqueue_edit(self, study: Study, edit: Edit, on_finished: WriteCallback) -> None:
        write = partial(save_edit, study, edit)
        with self._lock:
            self._pending_writes.append(_PendingWrite(study, write, on_finished, edit))

    def enqueue_write(
        self, study: Study, write: Callable[[], Case], on_finished: WriteCallback
    ) -> None:
        with self._lock:
            self._pending_writes.append(_PendingWrite(study, write, on_finished))

    def flush_writes(self) -> StorageError | None:
        """Run all pending writes. On a `StorageError`, keep the remainder and return the error."""
        while self._pending_writes:
            pending_write = self._pending_writes[0]
            result: Case | Exception
            try:
                result = pending_write.write()
            except StorageError as error:
                self._write_recovery_files()
                return error
            except Exception as error:
                result = error
            if pending_write.edit and pending_write.has_recovery_file:
                _get_recovery_path(pending_write.edit).unlink(missing_ok=True)
            with self._lock:
                self._pending_writes.popleft()
            pending_write.on_finished(result)
        return None

    def get_pending_edit(self, case_id: str, reading: Reading) -> Edit | None:
        """Return the newest queued edit of one reading of a case."""
        for pending_write in reversed(self._list_pending_writes()):
            if (edit := pending_write.edit) and (edit.case_id, edit.reading) == (case_id, reading):
                return edit
        return None

    def has_unpersisted_writes(self) -> bool:
        """Return whether any pending write exists only in memory."""
        return any(
            not pending_write.has_recovery_file for pending_write in self._list_pending_writes()
        )

    def _list_pending_writes(self) -> list[_PendingWrite]:
        with self._lock:
            return list(self._pending_writes)

    def _write_recovery_files(self) -> None:
        """Write pending masks to the user's data directory, which is often on another disk."""
        for pending_write in self._list_pending_writes():
            if pending_write.edit and not pending_write.has_recovery_file:
                with suppress(OSError):
                    _write_recovery_file(pending_write.study, pending_write.edit)
                    pending_write.has_recovery_file = True


def _get_recovery_path(edit: Edit) -> Path:
    return get_data_directory() / _RECOVERY_DIRECTORY / f"{edit.case_id}-{edit.id}.npz"


def _list_recovery_files() -> list[Path]:
    return list((get_data_directory() / _RECOVERY_DIRECTORY).glob("[!.]*.npz"))


def _write_recovery_file(study: Study, edit: Edit) -> None:
    metadata = vars(edit) | {"labels": None, "file": str(study.database_path)}
    if edit.object_classes is not None:  # JSON object keys cannot be integers.
        metadata["object_classes"] = np.array(list(edit.object_classes.items()), int).tolist()
    with atomic_write(_get_recovery_path(edit)) as temporary_path:
        np.savez_compressed(temporary_path, labels=edit.labels, details=json.dumps(metadata))


def _read_recovery_file(path: Path) -> tuple[Path, Edit]:
    """Return the path of the database that the edit was for, and the edit."""
    with wrap_errors(path, "damaged recovery file"), path.open("rb") as file:
        archive = np.load(file)
        metadata = json.loads(str(archive["details"]))
        database_path = Path(metadata.pop("file"))
        if metadata.get("object_classes") is not None:
            metadata["object_classes"] = dict(metadata["object_classes"])
        return database_path, Edit(**metadata | {"labels": archive["labels"]})


def delete_recovery_files(case_ids: Container[str]) -> None:
    for path in _list_recovery_files():
        if path.name.partition("-")[0] in case_ids:
            path.unlink(missing_ok=True)


def recover_unsaved_edits(study: Study) -> int:
    """Save the edits in recovery files that belong to `study`, and return their count.

    A recovery file is deleted only after its edit is saved.
    """
    edits = []
    for path in _list_recovery_files():
        with suppress(FreqsegError):
            database_path, edit = _read_recovery_file(path)
            # A moved study takes over the edits; a copy of a study that still exists does not.
            if database_path == study.database_path or not database_path.exists():
                edits.append(edit)
    saved_count = 0
    for edit in sorted(edits, key=lambda edit: edit.created):
        try:
            save_edit(study, edit)
        except StorageError:
            break
        except FreqsegError:
            continue  # The case is in another study, or its image has another shape now.
        _get_recovery_path(edit).unlink(missing_ok=True)
        saved_count += 1
    return saved_count
