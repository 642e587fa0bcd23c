"""DICOM SEG, read back by highdicom."""

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file
from support.dicom import approve_mask, create_study_from_images, read_manifest_rows, write_dicom
from support.exports import approve_labelled_mask, create_irregular_labels, create_object_mask
from support.images import create_blob
from support.studies import SHAPE, create_stripe_mask, load_case_pixels, write_random_image

from freqseg.errors import FreqsegError
from freqseg.export import export_study
from freqseg.images import LabelledMask
from freqseg.study import list_all_cases

# Scanners' files, and some of the generated ones, have invalid values.
pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")

CT_WITHOUT_FRAME_OF_REFERENCE = {
    "SOPClassUID": pydicom.uid.CTImageStorage,
    "Modality": "CT",
    "PixelSpacing": [0.7, 0.7],
    "SliceThickness": 2,
    "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    "ImagePositionPatient": [5, 6, 7],
}


def export_segmentation(root, masks, class_names=("object",), shape=SHAPE, **attributes):
    """Return the SEG of a file with one frame per mask, and its UID. None is not signed off."""
    path = write_dicom(root / "data" / "scan.dcm", 0, len(masks), shape, **attributes)
    study = create_study_from_images(root)
    study.save_settings(classes=class_names, has_instances=masks[0].has_instances)
    for case, mask in zip(list_all_cases(study), masks, strict=True):
        if mask:
            approve_labelled_mask(study, case.id, mask)
    result = export_study(study, root / "out", "dicom-seg")
    assert result.problems == []
    assert any("not anonymous" in message for message in result.messages)
    [output_path] = (root / "out").rglob("*.dcm")
    return highdicom.seg.segread(output_path), pydicom.dcmread(path).SOPInstanceUID


@pytest.mark.parametrize("labels", [create_irregular_labels(), create_stripe_mask(0)])
def test_classes_become_segments(tmp_path, labels):
    class_names = ("wall", "core", "żyła\\" * 20)
    segmentation, source_uid = export_segmentation(tmp_path, [LabelledMask(labels)], class_names)
    [actual] = segmentation.get_pixels_by_source_instance([source_uid], combine_segments=True)
    assert np.array_equal(actual, labels)
    assert [item.SegmentLabel[:4] for item in segmentation.SegmentSequence] == [
        "wall",
        "core",
        "żyła",
    ]
    assert (segmentation.PatientName, segmentation.PatientID) == ("Müller^Eva", "MRN-77310")
    assert "PatientOrientation" in segmentation


def test_objects_and_ignored_pixels_become_segments(tmp_path):
    mask = create_object_mask(has_ignored=True)
    segmentation, source_uid = export_segmentation(tmp_path, [mask], ("wall", "core"))
    segments = [
        (item.SegmentLabel, item.get("TrackingID")) for item in segmentation.SegmentSequence
    ]
    assert segments == [("core", "1"), ("core", "2"), ("wall", "7"), ("__ignore__", None)]
    [numbers] = segmentation.get_pixels_by_source_instance([source_uid], combine_segments=True)
    assert np.array_equal(np.array([0, 1, 2, 7, 65535])[numbers], mask.labels)


def test_cine_segmentation_references_the_signed_off_frames(tmp_path):
    shape = (23, 31)  # A frame does not fill whole bytes.
    labels = [create_stripe_mask(width)[:23, :31] for width in (3, 0, *range(5, 13))]
    masks = [*map(LabelledMask, labels[:2]), None, *map(LabelledMask, labels[2:])]
    sop_class = pydicom.uid.UltrasoundMultiFrameImageStorage
    segmentation, source_uid = export_segmentation(
        tmp_path, masks, shape=shape, SOPClassUID=sop_class
    )
    actual = segmentation.get_pixels_by_source_frame(source_uid, [1, 2, *range(4, 12)])
    assert np.array_equal(actual[..., 0], labels)
    assert segmentation.NumberOfFrames == 10


@pytest.mark.parametrize(
    ("attributes", "expected_time"),
    [
        (CT_WITHOUT_FRAME_OF_REFERENCE, ""),
        ({"StudyTime": "14:05:00", "StudyDate": "1997.04.24"}, "140500"),
        ({"StudyTime": "REMOVED", "PatientBirthDate": "ANON"}, ""),
    ],
)
def test_anonymized_and_legacy_headers_are_accepted(tmp_path, attributes, expected_time):
    labels = create_stripe_mask(4)
    segmentation, _ = export_segmentation(tmp_path, [LabelledMask(labels)], **attributes)
    assert np.array_equal(segmentation.pixel_array, labels)
    assert segmentation.StudyTime == expected_time


@pytest.mark.parametrize("name", ["CT_small.dcm", "examples_palette.dcm"])
def test_scanner_files_are_referenced(tmp_path, name):
    path = get_testdata_file(name, download=False)
    study = create_study_from_images(tmp_path, path)
    case = load_case_pixels(study, list_all_cases(study)[0].id)
    labels = create_blob(0, case.shape)[1].astype(np.uint16)
    approve_mask(study, case, labels)
    [row] = read_manifest_rows(export_study(study, tmp_path / "out", "dicom-seg").directory)
    segmentation = highdicom.seg.segread(tmp_path / "out" / row["mask"])
    actual = segmentation.get_pixels_by_source_instance([pydicom.dcmread(path).SOPInstanceUID])
    assert np.array_equal(actual[0, ..., 0], labels)


def test_other_sources_are_excluded_with_the_reason(tmp_path, run_command):
    write_dicom(tmp_path / "data" / "a.dcm", 3, SeriesInstanceUID="")
    write_random_image(tmp_path / "data" / "b.png", 4)
    write_dicom(tmp_path / "data" / "c.dcm", 5)
    study, output_directory = create_study_from_images(tmp_path), tmp_path / "out"
    *unsupported_cases, supported_case = list_all_cases(study)
    for case in unsupported_cases:
        approve_mask(study, case, create_stripe_mask(0))
    with pytest.raises(FreqsegError, match=r"b\.png: is not DICOM"):
        export_study(study, output_directory, "dicom-seg")
    assert not output_directory.exists()
    approve_mask(study, supported_case, create_stripe_mask(4))
    arguments = [study.directory, "--format", "dicom-seg", "--out", output_directory]
    exit_code, _, stderr = run_command("export", *arguments)
    assert (exit_code, len(stderr.splitlines())) == (1, 2)
    assert "no SeriesInstanceUID" in stderr
    assert len(read_manifest_rows(output_directory)) == 1
