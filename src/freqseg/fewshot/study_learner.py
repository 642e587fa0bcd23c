"""Updating a study's model from the masks that have been signed off."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.fewshot.learner import FewShotLearner
from freqseg.fewshot.study_state import (
    LEARNED_MODEL_NAME,
    LearningUpdate,
    get_models_directory,
    list_learned_models,
)
from freqseg.filesystem import atomic_write_directory
from freqseg.inference import Model, load_model
from freqseg.networks import FewShotHead
from freqseg.study import (
    Case,
    Study,
    assign_and_store_splits,
    assign_learning_splits,
    list_all_cases,
    list_review_states,
    load_case_image,
    load_labelled_mask,
)

_MAX_COUNT_BY_SPLIT = {"train": 60, "val": 20}
"""Bounds the memory, and the time of the first update after a restart, which encodes them all."""
_DICE_TOLERANCE = 0.005
_RETAINED_MODEL_COUNT = 2


class StudyLearner:
    """Keep one instance between updates: it caches the features of the study's masks."""

    def __init__(
        self,
        study: Study,
        base_model: str | None = None,
        dinov2: bool | None = None,
        device: str = "auto",
    ) -> None:
        self._study = study
        self._base_model = load_model(base_model, device) if base_model else None
        self._dinov2, self._device = dinov2, device
        self._learner: FewShotLearner | None = None
        self._current_head: FewShotHead | None = None
        """The head of the latest accepted model."""
        self._fitted_keys: list[str] = []

    def update_model(self) -> LearningUpdate:
        """Fit on the train split, and keep the result unless it is worse on the val split.

        Test cases are never read. An adaptation must also beat its base model; see `fit_model`.
        """
        assign_splits = assign_and_store_splits if self._base_model else assign_learning_splits
        assignments = assign_splits(self._study)
        cases = [case for case in list_all_cases(self._study) if case.id in assignments]
        train_keys, val_keys = (
            self._encode_cases(
                [case for case in cases if assignments[case.id].split == split], split
            )
            for split in ("train", "val")
        )
        learner = self._learner
        if learner is None or not train_keys:
            return LearningUpdate(None, "Outline an image and approve it to start.")
        learner.retain_examples({*train_keys, *val_keys})
        held_out_count = sum(assignment.split != "train" for assignment in assignments.values())
        summary = f"Masks learned from: {len(train_keys)}."
        summary += f" Held out for val and test: {held_out_count}." if held_out_count else ""
        if train_keys == self._fitted_keys:
            return LearningUpdate(None, summary)
        base_name = self._base_model.card.name if self._base_model else ""
        name = f"{base_name}-adapted" if base_name else LEARNED_MODEL_NAME
        model = learner.fit_model(train_keys, name, val_keys)
        self._fitted_keys = train_keys
        if model is None:
            return LearningUpdate(None, f"The update is not used: {base_name} is as good so far.")
        if val_keys and (self._current_head or self._base_model):
            previous_dice, dice = (
                np.mean(learner.score_head(head, val_keys))
                for head in (self._current_head, learner.latest_head)
            )
            if dice < previous_dice - _DICE_TOLERANCE:
                return LearningUpdate(
                    None,
                    f"The update is not used: its Dice on the val split is {dice:.3f}, "
                    f"down from {previous_dice:.3f}.",
                )
        self._current_head = learner.latest_head
        return LearningUpdate(self._save_model(model), summary)

    def _encode_cases(self, cases: Sequence[Case], split: str) -> list[str]:
        """Encode the latest of `cases`, and return their revision ids, oldest first."""
        timestamps = {
            case.id: decision.created if decision else ""
            for case, (_, decision) in zip(
                cases, list_review_states(self._study, cases), strict=True
            )
        }
        # Reference masks have no decision. Ids are random, so they give an unbiased subset.
        sorted_cases = sorted(cases, key=lambda case: (timestamps[case.id], case.id))
        keys = []
        for case in sorted_cases[-_MAX_COUNT_BY_SPLIT[split] :]:
            head_id = case.heads[1]
            if head_id is None or case.shape is None:
                continue
            learner = self._get_learner(max(case.shape))
            if not learner.has_example(head_id):
                try:
                    current_case, pixels = load_case_image(self._study, case)
                except FreqsegError:  # A missing image must not stop learning from the others.
                    continue
                if current_case.source_digest != case.source_digest:
                    continue
                labels = load_labelled_mask(self._study, head_id).class_labels
                learner.add_example(head_id, pixels, labels, is_augmented=split == "train")
            keys.append(head_id)
        return keys

    def _get_learner(self, image_size: int) -> FewShotLearner:
        classes = self._study.classes
        if self._learner is None or classes != self._learner.classes:
            self._learner = FewShotLearner(
                classes, image_size, self._base_model, self._dinov2, self._device
            )
            self._current_head, self._fitted_keys = None, []
            for directory in list_learned_models(self._study)[-1:]:
                self._current_head = self._learner.load_head(directory)
        return self._learner

    def _save_model(self, model: Model) -> Path:
        directories = list_learned_models(self._study)
        number = int(directories[-1].name) + 1 if directories else 1
        output_directory = get_models_directory(self._study) / f"{number:06}"
        with atomic_write_directory(output_directory) as staging_directory:
            model.save(staging_directory)
        # The previous model stays, because a prediction with it may still be queued.
        for directory in list_learned_models(self._study)[:-_RETAINED_MODEL_COUNT]:
            shutil.rmtree(directory, ignore_errors=True)
        return output_directory
