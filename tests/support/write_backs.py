"""Datasets with corrections that are ready to be written back."""

import numpy as np
from PIL import Image
from support.studies import decide_case, load_case_pixels

from freqseg.study import (
    Edit,
    get_case,
    import_images,
    list_all_cases,
    open_study,
    save_edit,
)

SHAPE = (72, 96)


def import_dataset(root, dataset, **options):
    study = open_study(root / "study", create=True)
    assert import_images(study, dataset, **options).errors == []
    return study


def find_case(study, name):
    return next(case for case in list_all_cases(study) if case.name.startswith(name))


def save_correction(study, case, labels, verdict="approved", **details):
    case = load_case_pixels(study, case.id)
    save_edit(study, Edit(case.id, labels.astype(np.uint16), case.heads[1], "Ann", **details))
    return decide_case(study, case.id, verdict) if verdict else get_case(study, case.id)


def create_box_mask(label=1, shape=SHAPE):
    labels = np.zeros(shape, np.uint16)
    labels[10:40, 20:50] = label
    return labels


def read_pixels(path):
    with Image.open(path) as image:
        return np.array(image)
