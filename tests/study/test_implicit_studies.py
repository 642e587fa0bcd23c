import numpy as np
import pytest
from support.images import create_blob
from support.studies import (
    create_stripe_mask,
    get_stripe_width,
    load_case_pixels,
    save_stripe_edit,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.study import Edit, ImageLocation, WriteQueue, list_all_cases, open_paths, open_pixels


@pytest.fixture
def image_directory(tmp_path):
    for seed, name in enumerate(["left/a.png", "left/b.png", "right/a.png"]):
        write_random_image(tmp_path / "clinic" / name, seed)
    return tmp_path / "clinic"


def edit_image(path, width):
    open_result = open_paths([path])
    save_stripe_edit(
        open_result.study, load_case_pixels(open_result.study, open_result.case.id).id, width
    )
    return open_result


def get_stripe_widths(path):
    study = open_paths([path]).study
    return {
        "/".join(case.location.path.parts[-2:]): get_stripe_width(study, case.id)
        for case in list_all_cases(study)
    }


@pytest.mark.parametrize("first_path", ["left/a.png", "left", "."])
@pytest.mark.parametrize("second_path", ["left/a.png", "left", ".", "right/../left"])
def test_edits_are_found_through_any_path(
    image_directory, isolated_data_directory, first_path, second_path
):
    edit_image(image_directory / first_path, 4)
    assert get_stripe_widths(image_directory / second_path)["left/a.png"] == 4
    assert len(list(isolated_data_directory.glob("studies/*"))) == 1
    assert all(path.suffix == ".png" or path.is_dir() for path in image_directory.rglob("*"))


def test_reopening_returns_the_last_case(image_directory):
    study = open_paths([image_directory]).study
    last_case = list_all_cases(study)[2]
    study.save_settings(last_case=last_case.id)
    assert open_paths([image_directory]).case == open_paths([study.database_path]).case == last_case
    assert open_paths([image_directory / "right"]).case.location.path.parent.name == "right"


def test_parent_directory_merges_studies_and_deletes_only_their_databases(
    image_directory, isolated_data_directory
):
    open_result = [
        edit_image(image_directory / "left", 4),
        edit_image(image_directory / "right", 5),
    ]
    for result in open_result:
        (result.study.directory / "report.html").write_text("mine")
    assert get_stripe_widths(image_directory) == {
        "left/a.png": 4,
        "left/b.png": None,
        "right/a.png": 5,
    }
    assert len(list(isolated_data_directory.glob("studies/*/study.sqlite"))) == 1
    assert len(list(isolated_data_directory.glob("studies/*/report.html"))) == 2
    # Another process still has a handle on the study that was merged and deleted.
    queue, head = WriteQueue(), list_all_cases(open_paths([image_directory]).study)
    head = next(case.heads[1] for case in head if case.id == open_result[1].case.id)
    queue.enqueue_edit(
        open_result[1].study, Edit(open_result[1].case.id, create_stripe_mask(6), head), print
    )
    assert queue.flush_writes()
    assert get_stripe_widths(image_directory / "right")["right/a.png"] == 6


def test_studies_with_different_classes_are_not_merged(image_directory):
    for name, width in (("left", 4), ("right", 5)):
        edit_image(image_directory / name, width).study.save_settings(classes=[name])
    with pytest.raises(FreqsegError, match="one at a time"):
        open_paths([image_directory])
    assert get_stripe_widths(image_directory / "right") == {"right/a.png": 5}


@pytest.mark.parametrize("second_path", ["renamed", "renamed/a.png", "renamed/b.png", "."])
def test_renamed_directory_is_relinked(image_directory, second_path):
    edit_image(image_directory / "left", 4)
    edit_image(image_directory / "right", 5)
    (image_directory / "left").rename(image_directory / "renamed")
    open_paths([image_directory / second_path])
    actual = get_stripe_widths(image_directory / "renamed")
    assert actual["renamed/a.png"] == 4
    assert "left/a.png" not in actual


def test_different_images_with_equal_names_get_no_masks(image_directory, tmp_path):
    edit_image(image_directory / "left", 4)
    moved_directory = image_directory.rename(tmp_path / "unplugged")
    assert get_stripe_widths(write_random_image(tmp_path / "other" / "a.png", 99)) == {
        "other/a.png": None
    }
    assert get_stripe_widths(moved_directory.rename(image_directory) / "left")["left/a.png"] == 4


def test_damaged_study_does_not_block_other_images(image_directory):
    edit_image(image_directory / "left", 4).study.database_path.write_bytes(b"damaged" * 99)
    assert get_stripe_widths(image_directory / "right") == {"right/a.png": None}


def test_array_is_matched_by_file_or_by_pixels(image_directory):
    location = ImageLocation(image_directory / "left" / "a.png")
    edit_image(location.path, 4)
    open_result, _ = open_pixels(create_blob(0, (24, 32))[0], "a", location)
    assert get_stripe_width(open_result.study, open_result.case.id) == 4
    flipped_pixels = np.flipud(create_blob(0, (24, 32))[0])
    embedded_result, _ = open_pixels(flipped_pixels, "flipped", location)
    assert embedded_result.case.heads[1] is None
    save_stripe_edit(embedded_result.study, embedded_result.case.id, 7)
    reopen_result, _ = open_pixels(flipped_pixels.copy(), "renamed", None)
    assert get_stripe_width(reopen_result.study, reopen_result.case.id) == 7


def test_empty_directory_creates_no_study(tmp_path, isolated_data_directory):
    with pytest.raises(FreqsegError, match="contains no images"):
        open_paths([tmp_path])
    assert not list(isolated_data_directory.glob("studies/*"))
