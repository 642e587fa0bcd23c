import json

import cv2
import numpy as np
import pytest
from support.image_files import (
    SERIES_AFFINE,
    create_bars,
    create_empty_files,
    create_noise,
    write_dicom_series,
    write_image,
    write_nifti,
)

from freqseg import FreqsegError, pair_images, probe, read_image, read_mask, save_mask
from freqseg.datasets import find_unpaired_masks, match_masks, read_class_names, read_pair_mask
from freqseg.images import get_image_stem
from freqseg.metrics import compute_dice


def list_relative_pairs(root):
    def get_relative_name(path):
        return path and path.relative_to(root).as_posix()

    pairs = pair_images(root)
    return [
        (get_relative_name(pair.image), get_relative_name(pair.mask), pair.split) for pair in pairs
    ]


def write_mask_parts(root, image_name, bars_by_name):
    write_image(root / image_name, create_noise(12, 36))
    for name, bars in bars_by_name.items():
        write_image(root / name, create_bars(*bars) * 255)


@pytest.mark.parametrize(
    "layout",
    [
        [("images/a.jpg", "masks/A.png", None), ("images/b.jpg", None, None)],
        [("1.png", "1_Annotation.png", None), ("1_2.png", "1_2_Annotation.png", None)],
        [("x/Original/1.tif", "x/Ground Truth/1.tif", None)],
        [("Test_Data/i_1.jpg", "Test_Part1_GroundTruth/i_1_segmentation.png", None)],
        [("p1/image.png", "p1/mask.png", None), ("p2/image.png", "p2/mask.png", None)],
        [("img_01.png", "mask_01.png", None), ("img_02.png", "mask_02.png", None)],
        [("images/p1/0.png", "labels/p1/0.png", None), ("images/p2/0.png", None, None)],
        [(f"{split}/images/0.png", f"{split}/masks/0.png", split) for split in ("test", "val")],
        [
            (f"images/{split}/0.png", f"annotations/{split}/0.png", split)
            for split in ("train", "val")
        ],
        [(f"{split}/0.png", f"{split}annot/0.png", split) for split in ("train", "val")],
        [("a/CT.nrrd", "a/Segmentation.seg.nrrd", None), ("b/CT.nrrd", None, None)],
    ],
)
def test_layout_is_paired(tmp_path, layout):
    create_empty_files(
        tmp_path, *(name for image, mask, _ in layout for name in (image, mask) if name)
    )
    assert list_relative_pairs(tmp_path) == layout


def test_previews_and_object_masks_are_neither_images_nor_unpaired(tmp_path):
    stem = "train/city/a"
    names = [f"gtFine/{stem}_gtFine_{kind}.png" for kind in ("labelIds", "instanceIds", "color")]
    create_empty_files(tmp_path, f"leftImg8bit/{stem}_leftImg8bit.png", *names)
    assert list_relative_pairs(tmp_path) == [
        (f"leftImg8bit/{stem}_leftImg8bit.png", names[0], "train")
    ]
    assert find_unpaired_masks(tmp_path) == []


def test_masks_of_another_directory_are_paired_and_strays_listed(tmp_path):
    create_empty_files(tmp_path, "a.png", "b.png", "drawn/a.png", "drawn/c.png")
    pairs = pair_images(tmp_path, tmp_path / "drawn")
    expected = [("a.png", tmp_path / "drawn/a.png"), ("b.png", None)]
    assert [(pair.image.name, pair.mask) for pair in pairs] == expected
    assert find_unpaired_masks(tmp_path, tmp_path / "drawn") == [tmp_path / "drawn/c.png"]


@pytest.mark.parametrize(
    "names", [("a_gt.png", "a_mask.png"), ("masks/expert A/a.png", "masks/expert B/a.png")]
)
def test_two_masks_for_one_image_are_an_error(tmp_path, names):
    create_empty_files(tmp_path, "a.png", *names)
    with pytest.raises(FreqsegError, match=r"both .*\.png and .*\.png may be its mask"):
        pair_images(tmp_path)


def test_numbered_mask_files_are_one_class_or_separate_objects(tmp_path):
    write_mask_parts(tmp_path, "a.png", {"a_mask.png": (1, 0, 0), "a_mask_1.png": (0, 0, 1)})
    (pair,) = pair_images(tmp_path)
    assert np.array_equal(read_pair_mask(pair).labels, create_bars(1, 0, 1))
    assert np.array_equal(read_pair_mask(pair, read_as="instances").labels, create_bars(1, 0, 2))


def test_mask_files_that_mostly_overlap_are_rejected(tmp_path):
    write_mask_parts(tmp_path, "a.png", {"a_mask.png": (1, 1, 1), "a_mask_1.png": (0, 1, 1)})
    with pytest.raises(FreqsegError, match=r"a_mask_1\.png: mostly overlaps"):
        read_pair_mask(pair_images(tmp_path)[0])


def test_class_directories_are_merged_with_the_smaller_structure_on_top(tmp_path):
    write_mask_parts(
        tmp_path, "images/a.png", {"masks/cup/a.png": (0, 1, 0), "masks/disc/a.png": (1, 1, 1)}
    )
    write_mask_parts(tmp_path, "images/b.png", {"masks/disc/b.png": (1, 0, 0)})
    first, second = map(read_pair_mask, pair_images(tmp_path))
    assert np.array_equal(
        [first.labels, second.labels], [create_bars(2, 1, 2), create_bars(2, 0, 0)]
    )
    assert first.class_names == second.class_names == ("cup", "disc")
    assert "64 pixels in several files" in first.conversion


def test_one_file_per_object_gives_instances(tmp_path):
    write_mask_parts(
        tmp_path, "c/images/c.png", {"c/masks/x.png": (1, 0, 0), "c/masks/y.png": (0, 1, 0)}
    )
    mask = read_pair_mask(*pair_images(tmp_path))
    assert np.array_equal(mask.labels, create_bars(1, 2, 0))
    assert mask.instances


@pytest.mark.parametrize(
    "name", ["p1/seg.nii", "p1/CT/mask.nii", "p1/CT_seg.nii", "p1/labels/CT.nii"]
)
def test_volume_mask_is_paired_with_every_slice_of_its_series(tmp_path, name):
    labels = create_noise(3, 5, 6) % 3
    slice_paths = write_dicom_series(tmp_path / "p1" / "CT", create_noise(3, 5, 6))
    write_nifti(tmp_path / name, labels, SERIES_AFFINE)
    pairs = pair_images(tmp_path)
    assert [pair.image for pair in pairs] == slice_paths
    assert np.array_equal([read_pair_mask(pair).labels for pair in pairs], labels)


def test_ome_zarr_image_is_paired_with_its_label_image(tmp_path):
    image_path = tmp_path / "a.ome.zarr"
    save_mask(image_path, create_noise(12, 24))
    metadata_path = image_path / "zarr.json"
    metadata_path.write_text(metadata_path.read_text().replace("image-label", "unused"))
    save_mask(tmp_path / "cells.zarr", create_bars(2, 1), ["nucleus", "cell"])
    (image_path / "labels").mkdir()
    (tmp_path / "cells.zarr").rename(image_path / "labels" / "cells")
    mask = read_pair_mask(*pair_images(tmp_path))
    assert np.array_equal(mask.labels, create_bars(2, 1))
    assert mask.class_names == ("nucleus", "cell")


def test_nnunet_directory_gives_splits_and_class_names(tmp_path):
    stems = ["imagesTr/a_0000", "imagesTr/a_0001", "imagesTr/b_0000", "imagesTs/c_0000"]
    create_empty_files(tmp_path, *(f"{stem}.png" for stem in [*stems, "labelsTr/a", "labelsTr/b"]))
    labels = {"background": 0, "wall": 2, "cavity": 1, "ignore": 3}
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    (tmp_path / "splits_final.json").write_text(json.dumps([{"train": ["b"], "val": ["a"]}]))
    expected = [("labelsTr/a.png", "val"), ("labelsTr/b.png", "train"), (None, "test")]
    assert [(mask, split) for _, mask, split in list_relative_pairs(tmp_path)] == expected
    assert read_class_names(tmp_path) == ("cavity", "wall")


def test_matching_masks_lists_the_unmatched(tmp_path):
    create_empty_files(tmp_path, "p/1.png", "p/2_pred.png", "p/3.png")
    create_empty_files(
        tmp_path, *(f"t/{stem}{affix}.bmp" for stem in "124" for affix in ("", "_anno"))
    )
    matches = match_masks(tmp_path / "p", tmp_path / "t")
    expected = [("1.png", "1_anno.bmp"), ("2_pred.png", "2_anno.bmp")]
    assert [(first.name, second.name) for first, second in matches.pairs] == expected
    unmatched = matches.only_first + matches.only_second
    assert [path.name for path in unmatched] == ["3.png", "4_anno.bmp"]
    paths = (tmp_path / "p/3.png", tmp_path / "t/1.bmp")
    assert match_masks(*paths).pairs == [paths]


@pytest.mark.parametrize(
    "name", ["kvasir-seg", "hc18", "cvc-clinicdb", "glas", "ddti", "isic2017", "camus"]
)
def test_published_masks_match_their_prepared_copies(public_data, name):
    pairs = pair_images(public_data / "as-published" / name)
    assert len(pairs) == (3 if name == "isic2017" else 5)
    prepared_paths = {
        get_image_stem(path): path for path in (public_data / name / "masks").iterdir()
    }
    for pair in pairs:
        frame = 0 if probe(pair.image).kind == "stack" else None
        mask = read_pair_mask(pair, frame)
        assert mask.labels.shape == read_image(pair.image, frame).pixels.shape[:2]
        assert get_image_stem(pair.mask).startswith(get_image_stem(pair.image))
        assert mask.instances == (name == "glas")
        assert 0.02 < (mask.labels > 0).mean() < 0.9
        if name != "glas":
            assert mask.labels.max() == (3 if name == "camus" else 1)
        if prepared_path := prepared_paths.get(get_image_stem(pair.image)):
            prepared = read_mask(prepared_path)
            size = prepared.labels.shape[::-1]
            resized = cv2.resize(mask.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
            assert prepared.instances == mask.instances
            assert compute_dice(resized > 0, prepared.labels > 0) > 0.97
