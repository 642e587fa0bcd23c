"""Small data sets in the layouts of other annotation tools, and their import into a new study."""

import json

import numpy as np
import pydicom
from PIL import Image

import freqseg
from freqseg.study import list_all_cases, load_current_mask

HEIGHT, WIDTH = 48, 64
RECTANGLE_CORNERS = [[8, 4], [40, 4], [40, 20], [8, 20]]
"""The (x, y) outline of `create_rectangle_mask()`, along pixel edges."""


def create_noise_image(seed=0, shape=(HEIGHT, WIDTH, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def create_rectangle_mask(top=4):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top : top + 16, 8:40] = 1
    return mask


def create_two_class_mask():
    return create_rectangle_mask() + 2 * create_rectangle_mask(top=26)


def write_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path)
    return path


def write_json(path, document):
    path.write_text(json.dumps(document))


def write_dicom(path, pixels, **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.MRImageStorage, "MR"
    dataset.PatientID, dataset.StudyInstanceUID = "P1", "1.2.826.1"
    dataset.SeriesInstanceUID, dataset.FrameOfReferenceUID = "1.2.826.2", "1.2.826.3"
    dataset.set_pixel_data(pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", 8)
    dataset.update(attributes)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def get_axial_geometry(z_mm):
    """Return the DICOM attributes of an axial slice at `z_mm`."""
    return {
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [0, 0, z_mm],
        "PixelSpacing": [0.5, 0.5],
        "SliceThickness": 1,
    }


def import_into_new_study(study_directory, *paths, **options):
    """Return the study and the mask of each case (None if it has none), in case order."""
    study = freqseg.open_study(study_directory, create=True)
    freqseg.import_images(study, *paths, **options)
    return study, [load_current_mask(study, case) for case in list_all_cases(study)]


def assert_masks_equal(actual_masks, expected_masks):
    assert len(actual_masks) == len(expected_masks)
    for actual, expected in zip(actual_masks, expected_masks, strict=True):
        assert actual is not None
        np.testing.assert_array_equal(actual, expected)
