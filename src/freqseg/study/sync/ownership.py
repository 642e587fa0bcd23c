"""Which installation may write to a study's database directly."""

import hashlib
import platform
import re
from pathlib import Path

import psutil

from freqseg.filesystem import atomic_write
from freqseg.preferences import get_data_directory
from freqseg.study.records import generate_id

OWNER_FILE = "study-owner.txt"
_INSTALLATION_ID_FILE = "installation-id"
_MACHINE_ID_PATH = Path("/etc/machine-id")
# An allowlist, because treating a shared file system as local can corrupt the database.
_LOCAL_FILESYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "ecryptfs"),
    *("tmpfs", "overlay", "apfs", "hfs", "hfsplus", "ntfs", "ntfs3", "fuseblk", "refs"),
    *("vfat", "fat", "fat32", "exfat", "msdos"),
}
_CLOUD_DIRECTORY_NAME = re.compile(
    r"(Dropbox|OneDrive)( [-(].*)?|Google Drive|My Drive|Shared drives|Nextcloud|ownCloud"
    r"|CloudStorage|Mobile Documents|iCloud ?Drive"
)


def get_installation_id() -> str:
    """Return an id of this user's installation on this computer that no rename changes."""
    path = get_data_directory() / _INSTALLATION_ID_FILE
    if not path.exists():
        with atomic_write(path, overwrite=False) as temporary_path:
            temporary_path.write_text(generate_id(), encoding="ascii")
    # Linux workstations often share a home directory, and with it the file above.
    machine_id = _MACHINE_ID_PATH.read_bytes() if _MACHINE_ID_PATH.exists() else b""
    return hashlib.sha256(path.read_bytes() + machine_id).hexdigest()[:32]


def acquire_ownership(directory: Path) -> None:
    """Record this installation as the owner of `directory`. The host name is only for users."""
    lines = [platform.node(), get_installation_id()]
    if _read_owner_lines(directory) != lines:
        with atomic_write(directory / OWNER_FILE) as temporary_path:
            temporary_path.write_text("\n".join(lines), encoding="utf-8")


def is_owner(directory: Path) -> bool:
    """Return whether the study in `directory` is owned by this installation or by none."""
    match _read_owner_lines(directory):
        case [_, installation_id, *_]:
            return installation_id == get_installation_id()
        case [host_name]:  # Written by format 1.
            return host_name == platform.node()
        case _:
            return True


def _read_owner_lines(directory: Path) -> list[str]:
    path = directory / OWNER_FILE
    return path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []


def is_on_local_disk(directory: Path) -> bool:
    """Return whether `directory` is known to be neither a network mount nor cloud-synchronized."""
    if any(map(_CLOUD_DIRECTORY_NAME.fullmatch, directory.parts)):
        return False
    mounts = [
        mount
        for mount in psutil.disk_partitions(all=True)
        if directory.is_relative_to(mount.mountpoint)
    ]
    # Of two mounts on one mount point, such as an automounter and its share, the later one applies.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return (
        mount is not None
        and mount.fstype.lower() in _LOCAL_FILESYSTEMS
        and "remote" not in mount.opts.split(",")
    )
