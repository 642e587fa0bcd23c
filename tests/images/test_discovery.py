import shutil

import pytest
from pydicom.data import get_testdata_file
from support.image_files import create_empty_files

from freqseg import FreqsegError
from freqseg.images import find_images, find_skipped_files, get_image_stem


def test_every_file_is_an_image_a_mask_a_system_file_or_reported(tmp_path):
    images = ["a/case2.PNG", "a/Case10.jpg", "b c/v.nii.gz", "b c/é图.Tiff"]
    system_files = ["Thumbs.db", "a/._case2.PNG", "__MACOSX/x.png", ".git/x.png"]
    other_files = ["LICENSE", "a/case2_superpixels.png", "cells.nd2", "notes.txt"]
    masks = ["a/case2_mask.png", "masks/Case10.png"]
    create_empty_files(tmp_path, *images, *system_files, *other_files, *masks)
    shutil.copy(get_testdata_file("CT_small.dcm"), tmp_path / "IM0001")
    shutil.copy(get_testdata_file("rtplan.dcm"), tmp_path / "plan.dcm")
    roots = [tmp_path, tmp_path / "a"]
    assert find_images(roots) == [tmp_path / name for name in (*images, "IM0001")]
    skipped_files = find_skipped_files(roots)
    assert {file.path for file in skipped_files} == {
        tmp_path / name for name in (*other_files, "plan.dcm")
    }
    assert [str(file) for file in skipped_files if file.is_image] == [
        f"{tmp_path / 'cells.nd2'}: unsupported file format .nd2"
    ]


def test_missing_path_is_an_error(tmp_path):
    with pytest.raises(FreqsegError, match="gone: no such file"):
        find_images([tmp_path / "gone"])


@pytest.mark.skipif("sys.platform == 'win32'", reason="symbolic links need a privilege")
def test_symbolic_link_cycle_terminates(tmp_path):
    create_empty_files(tmp_path, "a/x.png")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert find_images([tmp_path]) == [tmp_path / "a" / "x.png"]


def test_stems_keep_their_dots(tmp_path):
    stems_by_name = {"a.b.nii.gz": "a.b", "1.2.840.7": "1.2.840.7", "s.OME.TIF": "s"}
    assert {name: get_image_stem(tmp_path / name) for name in stems_by_name} == stems_by_name
