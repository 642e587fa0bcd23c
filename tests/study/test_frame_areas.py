import numpy as np
from support.image_files import create_bars, create_noise, write_nifti

import freqseg
from freqseg.images import IGNORE_LABEL
from freqseg.study import Edit, compute_frame_areas, list_all_cases, load_case_image, save_edit


def test_frame_areas_are_per_class_and_exclude_ignored_pixels(tmp_path):
    path = write_nifti(tmp_path / "a.nii", create_noise(2, 12, 48))
    study = freqseg.open_study(tmp_path / "study", create=True)
    freqseg.import_images(study, path)
    study.save_settings(classes=["cavity", "wall"])
    case, _ = load_case_image(study, list_all_cases(study)[1])
    labels = np.array([0, 1, 2, IGNORE_LABEL])[create_bars(1, 2, 2, 3)]
    save_edit(study, Edit(case.id, labels, None))
    areas, is_edited = compute_frame_areas(study, case.location.path, tmp_path / "absent.zarr")
    np.testing.assert_array_equal(areas, [[np.nan, np.nan], [64, 128]])
    assert is_edited.tolist() == [False, True]
