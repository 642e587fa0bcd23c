"""Matching annotation files to images, ambiguous inputs, and the limits on files."""

import json

import pytest
from hypothesis import given, strategies as st
from support.annotation_sets import HEIGHT, WIDTH, create_noise_image, write_image, write_json
from support.annotation_writers import (
    create_coco_document,
    write_coco,
    write_cvat,
    write_images,
    write_labelme,
)

from freqseg import FreqsegError
from freqseg.datasets import AmbiguousAnnotations, find_annotations
from freqseg.datasets.annotations import parsing


def test_equal_file_names_are_matched_within_their_split(tmp_path):
    (tmp_path / "annotations").mkdir()
    for subset in ("train2017", "val2017"):
        write_images(tmp_path / subset)
        write_json(tmp_path / "annotations" / f"instances_{subset}.json", create_coco_document())
    write_json(tmp_path / "annotations" / "person_keypoints_val2017.json", create_coco_document())
    images = find_annotations(tmp_path).images
    assert [(image.path.parent.name, image.split) for image in images] == [
        *[("train2017", "train")] * 2,
        *[("val2017", "val")] * 2,
    ]
    subset = find_annotations(tmp_path / "val2017", tmp_path / "annotations")
    assert {image.annotation_path.name for image in subset.images} == {"instances_val2017.json"}
    assert "none of its 2 images" in subset.errors[0]
    assert len(find_annotations(tmp_path / "annotations" / "instances_val2017.json").images) == 2


def test_reference_that_matches_two_images_is_reported(tmp_path):
    path = write_coco(tmp_path / "first").rename(tmp_path / "objects.json")
    write_image(tmp_path / "second" / "a.png", create_noise_image())
    write_image(tmp_path / "masks" / "b.png", create_noise_image())
    annotation_set = find_annotations(tmp_path, path)
    assert [image.path.parts[-2:] for image in annotation_set.images] == [("first", "b.png")]
    assert "a.png matches both" in annotation_set.errors[0]


def test_reference_outside_the_images_is_not_followed(tmp_path):
    path = write_coco(tmp_path / "data")
    write_image(tmp_path / "other.png", create_noise_image())
    path.write_text(path.read_text().replace("a.png", "../other.png"))
    assert [image.path.name for image in find_annotations(tmp_path / "data").images] == ["b.png"]


def test_two_formats_require_a_choice(tmp_path):
    coco_path, _ = write_coco(tmp_path), write_labelme(tmp_path)
    with pytest.raises(AmbiguousAnnotations, match=r"COCO .* and labelme") as error_info:
        find_annotations(tmp_path)
    assert list(error_info.value.choices) == ["coco", "labelme"]
    assert find_annotations(tmp_path, coco_path).format_name == "coco"
    assert find_annotations(tmp_path, format_name="labelme").format_name == "labelme"


def test_two_files_for_one_image_are_combined_only_if_their_classes_differ(tmp_path):
    square = [[0, 0, 4, 0, 4, 4, 0, 4]]
    write_coco(tmp_path, [("polyp", square)])
    write_json(tmp_path / "second.json", create_coco_document([("ulcer", [[8, 8, 20, 8, 20, 20]])]))
    mask = find_annotations(tmp_path).images[0].render_mask((HEIGHT, WIDTH)).mask
    assert mask.list_objects() == {1: 1, 2: 2}
    write_json(tmp_path / "second.json", create_coco_document([("polyp", square)]))
    with pytest.raises(AmbiguousAnnotations, match=r"objects\.json and .*second\.json"):
        find_annotations(tmp_path)


def test_resized_image_is_rejected(tmp_path):
    write_coco(tmp_path)
    with pytest.raises(FreqsegError, match="at 64 x 48, but the image is displayed at 48 x 64"):
        find_annotations(tmp_path).images[0].render_mask((WIDTH, HEIGHT))


def test_oversized_file_is_rejected(tmp_path, monkeypatch):
    write_coco(tmp_path)
    monkeypatch.setattr(parsing, "MAX_FILE_BYTES", 100)
    assert "the limit is 100" in find_annotations(tmp_path).errors[0]


def test_deep_nesting_is_rejected(tmp_path):
    path = write_coco(tmp_path / "coco")
    path.write_text(path.read_text()[:-1] + ', "info": ' + "[" * 10**6 + "]" * 10**6 + "}")
    write_cvat(tmp_path / "cvat", "<a>" * 10**5 + "</a>" * 10**5)
    for name in ("coco", "cvat"):
        assert "nested more than 32" in find_annotations(tmp_path / name).errors[0]


def test_xml_entities_are_not_expanded(tmp_path):
    path = write_cvat(tmp_path)
    content = path.read_text().replace("<name>polyp", "<name>&name;")
    path.write_text('<!DOCTYPE annotations [<!ENTITY name "polyp">]>' + content)
    annotation_set = find_annotations(tmp_path)
    assert annotation_set.images == []
    assert "DTD" in annotation_set.errors[0]


@given(st.lists(st.text('[]{}"\\a'), max_size=5), st.integers(31, 34), st.integers(1, 9))
def test_depth_limit_ignores_brackets_in_strings(tmp_path, monkeypatch, texts, depth, chunk_bytes):
    value = texts
    for _ in range(depth - 1):
        value = [*texts, value]
    (path := tmp_path / "nested.json").write_text(json.dumps(value))
    monkeypatch.setattr(parsing, "_CHUNK_BYTES", chunk_bytes)
    values = parsing.AnnotationFile(path).iter_json("")
    if depth <= parsing.MAX_NESTING_DEPTH:
        assert list(values) == [value]
    else:
        with pytest.raises(FreqsegError, match="nested"):
            list(values)
