"""Matching a model's classes to those of a study or of another model."""

from collections.abc import Sequence

import numpy as np


def match_classes(source_classes: Sequence[str], target_classes: Sequence[str]) -> dict[int, int]:
    """Map indices of `target_classes` to indices of `source_classes`: by name, else by index."""
    matches = {
        index: source_classes.index(name)
        for index, name in enumerate(target_classes)
        if name in source_classes
    }
    for index in range(min(len(source_classes), len(target_classes))):
        if index not in matches and index not in matches.values():
            matches[index] = index
    return matches


def remap_class_labels(
    mask: np.ndarray, source_classes: Sequence[str], target_classes: Sequence[str]
) -> np.ndarray:
    """Convert `mask` from source labels to uint16 target labels. Unmatched classes become 0."""
    lookup_table = np.zeros(len(source_classes) + 1, np.uint16)
    for target_index, source_index in match_classes(source_classes, target_classes).items():
        lookup_table[source_index + 1] = target_index + 1
    return lookup_table[mask]
