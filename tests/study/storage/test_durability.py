"""Killed and concurrent processes, storage errors and invalid database files."""

import os
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from support.studies import (
    SHAPE,
    copy_study,
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_stripe_width,
    save_stripe_edit,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    Edit,
    StorageError,
    Study,
    WriteQueue,
    get_case,
    list_all_cases,
    list_revisions,
    load_case_image,
    open_study,
)

KILL_TEST = Path(__file__).parents[3] / "scripts" / "kill_test.py"


def test_kills_lose_no_acknowledged_save():
    # Two writers share the study in each round, so this also has processes saving at once.
    process = subprocess.run(
        [sys.executable, KILL_TEST, "--kills", "8"], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "8 kills" in process.stdout
    assert " 0 missing" in process.stdout


WRITER_SCRIPT = """
import sys, numpy
from freqseg.study import Edit, save_edit
from freqseg.study import open_study
study, parent = open_study(sys.argv[1]), None
print(flush=True), input()
for _ in range(25):
    edit = Edit(sys.argv[2], numpy.full((24, 32), int(sys.argv[3])), parent, sys.argv[3])
    save_edit(study, edit)
    parent = edit.id
"""


def test_concurrent_processes_lose_no_save(tmp_path):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER_SCRIPT, study.directory, case_id, name], **pipes
        )
        for name in "12"
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert (
        sorted(revision.author for revision in list_revisions(study, case_id))
        == ["1"] * 25 + ["2"] * 25
    )
    assert get_case(study, case_id).status == "disputed"


@contextmanager
def limit_file_size(study):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def hide_directory(study):
    hidden_directory = study.directory.rename(study.directory.with_name("away"))
    yield
    assert not study.directory.exists()
    hidden_directory.rename(study.directory)


@contextmanager
def mount_full_tmpfs(study, options):
    """Move the study to a full tmpfs with the mount `options` for the duration of the block."""
    backup_directory = study.directory.with_name("kept")
    shutil.copytree(study.directory, backup_directory)
    mount = ["mount", "-t", "tmpfs", "-o", "size=400k", "tmpfs", study.directory]
    if sys.platform != "linux":
        pytest.skip("tmpfs requires Linux")
    process = subprocess.run(
        mount, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}
    )
    if re.search("permission denied|must be superuser|only root", process.stderr, re.IGNORECASE):
        pytest.skip("this user may not mount a tmpfs")
    assert process.returncode == 0, process.stderr
    try:
        shutil.copytree(backup_directory, study.directory, dirs_exist_ok=True)
        size = 400 * 1024 - shutil.disk_usage(study.directory).used
        (study.directory / "filler").write_bytes(bytes(size))
        subprocess.run(["mount", "-o", f"remount,{options}", study.directory], check=True)
        yield
        shutil.copytree(study.directory, backup_directory, dirs_exist_ok=True)
    finally:
        subprocess.run(["umount", study.directory], check=True)
    shutil.copytree(backup_directory, study.directory, dirs_exist_ok=True)


STORAGE_FAILURES = {
    "limit": (limit_file_size, "full"),
    "gone": (hide_directory, "missing"),
    "full": (lambda study: mount_full_tmpfs(study, "rw"), "full"),
    "read-only": (lambda study: mount_full_tmpfs(study, "ro"), "read-only"),
}


def queue_strokes(study, case_id, results):
    queue, parent = WriteQueue(), None
    for width in (3, 4):
        edit = Edit(case_id, create_stripe_mask(width), parent, "Ann")
        queue.enqueue_edit(study, edit, results.append)
        parent = edit.id
    return queue


@pytest.mark.parametrize("failure_name", STORAGE_FAILURES)
@pytest.mark.parametrize("is_restarted", [False, True])
def test_storage_error_is_reported_and_loses_no_edit(
    tmp_path, isolated_data_directory, failure_name, is_restarted
):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    results = []
    queue = queue_strokes(study, case_id, results)
    inject_failure, cause = STORAGE_FAILURES[failure_name]
    with inject_failure(study):
        error = queue.flush_writes()
    assert isinstance(error, StorageError)
    assert cause in str(error)
    assert not results
    assert not queue.has_unpersisted_writes()
    assert np.array_equal(queue.get_pending_edit(case_id, 1).labels, create_stripe_mask(4))
    if is_restarted:
        study = open_study(study.directory)
    else:
        assert queue.flush_writes() is None
        assert len(results) == 2
    assert (get_stripe_width(study, case_id), get_case(study, case_id).status) == (4, "waiting")
    assert len(list_revisions(study, case_id)) == 2
    assert not list(isolated_data_directory.glob("unsaved/*"))


def test_read_only_study_can_be_viewed(tmp_path):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    save_stripe_edit(study, case_id, 3)
    with mount_full_tmpfs(study, "ro"):
        reopened_study = open_study(study.directory)
        assert (
            load_case_image(reopened_study, *list_all_cases(reopened_study))[1].shape[:2] == SHAPE
        )
        assert get_stripe_width(reopened_study, case_id) == 3


def test_queued_decision_is_unpersisted_and_keeps_its_order(tmp_path):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    results = []
    queue = queue_strokes(study, case_id, results)
    queue.enqueue_write(study, lambda: decide_case(study, case_id, "nonsense"), results.append)
    queue.enqueue_write(study, lambda: decide_case(study, case_id), results.append)
    with hide_directory(study):
        queue.flush_writes()
    assert queue.has_unpersisted_writes()
    queue.flush_writes()
    assert isinstance(results[2], FreqsegError)
    assert (results[3].status, get_stripe_width(study, case_id)) == ("approved", 4)


def test_recovery_files_follow_a_moved_study_but_not_a_copy(tmp_path, isolated_data_directory):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    with hide_directory(study):
        queue_strokes(study, case_id, []).flush_writes()
    (isolated_data_directory / "unsaved" / "damaged.npz").write_bytes(b"PK")
    assert get_stripe_width(copy_study(study, tmp_path / "copy"), case_id) is None
    moved_directory = study.directory.rename(tmp_path / "moved")
    create_small_study(tmp_path / "unrelated")
    assert get_stripe_width(open_study(moved_directory), case_id) == 4


def test_newer_format_is_rejected_and_not_modified(tmp_path):
    study, *_ = create_small_study(tmp_path)
    with closing(sqlite3.connect(study.database_path)) as connection:
        connection.execute("PRAGMA user_version = 3")
    initial_bytes = study.database_path.read_bytes()
    for open_function in (open_study, Study.create):
        with pytest.raises(FreqsegError, match=r"newer napari-freqseg.*Upgrade"):
            open_function(study.directory)
    assert study.database_path.read_bytes() == initial_bytes


@pytest.mark.parametrize("length", [0, 50, 9000])
def test_damaged_study_gives_one_line_error(tmp_path, length):
    study, *_ = create_small_study(tmp_path)
    study.database_path.write_bytes(study.database_path.read_bytes()[:length])
    with pytest.raises(FreqsegError, match=r"damaged|not a study"):
        open_study(study.directory)
