"""Studies of `create_blob` images, approved and assigned to splits."""

import numpy as np
from PIL import Image
from scipy import ndimage
from support.images import create_blob

from freqseg.study import (
    Edit,
    ImageLocation,
    RevisionKind,
    add_cases,
    get_case,
    load_case_image,
    record_decision,
    save_edit,
    set_splits,
)


def create_dilated_mask(seed):
    """Return the ellipse dilated by 5 px: a correction that differs from the tiny model's mask."""
    return ndimage.binary_dilation(create_blob(seed)[1], iterations=5).astype(np.uint16)


def add_blob_case(study, seed, split=None, predicted=None, final=None, pixels=None):
    """Add a case with the `predicted` and `final` revisions, approved if `split` is given."""
    path = study.directory.parent / "pictures" / f"blob{seed}.png"
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(create_blob(seed)[0] if pixels is None else pixels).save(path)
    [case_id] = add_cases(study, [ImageLocation(path)])
    case = load_case_image(study, get_case(study, case_id))[0]
    if predicted is not None:
        case = save_edit(
            study, Edit(case_id, predicted, None, kind=RevisionKind.PREDICTION, model="a@1")
        )
    if final is not None:
        case = save_edit(study, Edit(case_id, final, case.heads[1], "Ann"))
    if split:
        set_splits(study, {case_id: split})
        record_decision(study, case, "approved", "Ann")
    return case_id


def add_corrected_cases(study, train=8, val=2, test=7):
    """Add cases outside the tiny model's training set, and return their ids by split."""
    seeds = iter(range(100, 200))
    return {
        split: [
            add_blob_case(study, seed, split, create_blob(seed)[1], create_dilated_mask(seed))
            for _, seed in zip(range(count), seeds, strict=False)
        ]
        for split, count in (("train", train), ("val", val), ("test", test))
    }
