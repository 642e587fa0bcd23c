"""DICOM files with patient identifiers, and studies that are ready to export."""

import csv

import numpy as np
import pydicom
from support.images import create_blob
from support.studies import SHAPE, create_small_study, decide_case, load_case_pixels

from freqseg.study import Edit, get_case, import_images, open_study, save_edit


def write_dicom(path, seed, frames=1, shape=SHAPE, **attributes):
    dataset = pydicom.Dataset()
    dataset.SpecificCharacterSet, dataset.Modality = "ISO_IR 100", "US"
    dataset.SOPClassUID = pydicom.uid.UltrasoundImageStorage
    dataset.PatientName, dataset.PatientID = "Müller^Eva", f"MRN-7731{seed}"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = f"1.2.826.77.{seed}", f"1.2.826.78.{seed}"
    images = np.stack([create_blob(seed + frame, shape)[0] for frame in range(frames)])
    dataset.set_pixel_data(images if frames > 1 else images[0], "RGB", 8)
    dataset.update(attributes)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def create_study_from_images(root, images=None):
    study = open_study(root / "study", create=True)
    assert import_images(study, images or root / "data").errors == []
    return study


def approve_mask(study, case, labels):
    load_case_pixels(study, case.id)
    head = get_case(study, case.id).heads[1]
    save_edit(study, Edit(case.id, labels, head, "Ann", model="net@abc"))
    decide_case(study, case.id, "approved" if labels.any() else "no lesion")


def create_approved_study(root, masks, classes=("object",)):
    study, *ids = create_small_study(root, [f"case{number}.png" for number in range(len(masks))])
    study.save_settings(classes=classes)
    for case_id, labels in zip(ids, masks, strict=True):
        approve_mask(study, get_case(study, case_id), labels)
    return study


def read_manifest_rows(output_directory):
    with (output_directory / "manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
