"""Select the training masks, the validation masks and the recipe of a fine-tuning run."""

import math
from pathlib import Path

import numpy as np

from freqseg.datasets import assign_splits
from freqseg.errors import FreqsegError
from freqseg.finetuning.dataset import (
    load_verified_example,
    select_unseen_masks,
)
from freqseg.finetuning.lightning_module import BATCHES_PER_EPOCH
from freqseg.finetuning.plan import (
    TOO_FEW_GROUPS_MESSAGE,
    FineTuningPlan,
    FineTuningSettings,
    MaskProvenance,
    VerifiedMask,
)
from freqseg.finetuning.verified_masks import get_verified_masks
from freqseg.images import IGNORE_LABEL
from freqseg.inference import Model
from freqseg.metrics import compute_dice
from freqseg.models import Description
from freqseg.progress import CancellationToken
from freqseg.study import Study
from freqseg.training import (
    Recipe,
    find_model_recipe,
    inherit_class_names,
    list_bundled_recipes,
    load_recipe,
)

FINE_TUNING_RECIPE = "fine-tune"
ENCODER_RECIPE = "fbnet-compact"
MAX_VALIDATION_CASE_COUNT = 32
"""Validation runs after every short epoch, and counts against the time budget."""
MIN_SAME_TASK_DICE = 0.3
"""Below this Dice on the training cases, the parent is treated as a model for another task."""
_TASK_SAMPLE_SIZE = 16


def create_plan(
    study: Study,
    old_model: Model | None,
    old_model_directory: Path | None,
    settings: FineTuningSettings,
    cancelled: CancellationToken | None = None,
) -> FineTuningPlan:
    """Plan a run on the study's current verified masks."""
    masks = _ensure_validation_split(get_verified_masks(study))
    parent = None if settings.from_encoder else old_model
    classes = inherit_class_names(parent.card.classes if parent else (), study.classes)
    training_masks = [mask for mask in masks if mask.split == "train"]
    validation_masks = [mask for mask in masks if mask.split == "val"]
    unbiased_masks: list[VerifiedMask] = []
    is_same_task = preserves_parent = False
    if parent:
        is_same_task = _is_same_task(study, parent, training_masks)
        preserves_parent = is_same_task and len(classes) <= len(parent.card.classes)
        if len(classes) == len(parent.card.classes):
            unseen_masks, _ = select_unseen_masks(study, masks, "val", [parent.card], cancelled)
            unbiased_masks = [
                mask for mask in unseen_masks if mask.provenance != MaskProvenance.UNCHANGED
            ]
    recipe = _select_recipe(
        parent, old_model_directory, settings, is_same_task, preserves_parent, len(training_masks)
    )
    validation_masks = _sample_evenly(unbiased_masks or validation_masks, MAX_VALIDATION_CASE_COUNT)
    return FineTuningPlan(
        study_id=study.id,
        old_model=old_model.card.identity if old_model else None,
        settings=settings.strip_directories(),
        recipe=recipe.model_dump(mode="json", exclude_defaults=True),
        classes=classes,
        masks=training_masks + validation_masks,
        preserves_parent=preserves_parent,
        has_validation_baseline=bool(unbiased_masks),
    )


def _ensure_validation_split(masks: list[VerifiedMask]) -> list[VerifiedMask]:
    """Return the non-test masks, reassigned for this run only if train or val is empty."""
    masks = [mask for mask in masks if mask.split != "test"]
    groups = [mask.group for mask in masks]
    if len(set(groups)) < 2:
        raise FreqsegError(TOO_FEW_GROUPS_MESSAGE)
    if {mask.split for mask in masks} == {"train", "val"}:
        return masks
    splits = assign_splits(groups, [None] * len(masks), {"train": 0.9, "val": 0.1})
    return [
        mask.model_copy(update={"split": split}) for mask, split in zip(masks, splits, strict=True)
    ]


def _sample_evenly(masks: list[VerifiedMask], max_count: int) -> list[VerifiedMask]:
    """Return up to `max_count` masks at evenly spaced indices."""
    indices = np.linspace(0, len(masks) - 1, min(max_count, len(masks))).round()
    return [masks[int(index)] for index in indices]


def _is_same_task(study: Study, parent: Model, masks: list[VerifiedMask]) -> bool:
    scores = []
    for mask in _sample_evenly(masks, _TASK_SAMPLE_SIZE):
        pixels, ground_truth = load_verified_example(study, mask)
        is_scored = ground_truth != IGNORE_LABEL
        if (is_foreground := ground_truth[is_scored] > 0).any():
            scores.append(compute_dice(parent.segment(pixels).mask[is_scored] > 0, is_foreground))
    return not scores or float(np.mean(scores)) >= MIN_SAME_TASK_DICE


def _select_recipe(
    parent: Model | None,
    parent_directory: Path | None,
    settings: FineTuningSettings,
    is_same_task: bool,
    preserves_parent: bool,
    case_count: int,
) -> Recipe:
    overrides: dict[str, object] = {"minutes": settings.minutes, "start_from": None}
    if settings.recipe:
        recipe = load_recipe(settings.recipe)
    else:
        fine_tuning_recipe = load_recipe(FINE_TUNING_RECIPE)
        retraining_name = f"{parent.card.network}-compact" if parent else ENCODER_RECIPE
        if retraining_name not in list_bundled_recipes():  # An imported or third-party network.
            retraining_name = "unet-compact"
        recipe = fine_tuning_recipe if preserves_parent else load_recipe(retraining_name)
        epochs_per_pass = math.ceil(case_count / (BATCHES_PER_EPOCH * recipe.batch_size))
        overrides["epochs"] = epochs_per_pass * max(fine_tuning_recipe.epochs, recipe.epochs)
        parent_recipe = None
        if parent and parent_directory and is_same_task:
            parent_recipe = find_model_recipe(parent_directory, parent.card)
        if parent_recipe:
            overrides["augmentation"] = parent_recipe.augmentation
            if preserves_parent:
                overrides["learning_rate"] = min(recipe.learning_rate, parent_recipe.learning_rate)
    if parent and parent.card.network == "fewshot":  # Its description is about its few masks.
        overrides["card"] = Description(title=f"{', '.join(parent.card.classes)}, fine-tuned")
    elif parent and is_same_task:
        card = parent.card
        title = f"{card.title.removesuffix(', fine-tuned')}, fine-tuned" if card.title else ""
        intended_use = card.intended_use if preserves_parent else ""
        overrides["card"] = Description(title=title, intended_use=intended_use, limits=card.limits)
    return recipe.model_copy(update=overrides)
