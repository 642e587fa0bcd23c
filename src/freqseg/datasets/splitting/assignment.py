"""Assigning whole groups to splits and cross-validation folds."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

from freqseg.images import MAX_DUPLICATE_DISTANCE, find_duplicate_pairs

DEFAULT_SPLIT_FRACTIONS = {"train": 0.7, "val": 0.15, "test": 0.15}
SPLIT_NAMES = tuple(DEFAULT_SPLIT_FRACTIONS)
"""Ordered from the split that a model depends on most to the one it must never see."""


def merge_duplicate_groups(
    groups: Sequence[str], hashes: Sequence[str], max_distance: int = MAX_DUPLICATE_DISTANCE
) -> list[str]:
    """Return each case's group after merging the groups that share a near-duplicate image.

    `hashes` are the cases' perceptual hashes. A merged group takes the smallest of its names.
    """
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    components = DisjointSet(groups)
    for first_index, second_index in find_duplicate_pairs(hashes, groups, max_distance):
        components.merge(groups[first_index], groups[second_index])
    merged_names: dict[str, str] = {}
    for subset in components.subsets():
        merged_names |= dict.fromkeys(subset, min(subset))
    return [merged_names[group] for group in groups]


def assign_splits(
    groups: Sequence[str],
    existing_splits: Sequence[str | None],
    fractions: Mapping[str, float] = DEFAULT_SPLIT_FRACTIONS,
) -> list[str]:
    """Return a split per case, given each case's group and its existing split or None.

    A group with several existing splits takes the one nearest to train, because a model may have
    been trained on it. Other groups fill the split that is furthest below its fraction.
    """
    split_by_group: dict[str, str] = {}
    for group, split in zip(groups, existing_splits, strict=True):
        if split is not None:
            previous_split = split_by_group.get(group, split)
            split_by_group[group] = min(split, previous_split, key=SPLIT_NAMES.index)
    split_by_group |= assign_groups(
        Counter(group for group in groups if group not in split_by_group),
        Counter(split_by_group[group] for group in groups if group in split_by_group),
        {split: fractions.get(split, 0) for split in SPLIT_NAMES},
        group_size_weight=0,
    )
    return [split_by_group[group] for group in groups]


def assign_groups(
    size_by_group: Mapping[str, int],
    initial_counts: Mapping[str, int],
    weights: Mapping[str, float],
    group_size_weight: float = 0.5,
) -> dict[str, str]:
    """Return a split for each group, given the splits' case counts and target `weights`.

    A group takes the split that minimizes (count + `group_size_weight` * size) / weight, which
    keeps a large group out of a small split. No split stays empty if there are enough groups.
    """
    counts = {
        split: initial_counts.get(split, 0) for split, weight in weights.items() if weight > 0
    }
    # Large groups go first so that small ones correct the balance. The hash is a stable shuffle.
    ordered_groups = sorted(
        size_by_group,
        key=lambda group: (
            -size_by_group[group].bit_length(),
            hashlib.sha256(group.encode()).digest(),
        ),
    )
    split_by_group = {}
    for index, group in enumerate(ordered_groups):
        size = size_by_group[group]
        empty_splits = [split for split, count in counts.items() if not count]
        candidates = empty_splits if len(ordered_groups) - index <= len(empty_splits) else counts
        split_by_group[group] = min(
            candidates,
            key=lambda split: (counts[split] + group_size_weight * size) / weights[split],
        )
        counts[split_by_group[group]] += size
    return split_by_group


def assign_folds(
    group_ids: Sequence[str], fold_count: int, initial_sizes: Sequence[int] = ()
) -> list[int]:
    """Return a 0-based fold index per case, balanced by size. Equal `group_ids` share a fold.

    `initial_sizes` are the numbers of cases that the folds already contain. The result is
    deterministic, and resuming a cross-validation depends on that.
    """
    size_by_group = Counter(group_ids)
    fold_sizes = list(initial_sizes) or [0] * fold_count
    fold_by_group = {}
    for group in sorted(
        size_by_group,
        key=lambda group: (-size_by_group[group], hashlib.sha256(ascii(group).encode()).digest()),
    ):
        fold_by_group[group] = min(range(fold_count), key=fold_sizes.__getitem__)
        fold_sizes[fold_by_group[group]] += size_by_group[group]
    return [fold_by_group[group] for group in group_ids]
