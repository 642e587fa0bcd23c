"""Select the examples of a comparison: one split, without the groups that a model has seen."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from freqseg.comparison.options import Options
from freqseg.comparison.predictors import PredictionDirectory
from freqseg.datasets import DEFAULT_SPLIT_FRACTIONS, merge_duplicate_groups
from freqseg.errors import FreqsegError, format_error
from freqseg.images import compute_perceptual_hash
from freqseg.inference import find_seen_images
from freqseg.models import Card
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.tables import read_group_table
from freqseg.training import LabelledDataset, LabelledExample

_MIN_RELIABLE_GROUP_COUNT = 10


@dataclass
class ExampleSelection:
    examples: list[LabelledExample] = field(default_factory=list)
    """With their final groups: groups that contain near-duplicates are merged."""
    digests: list[str] = field(default_factory=list)
    """The SHA-256 of each example's pixels and labels."""
    seen_groups: set[str] = field(default_factory=set)
    """The groups with an image in a model's training or validation set."""
    messages: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def select_examples(
    dataset: LabelledDataset,
    cards: Sequence[Card],
    options: Options,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> ExampleSelection:
    """Return the examples of `options.split` in groups that none of `cards` has seen."""
    selection = ExampleSelection()
    examples = _apply_group_table(dataset.examples, options.groups)
    splits = _resolve_splits(examples, options)
    groups = {example.group for example in examples if example.split in splits}
    # A group is also seen if a model was trained on its images in another split.
    related_examples = [example for example in examples if example.group in groups]
    loaded_examples, hashes, digests = [], [], []
    for index, example in enumerate(related_examples):
        raise_if_cancelled(cancelled)
        on_progress(Progress(index, len(related_examples), "Reading the data"))
        try:
            pixels, labels = example.load()
        except (FreqsegError, OSError) as error:
            selection.errors.append(format_error(error))
            continue
        loaded_examples.append(example)
        hashes.append(compute_perceptual_hash(pixels))
        digests.append(hashlib.sha256(pixels.tobytes() + labels.tobytes()).hexdigest())
    if not loaded_examples:
        raise FreqsegError(selection.errors[0])

    merged_groups = merge_duplicate_groups([example.group for example in loaded_examples], hashes)
    selection.seen_groups = {merged_groups[index] for index in find_seen_images(hashes, cards)}
    indices = [index for index, example in enumerate(loaded_examples) if example.split in splits]
    unseen_indices = [
        index for index in indices if merged_groups[index] not in selection.seen_groups
    ]
    if other_count := sum(example.split not in splits for example in examples):
        split_names = " and ".join(sorted(split or "unassigned" for split in splits))
        selection.messages.append(
            f"Only the {split_names} images are used; {other_count} are in other splits."
        )
    if seen_count := len(indices) - len(unseen_indices):
        message = (
            f"{seen_count} of {len(indices)} images belong to groups that were used to train or "
            "select a model"
        )
        if options.include_seen:
            selection.warnings.append(f"{message}, so these scores are optimistic.")
        elif unseen_indices:
            selection.messages.append(f"{message}, and are excluded.")
        else:
            raise FreqsegError(f"{message}; compare on other images")
    for index in indices if options.include_seen else unseen_indices:
        selection.examples.append(replace(loaded_examples[index], group=merged_groups[index]))
        selection.digests.append(digests[index])
    if not selection.examples:
        raise FreqsegError(selection.errors[0])
    return selection


def exclude_unpredicted_examples(
    selection: ExampleSelection, directories: Sequence[PredictionDirectory]
) -> None:
    """Remove the examples for which a directory has no valid mask: the tests are paired."""
    if not directories:
        return
    kept_indices, errors = [], []
    for index, example in enumerate(selection.examples):
        pixels = example.load()[0]
        try:
            for directory in directories:
                directory.predict_mask(example.name, pixels)
        except FreqsegError as error:
            errors.append(str(error))
        else:
            kept_indices.append(index)
    if not kept_indices:
        raise FreqsegError(errors[0])
    selection.errors += errors
    selection.examples = [selection.examples[index] for index in kept_indices]
    selection.digests = [selection.digests[index] for index in kept_indices]


def get_reliability_warnings(cards: Sequence[Card], groups: Sequence[str]) -> list[str]:
    """Return a warning per card without training hashes, and one if `groups` has too few ids."""
    warnings = [
        f"The card of {card.name} lists no training images, so it may have been trained on these."
        for card in cards
        if not card.training_hashes
    ]
    if (group_count := len(set(groups))) < _MIN_RELIABLE_GROUP_COUNT:
        warnings.append(
            f"With so few groups ({group_count}), intervals are too narrow and tests have "
            "low power."
        )
    return warnings


def _apply_group_table(
    examples: list[LabelledExample], table_path: str | Path | None
) -> list[LabelledExample]:
    if table_path is None:
        return examples
    table = read_group_table(Path(table_path))
    grouped_examples = []
    for example in examples:
        group = table.find_value(Path(example.name))
        if group is None:
            raise FreqsegError(f"{table_path}: has no group for {example.name}")
        grouped_examples.append(replace(example, group=group))
    return grouped_examples


def _resolve_splits(examples: Sequence[LabelledExample], options: Options) -> set[str | None]:
    splits = {example.split for example in examples}
    if options.split == "all":
        return splits
    if options.split is None:
        return (splits - {"test"} if options.recipes else splits & {"test"}) or splits
    if options.split not in splits:
        choices = [*(split for split in DEFAULT_SPLIT_FRACTIONS if split in splits), "all"]
        raise FreqsegError(
            f"The data has no split {options.split!r}; choose from {', '.join(choices)}"
        )
    return {options.split}
