"""Classes, instances and ignore values are stated, never guessed."""

import json

import numpy as np
import pytest
from support.image_files import create_bars, write_image

from freqseg import AmbiguousMask, read_mask
from freqseg.images import IGNORE_LABEL, parse_read_as


def assert_ambiguous(path, *choices):
    with pytest.raises(AmbiguousMask, match=rf"{path.name}: .*mask-legend\.csv") as raised:
        read_mask(path)
    assert raised.value.choices == choices


def test_consecutive_labels_of_varying_count_are_ambiguous(tmp_path):
    for index, label_count in enumerate([5, 4, 5, 3, 5, 4]):
        path = write_image(tmp_path / f"{index}.png", create_bars(*range(1, label_count + 1)))
    assert_ambiguous(path, "labels", "instances")
    for read_as in ("labels", "instances"):
        mask = read_mask(path, read_as=read_as)
        assert (mask.instances, parse_read_as(mask.conversion)) == (read_as == "instances", read_as)
    (tmp_path / "mask-legend.csv").write_text("Read as,instances\n")
    assert read_mask(path).instances


def test_a_few_labels_are_classes(tmp_path):
    paths = [
        write_image(tmp_path / f"{top}.png", create_bars(*range(top + 1))) for top in (1, 2, 3)
    ]
    assert not any(read_mask(path).instances for path in paths)


@pytest.mark.parametrize(("count", "dtype"), [(40, "u1"), (255, "u1"), (400, "u2")])
@pytest.mark.parametrize("name", ["instance_masks/a.png", "a_cp_masks.png", "testA_3_anno.png"])
def test_layout_that_states_instances_keeps_every_id(tmp_path, count, dtype, name):
    ids = np.pad(np.arange(1, count + 1), (0, 400 - count)).reshape(20, 20)
    ids = np.kron(ids, np.pad(np.ones((2, 2), int), 1)).astype(dtype)
    mask = read_mask(write_image(tmp_path / name, ids))
    assert np.array_equal(mask.labels, ids)
    assert mask.instances
    assert_ambiguous(write_image(tmp_path / "other" / "a.png", ids), "labels", "instances")


def test_a_colour_for_each_object_is_ambiguous(tmp_path):
    for seed in range(25):
        shades = np.random.default_rng(seed).integers(40, 255, (4, 3), np.uint8)
        path = write_image(
            tmp_path / f"{seed}.png", (shades * np.eye(4, 3, -1, np.uint8))[create_bars(1, 2, 3)]
        )
    assert_ambiguous(path, "labels", "instances")
    assert np.array_equal(read_mask(path, read_as="instances").labels, create_bars(3, 2, 1))


def test_255_beside_small_labels_is_ambiguous_in_every_file_of_the_set(tmp_path):
    path = write_image(tmp_path / "a.png", create_bars(1, 2, 255))
    only_255_path = write_image(tmp_path / "b.png", create_bars(0, 0, 255))
    for member in (path, only_255_path):
        assert_ambiguous(member, "labels", "ignore-255", "binary")
        assert np.array_equal(read_mask(member, read_as="ignore-255").ignored, create_bars(0, 0, 1))


def test_nnunet_ignore_label_is_not_foreground(tmp_path):
    labels = {"background": 0, "lesion": 1, "ignore": 2}
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    mask = read_mask(write_image(tmp_path / "labelsTr" / "a.png", create_bars(1, 2)))
    assert np.array_equal(mask.labels, create_bars(1, 0))
    assert mask.class_names == ("lesion",)
    assert mask.to_labelled_mask().labels[5, 18] == IGNORE_LABEL


@pytest.mark.parametrize("name", ["SegmentationClass/a.png", "masks/a.png"])
def test_voc_void_index_is_not_a_class(tmp_path, name):
    palette = np.zeros((256, 3), np.uint8)
    palette[[15, 255]] = (192, 128, 128), (224, 224, 192)
    mask = read_mask(write_image(tmp_path / name, create_bars(15, 255), palette))
    assert np.array_equal(mask.labels, create_bars(15, 0))
    assert np.array_equal(mask.ignored, create_bars(0, 1))


def test_voc_object_ids_get_the_classes_of_the_label_map(tmp_path):
    (tmp_path / "labelmap.txt").write_text("# label:color\nvein:0,200,0::\nartery:200,0,0::\n")
    colours = np.array([(0, 0, 0), (0, 200, 0), (200, 0, 0), (0, 0, 200)], np.uint8)
    path = write_image(tmp_path / "SegmentationClass/a.png", colours[create_bars(2, 1, 2)])
    write_image(tmp_path / "SegmentationObject/a.png", colours[create_bars(1, 2, 3)])
    assert np.array_equal(read_mask(path).labels, create_bars(2, 1, 2))
    mask = read_mask(path, read_as="instances")
    assert (mask.class_names, mask.class_colours[1]) == (("vein", "artery"), (0, 200, 0))
    assert mask.to_labelled_mask().list_objects() == {1: 1, 2: 2, 3: 2}
    assert np.array_equal(mask.to_labelled_mask().class_labels, create_bars(2, 1, 2))


def test_interpolated_labels_get_no_rim_of_another_class(tmp_path):
    values = 3.0 * create_bars(1, 1)
    values[2:10, 1], values[2:10, 10] = 1.0, 2.2
    path = write_image(tmp_path / "a.tif", values.astype(np.float32))
    assert_ambiguous(path, "labels")
    assert read_mask(path, read_as="labels").labels[5, [1, 5, 10]].tolist() == [0, 3, 3]


def test_cityscapes_instance_ids_encode_their_classes(tmp_path):
    ids = np.array([0, 3, 2000, 2001], np.uint16)[create_bars(1, 2, 3)]
    mask = read_mask(write_image(tmp_path / "a_gtFine_instanceIds.png", ids)).to_labelled_mask()
    assert np.array_equal(mask.class_labels, create_bars(3, 2, 2))
    assert len(mask.list_objects()) == 3


def test_voc_classes_without_object_ids_are_split_into_components_on_request(tmp_path):
    path = write_image(tmp_path / "SegmentationClass" / "a.png", create_bars(5, 5, 2))
    assert read_mask(path, read_as="instances").object_classes == {1: 2, 2: 5, 3: 5}


def test_voc_colours_without_a_label_map_are_their_standard_classes(tmp_path):
    colours = np.array([(0, 128, 0), (192, 128, 128), (224, 224, 192)], np.uint8)
    path = write_image(tmp_path / "SegmentationClass/a.png", colours[create_bars(1, 2)])
    expected = np.array([2, 15, IGNORE_LABEL])[create_bars(1, 2)]
    assert np.array_equal(read_mask(path).to_labelled_mask().labels, expected)
