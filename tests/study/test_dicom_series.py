"""A DICOM series is one stack, whose cases are stored by file."""

import nibabel
import numpy as np
import pydicom
import pytest
from support.dicom import approve_mask, create_study_from_images, write_dicom
from support.dicom_series import write_series

import freqseg
from freqseg.errors import FreqsegError
from freqseg.reports import LiveResults
from freqseg.study import (
    CaseQuery,
    ImageLocation,
    find_case_id,
    get_prediction_store_path,
    list_all_cases,
    list_cases,
    load_corrected_stack,
    load_current_mask,
    open_paths,
)


def create_square_mask(side):
    labels = np.zeros((64, 64), np.uint16)
    labels[8 : 8 + side, 8 : 8 + side] = 1
    return labels


def create_approved_series(root, positions_mm):
    write_series(root / "data", positions_mm)
    study = create_study_from_images(root)
    for case in list_all_cases(study):
        approve_mask(study, case, create_square_mask(10 + case.stack_frame))
    return study


def test_series_with_equal_directory_names_are_listed_one_after_the_other(tmp_path):
    paths = [
        path
        for name in ("a", "b")
        for path in write_series(tmp_path / "data" / name / "CT", (0, 2, 4))
    ]
    cases = list_all_cases(create_study_from_images(tmp_path))
    assert [case.location.path for case in cases] == paths
    assert [case.name for case in cases] == [f"CT, frame {index}" for index in range(3)] * 2


def test_each_series_of_one_directory_is_its_own_stack(tmp_path):
    data = tmp_path / "data"
    write_series(data, (0, 2, 4), 1, SeriesDescription="T1/axial")
    write_series(data, (0, 3), 2)
    study = create_study_from_images(tmp_path)
    stack_paths = list(dict.fromkeys(case.stack_path for case in list_all_cases(study)))
    assert stack_paths == [data / "Series 1 T1 axial", data / "Series 2"]
    assert [freqseg.probe(path).frames for path in stack_paths] == [3, 2]
    assert freqseg.read_image(stack_paths[0], 2).pixels[0, 0] == 2
    with pytest.raises(FreqsegError, match="Append one of 'Series 1 T1 axial', 'Series 2'"):
        freqseg.probe(data)


def test_repeated_positions_are_one_volume_per_time_point(tmp_path):
    paths = write_series(tmp_path / "data", (0, 0, 5, 5, 10, 10))
    cases = list_all_cases(create_study_from_images(tmp_path))
    assert [case.location.path for case in cases] == paths[::2] + paths[1::2]
    assert [case.stack_frame for case in cases] == [0, 1, 2] * 2


def test_images_without_patient_geometry_are_no_stack(tmp_path):
    for seed in range(2):
        write_dicom(tmp_path / "data" / f"{seed}.dcm", seed, SeriesInstanceUID="1.2.3")
    cases = list_all_cases(create_study_from_images(tmp_path))
    assert [(case.name, case.stack_location) for case in cases] == [
        ("0.dcm", None),
        ("1.dcm", None),
    ]


def test_a_slice_that_arrives_later_moves_no_mask(tmp_path):
    paths = write_series(tmp_path / "data", (0, 2, 4))
    paths[1].rename(tmp_path / paths[1].name)
    study = create_study_from_images(tmp_path)
    approve_mask(study, list_all_cases(study)[1], create_square_mask(5))
    store_path = get_prediction_store_path(study, tmp_path / "data", "model")
    (tmp_path / paths[1].name).rename(paths[1])
    freqseg.import_images(study, tmp_path / "data")
    [case] = list_cases(study, CaseQuery(search_text="frame 2"), limit=5)
    assert (case.location.path, case.status) == (paths[2], "approved")
    assert load_current_mask(study, case).sum() == 25
    assert get_prediction_store_path(study, tmp_path / "data", "model") != store_path


def test_opening_one_slice_opens_its_series_at_that_slice(tmp_path):
    paths = write_series(tmp_path / "data", (0, 2, 4))
    result = open_paths([paths[1]])
    assert result.case.stack_location == ImageLocation(tmp_path / "data", 1)
    assert find_case_id(result.study, ImageLocation(tmp_path / "data", 2))


def test_the_masks_of_a_series_are_saved_as_one_volume(tmp_path):
    study, data = create_approved_series(tmp_path, (0, 2, 4)), tmp_path / "data"
    masks = load_corrected_stack(study, data, tmp_path / "absent.zarr")
    freqseg.save_mask(tmp_path / "mask.nii.gz", masks, image=data)
    volume = nibabel.load(tmp_path / "mask.nii.gz")
    assert volume.header.get_zooms() == (0.5, 0.5, 2)
    assert volume.get_fdata().sum(axis=(0, 1)).tolist() == [100, 121, 144]


def test_uneven_spacing_never_gets_an_invented_geometry(tmp_path):
    study, data = create_approved_series(tmp_path, (0, 2, 9)), tmp_path / "data"
    with pytest.raises(FreqsegError, match="unevenly spaced"):
        freqseg.save_mask(tmp_path / "mask.nii.gz", np.zeros((3, 64, 64), np.uint8), image=data)
    result = freqseg.export_study(study, tmp_path / "nifti", "nifti")
    assert "3 slices are separate files" in " ".join(result.messages)
    freqseg.export_study(study, tmp_path / "seg", "dicom-seg")
    [path] = (tmp_path / "seg").rglob("*.dcm")
    frames = pydicom.dcmread(path).PerFrameFunctionalGroupsSequence
    assert [frame.PlanePositionSequence[0].ImagePositionPatient[2] for frame in frames] == [0, 2, 9]


@pytest.mark.parametrize(
    ("positions_mm", "expected_ml"), [((0, 2, 4), 365 * 0.25 * 2 / 1000), ((0, 2, 9), None)]
)
def test_the_volume_requires_even_spacing(tmp_path, positions_mm, expected_ml):
    study = create_approved_series(tmp_path, positions_mm)
    [result] = next(LiveResults(study, "lesion").iter_results(list_all_cases(study)))
    assert result.quantities[-1].value == pytest.approx(expected_ml)
    assert ("unevenly spaced" in result.message) == (expected_ml is None)
