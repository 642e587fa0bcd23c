"""Irreversibly erasing cases from a study."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.study.cases import get_case
from freqseg.study.review.write_queue import delete_recovery_files
from freqseg.study.storage.case_table import delete_cases, fetch_case
from freqseg.study.storage.connection import Connection, StorageError
from freqseg.study.storage.database import EMBEDDED_IMAGES_DIRECTORY, Study
from freqseg.study.storage.group_table_store import delete_group_rows
from freqseg.study.storage.history_tables import fetch_user_record_ids
from freqseg.study.storage.identity_tables import fetch_aliases, insert_purged_ids, resolve_case_id
from freqseg.study.storage.migration import BACKUP_FILE, migrate_database


def purge_case(study: Study, case_id: str) -> None:
    """Erase a case and its history. The user's image file is not modified."""
    case_id = get_case(study, case_id).id
    with study.write_transaction() as connection:
        purged_ids = list_case_ids(connection, case_id)
        embedded_paths = erase_cases(study, connection, [case_id])
    remove_traces(study, purged_ids, embedded_paths)
    for path in study.list_incoming_snapshots():
        with suppress(FreqsegError):  # The replica may have replaced the snapshot meanwhile.
            migrate_database(path)
            snapshot = Study(path.parent, path.name)
            with snapshot.write_transaction() as connection:
                erase_cases(snapshot, connection, resolve_case_ids(connection, purged_ids))
            snapshot.compact_database()


def list_case_ids(connection: Connection, case_id: str) -> set[str]:
    """Return `case_id` and the ids that the case has in other copies."""
    return {case_id, *fetch_aliases(connection, case_id)}


def resolve_case_ids(connection: Connection, ids: Iterable[str]) -> set[str]:
    """Return the local ids of the cases among `ids`."""
    return {case_id for any_id in ids if (case_id := resolve_case_id(connection, any_id))}


def erase_cases(study: Study, connection: Connection, case_ids: Iterable[str]) -> list[Path]:
    """Delete cases, and return the paths of their embedded images for `remove_traces`.

    The random ids of the cases and of their user records remain. A merge uses them to tell an
    older copy, which must not restore a case, from a copy with later work on it.
    """
    cases = [fetch_case(connection, case_id) for case_id in case_ids]
    for case in cases:
        record_ids = fetch_user_record_ids(connection, case.id)
        insert_purged_ids(connection, list_case_ids(connection, case.id) | record_ids)
    paths = [case.location.path for case in cases]
    delete_cases(connection, [case.id for case in cases])
    delete_group_rows(connection, paths)
    return [path for path in paths if path.parent == study.directory / EMBEDDED_IMAGES_DIRECTORY]


def remove_traces(study: Study, purged_ids: set[str], embedded_paths: Iterable[Path]) -> None:
    """Remove the files and database pages that still contain data of erased cases."""
    delete_recovery_files(purged_ids)
    for path in (*embedded_paths, study.directory / BACKUP_FILE):
        path.unlink(missing_ok=True)
    # Compaction needs space for a second file. The rows themselves are already overwritten.
    with suppress(StorageError):
        study.compact_database()
