"""Which installation may write to a study directly, with a mocked mount table."""

from types import SimpleNamespace

import pytest

import freqseg
from freqseg.study import get_remote_directory


@pytest.fixture
def open_shared_study(tmp_path, monkeypatch):
    def open_study(filesystem_type, installation, host_name):
        mount = SimpleNamespace(
            mountpoint=str(tmp_path / "share"), fstype=filesystem_type, opts="rw"
        )
        monkeypatch.setattr("psutil.disk_partitions", lambda all: [mount])
        monkeypatch.setattr("platform.node", lambda: host_name)
        monkeypatch.setenv("FREQSEG_HOME", str(tmp_path / installation))
        return freqseg.open_study(tmp_path / "share" / "study", create=True)

    return open_study


def test_ownership_survives_a_host_name_change(open_shared_study):
    open_shared_study("smbfs", "laptop", "laptop.local")
    assert get_remote_directory(open_shared_study("smbfs", "laptop", "dhcp-17")) is None


def test_installations_with_equal_host_names_do_not_share_ownership(open_shared_study):
    open_shared_study("smbfs", "first", "localhost")
    assert get_remote_directory(open_shared_study("smbfs", "second", "localhost")) is not None


@pytest.mark.parametrize(
    "filesystem_type",
    [
        "cifs",
        "fuse.gvfsd-fuse",
        "fuse.kio-fuse",
        "9p",
        "drvfs",
        "fuse.rclone",
        "beegfs",
    ],
)
def test_second_installation_gets_a_replica(open_shared_study, tmp_path, filesystem_type):
    open_shared_study(filesystem_type, "first", "first")
    replica = open_shared_study(filesystem_type, "second", "second")
    assert get_remote_directory(replica) == tmp_path / "share" / "study"


@pytest.mark.parametrize(("host_name", "is_owner"), [("ward", True), ("laptop", False)])
def test_format_1_owner_file_is_matched_by_host_name(open_shared_study, host_name, is_owner):
    directory = open_shared_study("nfs4", "first", "ward").directory
    (directory / "study-owner.txt").write_text("ward")
    assert (open_shared_study("nfs4", "second", host_name).directory == directory) == is_owner


def test_cloud_directory_is_shared_although_its_disk_is_local(tmp_path, monkeypatch):
    directory = freqseg.open_study(tmp_path / "OneDrive - Clinic" / "study", create=True).directory
    monkeypatch.setenv("FREQSEG_HOME", str(tmp_path / "second"))
    assert get_remote_directory(freqseg.open_study(directory)) == directory
