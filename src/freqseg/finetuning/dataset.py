"""A study's verified masks as training examples, and the subset that a model has not seen."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from freqseg.comparison import Options, select_examples
from freqseg.errors import FreqsegError
from freqseg.finetuning.plan import VerifiedMask
from freqseg.models import Card, DataSource
from freqseg.progress import CancellationToken
from freqseg.study import (
    Study,
    get_case,
    load_case_image,
    load_labelled_mask,
    load_mask,
)
from freqseg.training import LabelledDataset, LabelledExample

_MAX_ERROR_COUNT = 3


def load_verified_example(study: Study, mask: VerifiedMask) -> tuple[np.ndarray, np.ndarray]:
    """Return the uint8 image, (H, W) or (H, W, 3), and its (H, W) class labels or IGNORE_LABEL."""
    case, pixels = load_case_image(study, get_case(study, mask.case_id))
    if case.source_digest != mask.source_digest:
        raise FreqsegError(f"{case.location.path}: changed after its review; start a new run")
    return pixels, load_labelled_mask(study, mask.revision_id).class_labels


def create_dataset(
    study: Study, masks: Sequence[VerifiedMask], classes: Sequence[str]
) -> LabelledDataset:
    """Return one example per mask, named by its case id."""
    examples = [
        LabelledExample(
            mask.case_id,
            mask.group,
            mask.split,
            partial(load_verified_example, study, mask),
            partial(load_mask, study, mask.revision_id),
        )
        for mask in masks
    ]
    # The name goes on the model card. A study directory may be named after a patient.
    return LabelledDataset(DataSource(name=f"study {study.id[:8]}"), tuple(classes), examples)


def select_unseen_masks(
    study: Study,
    masks: Sequence[VerifiedMask],
    split: str,
    cards: Sequence[Card],
    cancelled: CancellationToken | None = None,
) -> tuple[list[VerifiedMask], list[str]]:
    """Return the masks of `split` whose groups none of `cards` lists, and exclusion messages."""
    mask_by_case_id = {mask.case_id: mask for mask in masks if mask.split == split}
    if not mask_by_case_id:
        return [], []
    dataset = create_dataset(study, masks, study.classes)
    options = Options(split=split, include_seen=True)
    selection = select_examples(dataset, cards, options, cancelled=cancelled)
    unseen_masks = [
        mask_by_case_id[example.name]
        for example in selection.examples
        if example.group not in selection.seen_groups
    ]
    messages = [f"Not scored: {error}" for error in selection.errors[:_MAX_ERROR_COUNT]]
    if excluded_count := len(selection.examples) - len(unseen_masks):
        messages.append(
            f"Cases excluded because a model was trained on their groups: {excluded_count}."
        )
    return unseen_masks, messages
