"""Grouped cross-validation: assign the folds, and plan a training job for each."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from freqseg.comparison.candidates import Candidate
from freqseg.comparison.selection import ExampleSelection
from freqseg.comparison.training_jobs import TrainingJob
from freqseg.datasets import assign_folds, assign_splits
from freqseg.errors import FreqsegError
from freqseg.models import Card
from freqseg.training import LabelledDataset, Recipe, check_resume_compatibility

_SPLIT_FRACTIONS = {"train": 0.85, "val": 0.15}


def assign_comparison_folds(group_ids: Sequence[str], fold_count: int) -> list[int]:
    """Return a 1-based fold index per case, balanced by size. Equal `group_ids` share a fold."""
    group_count = len(set(group_ids))
    # Outside each fold, one group is required for training and another for validation.
    min_group_count = max(fold_count, 4 if fold_count == 2 else 3)
    if group_count < min_group_count:
        raise FreqsegError(
            f"folds={fold_count} requires at least {min_group_count} groups, got {group_count}"
        )
    return [fold + 1 for fold in assign_folds(group_ids, fold_count)]


def plan_fold_jobs(
    candidates: Sequence[Candidate],
    dataset: LabelledDataset,
    selection: ExampleSelection,
    folds: Sequence[int],
    directory: Path,
    device: str,
) -> list[TrainingJob]:
    """Return a job per recipe and fold in `directory`, and fill each `directory_by_fold`."""
    recipes = [(candidate, candidate.recipe) for candidate in candidates if candidate.recipe]
    for candidate, recipe in recipes:
        check_existing_runs(directory / candidate.name, recipe, candidate.card, selection, folds)
    groups = [example.group for example in selection.examples]
    jobs = []
    for fold in sorted(set(folds)) if recipes else ():
        fixed_splits = ["test" if case_fold == fold else None for case_fold in folds]
        splits = assign_splits(groups, fixed_splits, _SPLIT_FRACTIONS)
        examples = [
            replace(example, split=split)
            for example, split in zip(selection.examples, splits, strict=True)
        ]
        fold_dataset = replace(dataset, examples=examples)
        for candidate, recipe in recipes:
            model_directory = directory / candidate.name / f"fold-{fold}"
            candidate.directory_by_fold[fold] = model_directory
            title = f"{candidate.name}, fold {fold} of {max(folds)}"
            jobs.append(TrainingJob(title, fold_dataset, recipe, model_directory, device))
    return jobs


def check_existing_runs(
    directory: Path,
    recipe: Recipe,
    parent_card: Card | None,
    selection: ExampleSelection,
    folds: Sequence[object],
) -> None:
    """Reject runs of another experiment, which may have been trained on these test images.

    `folds` has each selected example's fold or split.
    """
    cases = zip(selection.examples, selection.digests, folds, strict=True)
    case_json = json.dumps([(example.group, digest, fold) for example, digest, fold in cases])
    # These keys are stored in plan.json.
    plan = {
        "starting model": parent_card.identity if parent_card else None,
        "set of images, masks or folds": hashlib.sha256(case_json.encode()).hexdigest(),
    }
    if changed_key := check_resume_compatibility(directory, recipe, plan, "*/*"):
        raise FreqsegError(
            f"{directory}: contains models trained with another {changed_key}; "
            "choose another directory"
        )
