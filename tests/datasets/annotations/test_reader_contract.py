"""What every registered annotation reader must do."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal
from support.annotation_sets import HEIGHT, WIDTH
from support.annotation_writers import CLASSES, WRITERS, create_object_labels, render_masks

import freqseg
from freqseg.datasets import ANNOTATION_READERS, find_annotations

TEXT_FORMATS = [name for name in ANNOTATION_READERS if name != "dicom-seg"]
TOKEN_PATTERN = re.compile(rb'-?[\d.]+|"[^"]*"')
HOSTILE_TOKENS = [b"-1", b"0", b"1e308", b"99999999999", b"null", b'""', b"[]", b"{}", b'"NaN"']


def assert_project_is_read(directory, format_name):
    annotation_set, masks = render_masks(directory)
    assert (annotation_set.format_name, annotation_set.errors) == (format_name, [])
    assert tuple(entry.name for entry in annotation_set.classes) == CLASSES
    assert masks.keys() == {("a", None), ("b", None)}
    assert_array_equal(masks["a", None].mask.labels, create_object_labels())
    assert masks["a", None].mask.list_objects() == {1: 1, 2: 2, 3: 1}
    assert masks["a", None].overlap_pixel_count == 0
    assert not masks["b", None].mask.labels.any()
    return annotation_set


@pytest.mark.parametrize("format_name", ANNOTATION_READERS)
def test_classes_touching_objects_and_empty_masks_are_read(tmp_path, format_name):
    path = WRITERS[format_name](tmp_path)
    assert path.resolve() in assert_project_is_read(tmp_path, format_name).auxiliary_paths


@pytest.mark.parametrize("format_name", ANNOTATION_READERS)
def test_masks_render_concurrently(tmp_path, format_name):
    WRITERS[format_name](tmp_path)
    image = find_annotations(tmp_path).images[0]
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(image.render_mask, [(HEIGHT, WIDTH)] * 16):
            assert_array_equal(result.mask.labels, create_object_labels())


@pytest.mark.parametrize("format_name", TEXT_FORMATS)
def test_bom_and_crlf_are_read(tmp_path, format_name):
    path = WRITERS[format_name](tmp_path)
    path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert_project_is_read(tmp_path, format_name)


@pytest.mark.parametrize("format_name", [name for name in TEXT_FORMATS if name != "yolo"])
def test_utf16_is_read(tmp_path, format_name):
    path = WRITERS[format_name](tmp_path)
    path.write_text(path.read_text(), encoding="utf-16")
    assert_project_is_read(tmp_path, format_name)


@pytest.mark.parametrize("format_name", ANNOTATION_READERS)
def test_missing_image_is_reported_and_the_other_is_read(tmp_path, format_name):
    path = WRITERS[format_name](tmp_path)
    [image_path] = [path for path in tmp_path.rglob("a.*") if path.suffix in (".png", ".dcm")]
    image_path.unlink()
    annotation_set, masks = render_masks(tmp_path)
    assert list(masks) == [("b", None)]
    assert annotation_set.errors
    assert all(error.startswith(str(path.resolve())) for error in annotation_set.errors)


@pytest.mark.parametrize("format_name", [name for name in ANNOTATION_READERS if name != "yolo"])
def test_truncated_file_is_reported_and_gives_no_partial_mask(tmp_path, format_name):
    path = WRITERS[format_name](tmp_path)
    path.write_bytes(path.read_bytes()[:-40])
    annotation_set, masks = render_masks(tmp_path)
    assert ("a", None) not in masks
    [error] = annotation_set.errors
    assert path.name in error
    assert "\n" not in error


@pytest.mark.parametrize("format_name", ANNOTATION_READERS)
def test_reading_can_be_cancelled(tmp_path, format_name):
    WRITERS[format_name](tmp_path)
    updates = []
    with pytest.raises(freqseg.Cancelled):
        find_annotations(tmp_path, on_progress=updates.append, cancelled=lambda: bool(updates))


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
@pytest.mark.parametrize("format_name", ANNOTATION_READERS)
def test_mutated_file_gives_a_valid_mask_or_a_user_error(tmp_path, format_name):
    path = WRITERS[format_name](tmp_path)
    original = path.read_bytes()
    spans = [match.span() for match in TOKEN_PATTERN.finditer(original)]
    token_edits = st.tuples(st.sampled_from(spans), st.sampled_from(HOSTILE_TOKENS))
    byte_spans = st.integers(0, len(original) - 1).map(lambda start: (start, start + 1))

    @settings(max_examples=60)
    @given(st.lists(token_edits | st.tuples(byte_spans, st.binary(max_size=2)), max_size=3))
    def check_mutation(edits):
        content = original
        for (start, end), replacement in sorted(edits, reverse=True):
            content = content[:start] + replacement + content[end:]
        path.write_bytes(content)
        annotation_set = find_annotations(tmp_path)
        for image in annotation_set.images if annotation_set else []:
            with suppress(freqseg.FreqsegError):
                mask = image.render_mask((HEIGHT, WIDTH)).mask
                assert mask.labels.shape == (HEIGHT, WIDTH)
                assert max(mask.list_objects().values(), default=0) <= len(annotation_set.classes)

    check_mutation()


def test_unrelated_files_are_not_annotations(tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"a": 1}, "features": ["x"]}))
    (tmp_path / "labels" / "README.txt").write_text("12 images of polyps")
    (tmp_path / "a.xml").write_text("<annotation><filename>a.png</filename></annotation>")
    (tmp_path / "broken.json").write_bytes(b"\xff\x00{")
    assert find_annotations(tmp_path) is None
