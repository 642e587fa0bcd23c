"""Importing an export gives the same classes, objects and pixels."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from support.dicom import create_study_from_images, write_dicom
from support.exports import CLASS_NAMES, approve_labelled_mask, create_object_mask

from freqseg.export import FORMATS, export_study
from freqseg.images import IGNORE_LABEL, LabelledMask, read_image
from freqseg.study import import_images, list_all_cases, load_labelled_mask, open_study

# YOLO has one ring per object, so it splits disconnected objects.
FORMATS_WITHOUT_OBJECT_IDS = {"nnunet", "nifti", "yolo"}


@st.composite
def generate_masks(draw):
    """Blocks of 4 x 4 pixels with random labels, so objects touch, have holes and disconnect."""
    blocks = draw(
        arrays(
            np.uint16,
            (6, 8),
            elements=st.sampled_from([0, 0, 1, 2, 3, IGNORE_LABEL]),
            fill=st.nothing(),
        )
    )
    object_classes = st.fixed_dictionaries(dict.fromkeys((1, 2, 3), st.integers(1, 3)))
    return LabelledMask(blocks.repeat(4, 0).repeat(4, 1), draw(st.none() | object_classes))


def list_regions(mask, class_names):
    """Return the class name and pixels of each label, independent of the numbering."""
    return sorted(
        (class_names[number - 1], np.flatnonzero(mask.labels == label).tolist())
        for label, number in mask.list_objects().items()
    )


@pytest.mark.parametrize("format_name", FORMATS)
@settings(max_examples=3)
@given(mask=generate_masks())
@example(mask=create_object_mask(has_ignored=True))
@example(mask=LabelledMask(create_object_mask().labels, {1: 3, 2: 1, 7: 2}))
def test_import_of_an_export_equals_the_study(format_name, mask):
    if format_name == "yolo":
        mask = LabelledMask(mask.labels * ~mask.ignored, mask.object_classes)
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        source_path = write_dicom(root / "data" / "scan.dcm", 0)
        study = create_study_from_images(root)
        study.save_settings(classes=CLASS_NAMES, has_instances=mask.has_instances)
        approve_labelled_mask(study, list_all_cases(study)[0].id, mask)
        directory = export_study(study, root / "out", format_name).directory
        inputs = [directory] if FORMATS[format_name].has_pixels else [root / "data", directory]
        imported_study = open_study(root / "imported", create=True)
        assert import_images(imported_study, *inputs).errors == []
        [case] = list_all_cases(imported_study)
        actual, class_names = (
            load_labelled_mask(imported_study, case.heads[1]),
            imported_study.classes,
        )
        assert np.array_equal(read_image(case.location.path).pixels, read_image(source_path).pixels)
    assert np.array_equal(actual.ignored, mask.ignored)
    has_instances = mask.has_instances and format_name not in FORMATS_WITHOUT_OBJECT_IDS
    expected_regions = list_regions(mask.convert_mode(has_instances), CLASS_NAMES)
    assert list_regions(actual.convert_mode(has_instances), class_names) == expected_regions
