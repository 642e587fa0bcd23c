"""Exports preserve the depth, channels and timing of their sources, and outlive them."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.dicom import (
    approve_mask,
    create_approved_study,
    create_study_from_images,
    read_manifest_rows,
)
from support.directories import read_directory_contents
from support.studies import SHAPE, create_stripe_mask, save_stripe_edit
from support.videos import create_numbered_frame, write_video

from freqseg.errors import FreqsegError
from freqseg.export import FORMATS, export_study
from freqseg.images import read_image, read_source_pixels
from freqseg.study import PrivacySettings, RedactionRegion, list_all_cases, purge_case

DEEP_FORMATS = [name for name, exporter_class in FORMATS.items() if exporter_class.keeps_depth]


@pytest.fixture
def exported_study(tmp_path):
    study = create_approved_study(tmp_path, [create_stripe_mask(3), create_stripe_mask(4)])
    export_study(study, tmp_path / "out")
    return study


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("?")])
def test_reexport_retains_a_case_whose_source_is_unreadable(exported_study, tmp_path, damage):
    expected = read_directory_contents(tmp_path / "out" / "train")
    damage(list_all_cases(exported_study)[0].location.path)
    for _ in range(2):
        [error] = export_study(exported_study, tmp_path / "out").problems
        assert "previously exported files are kept" in error
    assert len(read_manifest_rows(tmp_path / "out")) == 2
    assert read_directory_contents(tmp_path / "out" / "train") == expected


@pytest.mark.parametrize("change", ["withdrawn", "redacted", "classes"])
def test_reexport_never_deletes_the_last_copy_of_an_image(exported_study, tmp_path, change):
    case, expected = list_all_cases(exported_study)[0], read_directory_contents(tmp_path / "out")
    if change == "withdrawn":
        save_stripe_edit(exported_study, case.id, 9)
    elif change == "redacted":
        PrivacySettings(blanks=(RedactionRegion(0, 0, 50, 50),)).save_to_study(exported_study)
    else:
        exported_study.save_settings(classes=["first", "second"])
    case.location.path.unlink()
    with pytest.raises(FreqsegError, match="would delete its last copy"):
        export_study(exported_study, tmp_path / "out")
    assert read_directory_contents(tmp_path / "out") == expected
    purge_case(exported_study, case.id)
    export_study(exported_study, tmp_path / "out")
    assert not list((tmp_path / "out").rglob("case0.*"))


def create_deep_study(root, dtype, channel_count):
    pixels = np.random.default_rng(0).integers(0, 4096, (channel_count, *SHAPE)).astype(dtype)
    (root / "data").mkdir()
    tifffile.imwrite(
        root / "data/scan.tif", pixels, photometric="minisblack", metadata={"axes": "CYX"}
    )
    study = create_study_from_images(root)
    approve_mask(study, list_all_cases(study)[0], create_stripe_mask(5))
    return study, np.moveaxis(pixels, 0, -1).squeeze()


@pytest.mark.parametrize("format_name", DEEP_FORMATS)
@pytest.mark.parametrize(("dtype", "channel_count"), [("uint16", 1), ("float32", 2), ("uint16", 3)])
def test_export_preserves_depth_and_channels(tmp_path, format_name, dtype, channel_count):
    study, expected = create_deep_study(tmp_path, dtype, channel_count)
    directory = export_study(study, tmp_path / "out", format_name).directory
    actual = read_source_pixels(directory / read_manifest_rows(directory)[0]["image"])
    assert actual.dtype == expected.dtype
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("options", [["--display-pixels"], ["--format", "yolo"]])
def test_displayed_pixels_are_written_on_request_or_if_required(tmp_path, run_command, options):
    study, _ = create_deep_study(tmp_path, "uint16", 1)
    assert run_command("export", study.directory, "--out", tmp_path / "out", *options)[0] == 0
    with Image.open(tmp_path / "out" / read_manifest_rows(tmp_path / "out")[0]["image"]) as image:
        assert np.array_equal(image, read_image(tmp_path / "data/scan.tif").pixels)


def test_manifest_has_frame_timestamps(tmp_path):
    (tmp_path / "data").mkdir()
    frames = [create_numbered_frame(index) for index in range(3)]
    write_video(tmp_path / "data" / "clip.mp4", frames, times_ms=[0, 40, 130])
    study = create_study_from_images(tmp_path)
    for case in list_all_cases(study):
        approve_mask(study, case, np.ones((48, 96), np.uint16))
    export_study(study, tmp_path / "out")
    timestamps = [float(row["time_s"]) for row in read_manifest_rows(tmp_path / "out")]
    assert timestamps == pytest.approx([0, 0.04, 0.13])
