import shutil
import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image
from support.directories import list_changed_paths, read_directory_contents
from support.images import create_blob, write_blobs
from support.studies import decide_case, write_random_image
from support.write_backs import (
    SHAPE,
    create_box_mask,
    find_case,
    import_dataset,
    read_pixels,
    save_correction,
)

import freqseg
from freqseg.errors import FreqsegError
from freqseg.study import (
    RevisionKind,
)
from freqseg.writeback import list_backups, roll_back, write_back


def test_only_approved_corrections_are_written_and_rolled_back(study, dataset, run_command):
    save_correction(study, find_case(study, "case1"), create_box_mask(), verdict=None)
    decide_case(study, find_case(study, "case2").id)
    old_contents = read_directory_contents(dataset)
    stdout = run_command("write-back", study.directory, dataset)[1]
    added_count = np.count_nonzero(create_box_mask() > create_blob(0)[1])
    assert f"case0.png (replaced): +{added_count} -" in stdout
    assert "1 edited masks are not approved" in stdout
    assert read_directory_contents(dataset) == old_contents
    assert run_command("write-back", study.directory, dataset, "--yes")[0] == 0
    assert list_changed_paths(old_contents, dataset) == ["masks/case0.png"]
    assert np.array_equal(read_pixels(dataset / "masks" / "case0.png"), create_box_mask(255))
    with ZipFile(*list_backups(study)) as archive:
        assert archive.read("replaced/masks/case0.png") == old_contents[Path("masks/case0.png")]
    assert not freqseg.write_back(study, dataset).changes
    assert run_command("write-back", study.directory, "--roll-back")[0] == 0
    assert read_directory_contents(dataset) == old_contents
    assert run_command("write-back", study.directory, "--roll-back")[0] == 1


def test_unreviewed_mask_is_replaced_only_with_overrule(study, dataset, tmp_path):
    Image.fromarray(np.uint8(create_box_mask(255)[::-1])).save(dataset / "masks" / "case0.png")
    other = import_dataset(tmp_path / "other", dataset / "images")
    save_correction(
        other, find_case(other, "case1"), create_box_mask(), kind=RevisionKind.PREDICTION
    )
    for item, cause in ((study, "changed since its import"), (other, "never imported")):
        assert cause in write_back(item, dataset).problems[0]
        assert len(write_back(item, dataset, overrule=True).changes) == 1


def test_dataset_copy_is_matched_by_name_and_pixels(study, dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    save_correction(study, find_case(study, "case1"), create_box_mask())
    write_random_image(copy / "images" / "case1.png", 99, SHAPE)
    old_contents = read_directory_contents(copy)
    write_back(study, copy / "images", copy / "masks")
    assert list_changed_paths(old_contents, copy) == ["masks/case0.png"]


@pytest.mark.parametrize("changed", ["file", "study"])
def test_stale_preview_is_not_applied(study, dataset, changed):
    preview = write_back(study, dataset, dry_run=True)
    if changed == "file":
        Image.fromarray(np.uint8(create_box_mask(255)[::-1])).save(dataset / "masks" / "case0.png")
    else:
        save_correction(study, find_case(study, "case0"), create_box_mask()[::-1], verdict=None)
    old_contents = read_directory_contents(dataset)
    with pytest.raises(FreqsegError, match="since the preview"):
        preview.apply()
    assert read_directory_contents(dataset) == old_contents


def test_failure_during_the_write_changes_no_file(study, dataset, monkeypatch):
    save_correction(study, find_case(study, "case1"), create_box_mask())
    old_contents, replace = read_directory_contents(dataset), Path.replace

    def replace_unless_locked(source, target):
        if target.name == "case1.png":
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(FreqsegError, match=r"case1\.png: could not be replaced"):
        write_back(study, dataset)
    assert (read_directory_contents(dataset), list_backups(study)) == (old_contents, [])


def test_roll_back_never_loses_a_later_change(study, dataset):
    write_back(study, dataset)
    (dataset / "masks" / "case0.png").write_bytes(b"later work")
    with pytest.raises(FreqsegError, match="has changed since the write-back"):
        roll_back(study)
    assert (dataset / "masks" / "case0.png").read_bytes() == b"later work"


def test_symlink_target_is_not_modified(study, dataset, tmp_path):
    mask = dataset / "masks" / "case0.png"
    original = mask.rename(tmp_path / "original.png")
    mask.symlink_to(original)
    old_contents = original.read_bytes()
    write_back(study, dataset)
    assert original.read_bytes() == old_contents != mask.read_bytes()
    roll_back(study)
    assert mask.readlink() == original


@settings(max_examples=6)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(10, 99)), min_size=1, max_size=4))
def test_write_backs_roll_back_in_reverse_order(edits):
    with tempfile.TemporaryDirectory() as temporary_directory:
        dataset = write_blobs(Path(temporary_directory, "data"), 3)
        study, states = import_dataset(Path(temporary_directory), dataset), []
        for index, seed in edits:
            old_contents = read_directory_contents(dataset)
            save_correction(study, find_case(study, f"case{index}"), create_blob(seed)[1])
            states += [old_contents] * bool(write_back(study, dataset).changes)
            assert np.array_equal(
                read_pixels(dataset / f"masks/case{index}.png") > 0, create_blob(seed)[1]
            )
        for state in reversed(states):
            roll_back(study)
            assert read_directory_contents(dataset) == state
