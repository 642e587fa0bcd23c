"""A DICOM series is exported as one volume with its geometry."""

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from support.dicom import approve_mask, create_study_from_images, read_manifest_rows
from support.studies import SHAPE, create_stripe_mask

from freqseg.export import export_study
from freqseg.study import list_all_cases

ORIENTATION = [0, 1, 0, 0, 0, -1]
SLICE_ORDER = [2, 0, 3, 1]
"""The slice index of each file, in name order."""
# Sagittal: columns run posterior, rows inferior, and slices to the patient's right.
EXPECTED_AFFINE = np.array([[0, 0, -3, 10], [0.5, 0, 0, -20], [0, -0.8, 0, 30], [0, 0, 0, 1]])
STORED_VALUES = np.random.default_rng(0).integers(0, 4096, (4, *SHAPE), dtype=np.uint16)
EXPECTED_LABELS = np.stack([create_stripe_mask(width) for width in (3, 5, 0, 9)])


def export_series(root, format_name, unreviewed_index=None):
    """Return the paths of the exported files, by manifest column."""
    (root / "data").mkdir()
    for file_index, slice_index in enumerate(SLICE_ORDER):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.Modality = pydicom.uid.CTImageStorage, "CT"
        dataset.PatientID, dataset.FrameOfReferenceUID = "MRN-1", "1.2.826.79"
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID = "1.2.826.77", "1.2.826.78"
        dataset.ImageOrientationPatient, dataset.PixelSpacing = ORIENTATION, [0.8, 0.5]
        dataset.ImagePositionPatient = [10 - 3 * slice_index, -20, 30]
        dataset.RescaleSlope, dataset.RescaleIntercept, dataset.SliceThickness = 1, -1024, 3
        dataset.set_pixel_data(STORED_VALUES[slice_index], "MONOCHROME2", 12)
        dataset.save_as(root / "data" / f"{file_index}.dcm", enforce_file_format=True)
    study = create_study_from_images(root)
    for case in list_all_cases(study):
        location = case.location
        index = SLICE_ORDER[int(location.path.stem)] if location.frame is None else location.frame
        if index != unreviewed_index:
            approve_mask(study, case, EXPECTED_LABELS[index])
    result = export_study(study, root / "out", format_name)
    assert result.problems == []
    rows = read_manifest_rows(result.directory)
    assert len({row["mask"] for row in rows}) == 1
    return {name: result.directory / rows[0][name] for name in ("image", "mask") if name in rows[0]}


@pytest.mark.parametrize("format_name", ["seg-nrrd", "nifti"])
def test_itk_reads_the_voxels_and_geometry(tmp_path, format_name):
    paths = export_series(tmp_path, format_name)
    expected = {"image": STORED_VALUES.astype(int) - 1024, "mask": EXPECTED_LABELS}
    for column, voxels in expected.items():
        image = SimpleITK.ReadImage(paths[column])
        assert np.array_equal(SimpleITK.GetArrayFromImage(image), voxels)
        point = image.TransformIndexToPhysicalPoint((5, 7, 2))
        assert point == pytest.approx((EXPECTED_AFFINE @ [5, 7, 2, 1])[:3], abs=1e-4)


def test_slice_without_a_sign_off_is_ignored_and_not_background(tmp_path):
    labels = np.asarray(nibabel.load(export_series(tmp_path, "nifti", 1)["mask"]).dataobj).T
    assert (labels[1] == 255).all()
    assert np.array_equal(labels[[0, 2, 3]], EXPECTED_LABELS[[0, 2, 3]])


def test_slicer_segmentation_names_its_segments(tmp_path):
    image = SimpleITK.ReadImage(export_series(tmp_path, "seg-nrrd", 1)["mask"])
    assert [image.GetMetaData(f"Segment{index}_Name") for index in (0, 1)] == [
        "object",
        "__ignore__",
    ]
    assert (
        SimpleITK.GetArrayFromImage(image)[1] == int(image.GetMetaData("Segment1_LabelValue"))
    ).all()


def test_dicom_seg_has_the_geometry_of_the_series(tmp_path):
    segmentation = highdicom.seg.segread(export_series(tmp_path, "dicom-seg")["mask"])
    assert segmentation.FrameOfReferenceUID == "1.2.826.79"
    volume = segmentation.get_volume(combine_segments=True)
    actual_points = volume.map_indices_to_reference(np.argwhere(volume.array))
    indices = np.argwhere(EXPECTED_LABELS)[:, ::-1]
    expected_points = nibabel.affines.apply_affine(EXPECTED_AFFINE, indices)
    assert sorted(actual_points.round(3).tolist()) == sorted(expected_points.round(3).tolist())
