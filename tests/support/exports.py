"""Masks and studies for the tests of export formats."""

import numpy as np
from support.studies import SHAPE, create_small_study, decide_case, load_case_pixels

from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.study import Edit, get_case, save_edit

CLASS_NAMES = ("wall", "core", "bar")


def create_irregular_labels():
    """Return a ring around an island, a single pixel, a diagonal line and a bar on the border."""
    labels = np.zeros(SHAPE, np.uint16)
    labels[2:12, 2:12], labels[4:10, 4:10], labels[6:8, 6:8] = 1, 0, 2
    labels[14, 3] = 1
    labels[range(15, 20), range(8, 13)] = 2
    labels[:, 29:] = 3
    return labels


def create_object_mask(has_ignored=False):
    """Return two touching objects of class 2, and a disconnected object of class 1."""
    labels = np.zeros(SHAPE, np.uint16)
    labels[2:8, 2:8], labels[2:8, 8:14], labels[12:16, 2:6], labels[12:16, 10:14] = 1, 2, 7, 7
    labels[20:] = IGNORE_LABEL * has_ignored
    return LabelledMask(labels, {1: 2, 2: 2, 7: 1})


def approve_labelled_mask(study, case_id, mask):
    load_case_pixels(study, case_id)
    head = get_case(study, case_id).heads[1]
    details = {"model": "net@abc", "object_classes": mask.object_classes}
    save_edit(study, Edit(case_id, mask.labels, head, "Ann", **details))
    decide_case(study, case_id, "approved" if mask.labels.any() else "no lesion")


def create_study_with_masks(root, masks, class_names=CLASS_NAMES):
    study, *case_ids = create_small_study(root, [f"case{index}.png" for index in range(len(masks))])
    study.save_settings(classes=class_names, has_instances=masks[0].has_instances)
    for case_id, mask in zip(case_ids, masks, strict=True):
        approve_labelled_mask(study, case_id, mask)
    return study
