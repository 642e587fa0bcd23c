"""Pixel overlap of two masks: Dice and the confusion counts."""

from typing import NamedTuple, Self

import numpy as np

from freqseg.images import IGNORE_LABEL


class ConfusionCounts(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def from_masks(cls, predicted: np.ndarray, truth: np.ndarray) -> Self:
        """Count the pixels of two bool masks of equal shape."""
        true_positives = int(np.count_nonzero(predicted & truth))
        false_positives = int(np.count_nonzero(predicted)) - true_positives
        false_negatives = int(np.count_nonzero(truth)) - true_positives
        true_negatives = truth.size - true_positives - false_positives - false_negatives
        return cls(true_positives, false_positives, false_negatives, true_negatives)

    @property
    def error_count(self) -> int:
        return self.false_positives + self.false_negatives

    def get_foreground_fractions(self) -> tuple[float, float]:
        """Return the fractions of the pixels in the predicted and in the true foreground."""
        pixel_count = sum(self)
        return (
            (self.true_positives + self.false_positives) / pixel_count,
            (self.true_positives + self.false_negatives) / pixel_count,
        )


def find_ignored_pixels(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """Return a bool mask of the pixels with IGNORE_LABEL in either mask; None if there are none."""
    masks = [mask == IGNORE_LABEL for mask in (first, second) if int(mask.max()) == IGNORE_LABEL]
    return np.logical_or.reduce(masks) if masks else None


def compute_dice(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Return the Dice of two bool masks; 1 if both are empty."""
    area_sum = np.count_nonzero(predicted) + np.count_nonzero(truth)
    return float(2 * np.count_nonzero(predicted & truth) / area_sum) if area_sum else 1.0


def compute_mean_dice(predicted: np.ndarray, truth: np.ndarray, class_count: int) -> float:
    """Return the mean Dice over the labels 1 to `class_count` present in either mask; 1 if none.

    Pixels with IGNORE_LABEL in either mask are not counted.
    """
    if (is_ignored := find_ignored_pixels(predicted, truth)) is not None:
        predicted, truth = predicted[~is_ignored], truth[~is_ignored]
    pairs = ((predicted == label, truth == label) for label in range(1, class_count + 1))
    scores = [
        compute_dice(predicted_region, true_region)
        for predicted_region, true_region in pairs
        if predicted_region.any() or true_region.any()
    ]
    return float(np.mean(scores)) if scores else 1.0
