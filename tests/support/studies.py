"""Small studies, and edits, predictions and decisions on their cases."""

import shutil

import numpy as np
from PIL import Image
from support.images import create_blob

from freqseg.study import (
    Edit,
    ImageLocation,
    RevisionKind,
    add_cases,
    get_case,
    list_all_cases,
    load_case_image,
    load_current_mask,
    open_study,
    record_decision,
    save_edit,
)

SHAPE = (24, 32)


def write_random_image(path, seed, shape=SHAPE):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_blob(seed, shape)[0]).save(path)
    return path


def create_small_study(root, names=("case0.png", "case1.png", "case2.png"), first_seed=0):
    """Create `root`/study with loaded images in `root`/images. Return (study, *case ids)."""
    study = open_study(root / "study", create=True)
    files = [
        write_random_image(root / "images" / name, seed)
        for seed, name in enumerate(names, first_seed)
    ]
    ids = add_cases(study, [ImageLocation(path) for path in files])
    for case in list_all_cases(study):
        load_case_image(study, case)
    return study, *ids


def copy_study(study, directory):
    return open_study(shutil.copytree(study.directory, directory))


def create_stripe_mask(width):
    """Return a mask that is identified by its stripe's `width`."""
    labels = np.zeros(SHAPE, np.uint16)
    labels[2:12, :width] = 1
    return labels


def get_stripe_width(study, case_id, reading=1):
    labels = load_current_mask(study, get_case(study, case_id), reading)
    return None if labels is None else int(labels[2].sum())


def save_stripe_edit(study, case_id, width, author="Ann", reading=1, **details):
    head = get_case(study, case_id).heads[reading]
    return save_edit(
        study, Edit(case_id, create_stripe_mask(width), head, author, reading=reading, **details)
    )


def save_stripe_prediction(study, case_id, width):
    return save_stripe_edit(
        study, case_id, width, "", kind=RevisionKind.PREDICTION, model="net@abc", threshold=0.5
    )


def decide_case(study, case_id, verdict="approved", reviewer="Ann", reading=1):
    return record_decision(study, get_case(study, case_id), verdict, reviewer, reading)


def get_case_status(study, case_id):
    return get_case(study, case_id).status


def load_case_pixels(study, case_id):
    return load_case_image(study, get_case(study, case_id))[0]


def read_table_rows(study, table):
    with study.read_transaction() as database:
        return sorted(map(tuple, database.execute(f"SELECT * FROM {table}")), key=repr)
