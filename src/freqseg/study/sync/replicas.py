"""Opening a study, through a local replica if another computer owns it.

SQLite's locks are unreliable on network file systems. Only the owner therefore writes to a shared
study. Other computers edit a local replica and push snapshots, which the owner merges.
"""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.preferences import get_data_directory
from freqseg.study.records import generate_id
from freqseg.study.relinking import relink_moved_study
from freqseg.study.review.write_queue import recover_unsaved_edits
from freqseg.study.storage.connection import StorageError
from freqseg.study.storage.database import INCOMING_DIRECTORY, STUDY_FILE, Study, is_study
from freqseg.study.storage.migration import migrate_database
from freqseg.study.sync.merging import MergeResult, merge_studies
from freqseg.study.sync.ownership import acquire_ownership, is_on_local_disk, is_owner

_SQLITE_HEADER_BYTES = 100
_MAX_COPY_ATTEMPTS = 20
_COPY_RETRY_DELAY_SECONDS = 0.05


def open_study(path: str | Path, create: bool = False) -> Study:
    """Open the study at `path`, which is its directory or its database file.

    With `create`, a missing study is created. Format 1 is migrated. If another installation owns
    the study and it is not on a local disk, the result is a local replica.
    """
    directory = Path(path).expanduser()
    directory = (directory.parent if directory.name == STUDY_FILE else directory).resolve()
    if create and not is_study(directory):
        Study.create(directory)
    merge_result = MergeResult()
    if _requires_replica(directory):
        directory, merge_result = _update_replica(directory)
    study = Study.open(directory)
    if not _is_replica(directory):
        # A read-only study can still be viewed and exported. The first save reports the error.
        with suppress(FreqsegError, OSError):
            acquire_ownership(directory)
            relink_moved_study(study)
            merge_result, errors = _merge_snapshots(study)
            merge_result.messages += errors
    if merge_result.conflict_count or merge_result.messages:
        study.merge_report = str(merge_result)
    recover_unsaved_edits(study)
    return study


def get_remote_directory(study: Study) -> Path | None:
    """Return the directory of the shared study if `study` is a replica, else None."""
    return Path(study.settings.location) if _is_replica(study.directory) else None


def push_snapshot(study: Study) -> None:
    """Write a snapshot of a local replica to the remote `study-incoming/`. No-op otherwise."""
    remote_directory = get_remote_directory(study)
    if remote_directory is None:
        return
    if not is_study(remote_directory):
        raise StorageError(
            f"{remote_directory}: {STUDY_FILE} not found; changes remain in {study.directory}"
        )
    incoming_directory = remote_directory / INCOMING_DIRECTORY
    replica_id = study.settings.replica_id
    previous_paths = list(incoming_directory.glob(f"{replica_id}-*.sqlite"))
    # The name is new each time, because the owner may be about to delete a merged snapshot.
    study.write_snapshot(incoming_directory / f"{replica_id}-{generate_id()}.sqlite")
    for path in previous_paths:
        path.unlink(missing_ok=True)


def merge_incoming_snapshots(study: Study) -> MergeResult:
    """Merge and delete the snapshots that replicas have pushed, and return the combined result."""
    total, errors = _merge_snapshots(study)
    if errors:
        raise FreqsegError(" ".join([errors[0], *total.messages]))
    return total


def _merge_snapshots(study: Study) -> tuple[MergeResult, list[str]]:
    """Return the combined result, and one error for each snapshot that cannot be merged."""
    total, errors = MergeResult(), []
    for path in study.list_incoming_snapshots():
        try:
            result = merge_studies(study, Study(path.parent, path.name))
        except FreqsegError as error:
            errors.append(f"{path.name} is kept but not merged. {error}")
            continue
        total.case_count += result.case_count
        total.conflict_count += result.conflict_count
        total.messages += result.messages
        path.unlink(missing_ok=True)
    return total, errors


def _get_replicas_directory() -> Path:
    return get_data_directory() / "copies"


def _is_replica(directory: Path) -> bool:
    return directory.parent == _get_replicas_directory()


def _requires_replica(directory: Path) -> bool:
    return (
        is_study(directory)
        and not _is_replica(directory)
        and not is_on_local_disk(directory)
        and not is_owner(directory)
    )


def _update_replica(remote_directory: Path) -> tuple[Path, MergeResult]:
    """Create or update the replica of `remote_directory`; return its directory and the merge."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        snapshot = _copy_remote_database(remote_directory, Path(temporary_directory))
        replica_directory = _get_replicas_directory() / f"{remote_directory.name}-{snapshot.id[:8]}"
        if not is_study(replica_directory):
            snapshot.save_settings(replica_id=generate_id())
            snapshot.write_snapshot(replica_directory / STUDY_FILE)
        replica = Study.open(replica_directory)
        relink_moved_study(replica, remote_directory)
        return replica_directory, merge_studies(replica, snapshot)


def _copy_remote_database(remote_directory: Path, output_directory: Path) -> Study:
    """Copy the database without locking it, retrying until no write overlaps the copy."""
    source_path = remote_directory / STUDY_FILE
    journal_path = remote_directory / f"{STUDY_FILE}-journal"

    def read_header() -> bytes | None:
        """Return the header, which has a transaction counter, or None during a transaction."""
        with source_path.open("rb") as file:
            header = file.read(_SQLITE_HEADER_BYTES)
        return None if journal_path.exists() else header

    for _ in range(_MAX_COPY_ATTEMPTS):
        header = read_header()
        shutil.copyfile(source_path, output_directory / STUDY_FILE)
        if header is not None and header == read_header():
            migrate_database(output_directory / STUDY_FILE)
            return Study(output_directory)
        time.sleep(_COPY_RETRY_DELAY_SECONDS)
    raise FreqsegError(f"{remote_directory}: another computer is writing to it; try again")
