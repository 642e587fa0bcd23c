"""Two computers and a network drive, mocked by a mount table and two data directories."""

from types import SimpleNamespace

import pytest
from support.studies import (
    create_small_study,
    decide_case,
    get_case_status,
    get_stripe_width,
    load_case_pixels,
    save_stripe_edit,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    StorageError,
    get_remote_directory,
    list_all_cases,
    merge_incoming_snapshots,
    open_study,
    purge_case,
    push_snapshot,
)
from freqseg.study.storage.database import INCOMING_DIRECTORY
from freqseg.study.sync.ownership import OWNER_FILE, is_on_local_disk


def create_mount(mount_point, filesystem_type, options="rw"):
    return SimpleNamespace(mountpoint=str(mount_point), fstype=filesystem_type, opts=options)


@pytest.fixture
def switch_computer(tmp_path, monkeypatch):
    mounts = [
        create_mount("/", "ext4"),
        create_mount(tmp_path / "share", "autofs"),
        create_mount(tmp_path / "share", "nfs4"),
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)

    def switch_to(name):
        monkeypatch.setattr("platform.node", lambda: name)
        monkeypatch.setenv("FREQSEG_HOME", str(tmp_path / name))

    switch_to("ward")
    return switch_to


def test_second_installation_edits_a_replica_that_merges_back(tmp_path, switch_computer):
    study, first_id, second_id, third_id = create_small_study(tmp_path / "share")
    initial_bytes = study.database_path.read_bytes()
    switch_computer("laptop")
    replica = open_study(study.directory)
    assert (get_remote_directory(replica), get_remote_directory(study)) == (study.directory, None)
    assert replica.directory.is_relative_to(tmp_path / "laptop")
    save_stripe_edit(replica, load_case_pixels(replica, first_id).id, 4, "Bob")
    push_snapshot(replica)
    decide_case(replica, first_id, reviewer="Bob")
    push_snapshot(replica)
    assert len(study.list_incoming_snapshots()) == 1
    assert study.database_path.read_bytes() == initial_bytes

    switch_computer("ward")
    save_stripe_edit(study, second_id, 5)
    purge_case(study, third_id)
    assert get_case_status(open_study(study.directory), first_id) == "approved"
    assert study.list_incoming_snapshots() == []

    switch_computer("laptop")
    save_stripe_edit(replica, first_id, 6, "Bob")
    replica = open_study(study.directory)
    assert [get_stripe_width(replica, case.id) for case in list_all_cases(replica)] == [6, 5]


def test_share_may_have_another_mount_point_on_the_replica(tmp_path, switch_computer):
    study, case_id, *_ = create_small_study(tmp_path / "share" / "ward-mount")
    other_mount_point = (tmp_path / "share" / "ward-mount").rename(
        tmp_path / "share" / "laptop-mount"
    )
    switch_computer("laptop")
    replica = open_study(other_mount_point / "study")
    decide_case(replica, load_case_pixels(replica, case_id).id, "no lesion")
    push_snapshot(replica)
    other_mount_point.rename(tmp_path / "share" / "ward-mount")
    with pytest.raises(StorageError, match="changes remain in"):
        push_snapshot(replica)
    switch_computer("ward")
    assert load_case_pixels(open_study(study.directory), case_id).status == "no lesion"


def test_damaged_snapshot_is_kept_and_blocks_no_other(tmp_path, switch_computer):
    study, case_id, *_ = create_small_study(tmp_path / "share")
    switch_computer("laptop")
    replica = open_study(study.directory)
    save_stripe_edit(replica, case_id, 4)
    push_snapshot(replica)
    (study.directory / INCOMING_DIRECTORY / "0.sqlite").write_bytes(b"damaged" * 99)
    switch_computer("ward")
    reopened_study = open_study(study.directory)
    assert get_stripe_width(reopened_study, case_id) == 4
    assert "0.sqlite is kept" in reopened_study.merge_report
    with pytest.raises(FreqsegError, match=r"0\.sqlite is kept"):
        merge_incoming_snapshots(study)


def test_conflict_of_the_merge_on_opening_is_reported(tmp_path, switch_computer, run_command):
    study, case_id, *_ = create_small_study(tmp_path / "share")
    switch_computer("laptop")
    replica = open_study(study.directory)
    assert replica.merge_report == ""
    save_stripe_edit(replica, case_id, 4, "Bob")
    push_snapshot(replica)
    switch_computer("ward")
    save_stripe_edit(study, case_id, 5)
    _, _, stderr = run_command("measure", study.directory)
    assert "1 changed in both and now disputed" in stderr
    assert open_study(study.directory).merge_report == ""


def test_database_is_not_copied_during_a_write(tmp_path, switch_computer, monkeypatch):
    study, *_ = create_small_study(tmp_path / "share")
    switch_computer("laptop")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with study.write_transaction() as connection:
        connection.execute("DELETE FROM cases")
        with pytest.raises(FreqsegError, match="try again"):
            open_study(study.directory)


def test_ownership_transfers_on_a_local_disk_or_when_released(tmp_path, switch_computer):
    shared_study, local_study = (
        create_small_study(tmp_path / name)[0] for name in ("share", "share2")
    )
    switch_computer("laptop")
    (shared_study.directory / OWNER_FILE).unlink()
    for study in (shared_study, local_study):
        assert open_study(study.directory).database_path == study.database_path
        assert (study.directory / OWNER_FILE).read_text().splitlines()[0] == "laptop"


@pytest.mark.parametrize(
    ("filesystem_type", "options", "remote"),
    [
        ("cifs", "rw", True),
        ("fuse.sshfs", "rw", True),
        ("NTFS", "rw,remote", True),
        ("vfat", "rw", False),
    ],
)
def test_local_disks_are_identified_by_the_mount_table(
    tmp_path, monkeypatch, filesystem_type, options, remote
):
    mounts = [create_mount(tmp_path, filesystem_type, options), create_mount("/", "nfs")]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    assert is_on_local_disk(tmp_path / "study") != remote
