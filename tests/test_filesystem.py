from pathlib import Path

import pytest

from freqseg.filesystem import atomic_write, atomic_write_directory, replace_file


def create_windows_error(code):
    error = PermissionError(13, "The file is in use by another process")
    error.winerror = code
    return error


@pytest.fixture
def queued_errors(monkeypatch):
    """Each rename pops one item of this list, and raises it unless it is None."""
    errors = []
    original_replace = Path.replace

    def replace_or_raise(source_path, target_path):
        if errors and (error := errors.pop(0)):
            raise error
        return original_replace(source_path, target_path)

    monkeypatch.setattr(Path, "replace", replace_or_raise)
    monkeypatch.setattr("freqseg.filesystem._RETRY_DELAYS_SECONDS", (0, 0, 0))
    return errors


@pytest.mark.parametrize("code", [5, 32, 33])
def test_sharing_violation_is_retried(tmp_path, queued_errors, code):
    queued_errors += [create_windows_error(code)] * 3
    with atomic_write(tmp_path / "mask.txt") as temporary_path:
        temporary_path.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_persistent_sharing_violation_keeps_the_previous_file(tmp_path, queued_errors):
    (tmp_path / "mask.txt").write_text("old")
    queued_errors += [create_windows_error(32)] * 4
    with pytest.raises(PermissionError), atomic_write(tmp_path / "mask.txt") as temporary_path:
        temporary_path.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_other_errors_are_not_retried(tmp_path, queued_errors):
    (tmp_path / "source").touch()
    queued_errors.append(PermissionError(13, "Permission denied"))
    with pytest.raises(PermissionError):
        replace_file(tmp_path / "source", tmp_path / "target")


def test_failed_directory_replacement_restores_the_previous_directory(tmp_path, queued_errors):
    directory = tmp_path / "labels.zarr"
    (directory / "old").mkdir(parents=True)
    queued_errors += [None, OSError(28, "No space left on device")]
    with pytest.raises(OSError, match="No space"), atomic_write_directory(directory) as staging:
        (staging / "new").mkdir(parents=True)
    assert sorted(tmp_path.rglob("*")) == [directory, directory / "old"]
