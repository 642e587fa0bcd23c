"""Mask files in the directory layouts of other tools are paired with their images."""

from collections import defaultdict

import numpy as np
import pytest
from support.annotation_sets import (
    HEIGHT,
    WIDTH,
    assert_masks_equal,
    create_noise_image,
    create_rectangle_mask,
    create_two_class_mask,
    import_into_new_study,
    write_image,
    write_json,
)
from support.dicom import read_manifest_rows
from support.images import create_blob

import freqseg
from freqseg.study import list_all_cases


@pytest.mark.parametrize(
    ("image_path", "mask_path"),
    [
        pytest.param("train/a.png", "trainannot/a.png", id="camvid"),
        pytest.param("JPEGImages/a.png", "SegmentationClassPNG/a.png", id="labelme-voc"),
        pytest.param("a.tif", "a_cp_masks.tif", id="cellpose"),
        pytest.param(
            "leftImg8bit/train/ward/a_leftImg8bit.png",
            "gtFine/train/ward/a_gtFine_labelIds.png",
            id="cityscapes",
        ),
    ],
)
def test_mask_file_is_paired_and_is_not_a_case(tmp_path, image_path, mask_path):
    write_image(tmp_path / "data" / image_path, create_noise_image())
    write_image(tmp_path / "data" / mask_path, create_rectangle_mask())
    _, masks = import_into_new_study(tmp_path / "study", tmp_path / "data")
    assert_masks_equal(masks, [create_rectangle_mask()])


@pytest.mark.parametrize(
    "mask_directories", [["SegmentationClass"], ["SegmentationClass", "SegmentationObject"]]
)
def test_voc_classes_follow_the_label_map(tmp_path, mask_directories):
    data, labels = tmp_path / "data", create_two_class_mask()
    colours = np.array([(0, 0, 0), (10, 220, 10), (220, 10, 10)], np.uint8)
    write_image(data / "JPEGImages" / "a.jpg", create_noise_image())
    for name in mask_directories:
        write_image(data / name / "a.png", colours[labels])
    (data / "labelmap.txt").write_text("background:0,0,0::\nvein:10,220,10::\nartery:220,10,10::\n")
    study, masks = import_into_new_study(tmp_path / "study", data)
    assert study.classes == ("vein", "artery")
    assert_masks_equal(masks, [labels])


def test_label_studio_brush_mask_is_paired_by_task_id(tmp_path):
    images, export = tmp_path / "images", tmp_path / "export"
    write_image(images / "a.png", create_noise_image())
    mask_name = "task-12-annotation-4-by-1-tag-ulcer-0.png"
    write_image(export / mask_name, 255 * create_rectangle_mask())
    task = {"id": 12, "data": {"image": "/data/upload/3/9f8e7d6c-a.png"}}
    write_json(export / "project.json", [task | {"annotations": [{"id": 4, "result": []}]}])
    study, masks = import_into_new_study(tmp_path / "study", images, export)
    assert_masks_equal(masks, [create_rectangle_mask()])
    assert study.classes == ("ulcer",)


def test_numbered_mask_files_of_one_image_are_merged(tmp_path):
    data, first, second = tmp_path / "data", create_rectangle_mask(), create_rectangle_mask(top=26)
    for number in (1, 2, 3):
        write_image(data / f"benign ({number}).png", create_noise_image(number))
        write_image(data / f"benign ({number})_mask.png", 255 * first)
    write_image(data / "benign (2)_mask_1.png", 255 * second)
    _, masks = import_into_new_study(tmp_path / "study", data)
    assert all(mask is not None for mask in masks)
    assert_masks_equal([mask > 0 for mask in masks], [first, first | second, first])


def test_nnunet_channel_files_are_one_case(tmp_path):
    data, pixels = tmp_path / "Dataset042_Ulcers", create_noise_image()
    for channel in range(3):
        write_image(data / "imagesTr" / f"a_000{channel}.png", pixels[..., channel])
    write_image(data / "labelsTr" / "a.png", create_rectangle_mask())
    description = {"channel_names": dict(enumerate("RGB")), "labels": {"background": 0, "ulcer": 1}}
    write_json(data / "dataset.json", description | {"file_ending": ".png", "numTraining": 1})
    _, masks = import_into_new_study(tmp_path / "study", data)
    assert_masks_equal(masks, [create_rectangle_mask()])


@pytest.fixture
def roboflow_study(tmp_path):
    """16 source images with three augmented copies each, imported as ground truth."""
    directory, generator = tmp_path / "data" / "train", np.random.default_rng(0)
    for seed in range(16):
        pixels, mask = create_blob(seed, (HEIGHT, WIDTH))
        for axes in ((), (0,), (1,)):
            stem = f"source{seed}_jpg.rf.{generator.bytes(16).hex()}"
            write_image(directory / f"{stem}.jpg", np.flip(pixels, axes))
            write_image(directory / f"{stem}_mask.png", np.flip(mask, axes).astype(np.uint8))
    (directory / "_classes.csv").write_text("Pixel Value, Class\n0, background\n1, ulcer\n")
    study, _ = import_into_new_study(tmp_path / "study", directory.parent, as_reference=True)
    assert len(list_all_cases(study)) == 48
    return study


def test_roboflow_class_names_are_imported(roboflow_study):
    assert roboflow_study.classes == ("ulcer",)


def test_roboflow_copies_share_a_split_and_a_fold(roboflow_study, tmp_path):
    freqseg.export_study(roboflow_study, tmp_path / "export", "folders")
    partitions_by_source = defaultdict(set)
    for row in read_manifest_rows(tmp_path / "export"):
        partitions_by_source[row["name"].partition("_")[0]].add((row["split"], row["fold"]))
    assert [len(partitions) for partitions in partitions_by_source.values()] == [1] * 16


def test_cellpose_renderings_are_not_cases(tmp_path):
    data = tmp_path / "data"
    write_image(data / "a.png", create_noise_image())
    write_image(data / "a_cp_masks.png", create_two_class_mask())
    for name in ("outlines", "flows", "dP", "cellprob", "cp_output"):
        write_image(data / f"a_{name}_cp_masks.png", create_noise_image())
    _, masks = import_into_new_study(tmp_path / "study", data)
    assert_masks_equal(masks, [create_two_class_mask()])


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a_seg.npy", "save the masks as PNG"), ("task-1-annotation-4-by-1-tag-x-0.png", "JSON")],
)
def test_unusable_mask_file_is_skipped_with_advice(tmp_path, name, advice):
    write_image(tmp_path / "data" / "a.png", create_noise_image())
    (tmp_path / "data" / name).touch()
    study = freqseg.open_study(tmp_path / "study", create=True)
    result = freqseg.import_images(study, tmp_path / "data")
    assert (result.case_count, result.errors) == (1, [])
    assert advice in result.skipped[0]
