"""Object-level metrics of two instance masks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_MATCH_IOU = 0.5
"""Above this IoU, an object matches at most one object of the other mask."""


@dataclass(frozen=True)
class ObjectOverlaps:
    """The areas of the objects in two masks, and of each non-empty pairwise intersection."""

    predicted_areas: np.ndarray
    true_areas: np.ndarray
    """Indexed by object id; 0 for the background and for unused ids."""
    predicted_ids: np.ndarray
    true_ids: np.ndarray
    intersections: np.ndarray
    """The last three have one element per overlapping pair."""

    @classmethod
    def from_masks(cls, predicted: np.ndarray, truth: np.ndarray) -> Self:
        """Compare two integer (H, W) masks with one id per object and 0 for the background."""
        is_predicted, is_true = predicted > 0, truth > 0
        true_areas = np.bincount(truth[is_true], minlength=1)
        is_shared = is_predicted & is_true
        pair_keys = predicted[is_shared].astype(np.int64) * len(true_areas) + truth[is_shared]
        unique_keys, intersections = np.unique(pair_keys, return_counts=True)
        predicted_ids, true_ids = np.divmod(unique_keys, len(true_areas))
        predicted_areas = np.bincount(predicted[is_predicted], minlength=1)
        return cls(predicted_areas, true_areas, predicted_ids, true_ids, intersections)

    def compute_f1(self) -> float:
        """Return TP / (TP + FP / 2 + FN / 2) of the objects; 1 if both masks are empty."""
        return self._normalize_by_object_count(len(self._get_matched_ious()))

    def compute_panoptic_quality(self) -> float:
        """Return F1 times the mean IoU of the matches (Kirillov et al., 2019)."""
        return self._normalize_by_object_count(self._get_matched_ious().sum())

    def compute_dice(self) -> float:
        """Return the object Dice of the GlaS challenge (Sirinukunwattana et al., 2017).

        Each object is scored against the one that it overlaps most, weighted by its area. The
        result is the mean of both directions.
        """
        if not len(self.intersections):
            return float(not self.predicted_areas.any() and not self.true_areas.any())
        pair_dice = 2 * self.intersections / self._get_area_sums()
        # Descending overlap, and Dice for ties, so that the result is independent of the ids.
        order = np.lexsort((pair_dice, self.intersections))[::-1]
        scores = []
        for ids, areas in (
            (self.predicted_ids, self.predicted_areas),
            (self.true_ids, self.true_areas),
        ):
            object_ids, first_indices = np.unique(ids[order], return_index=True)
            scores.append(areas[object_ids] @ pair_dice[order[first_indices]] / areas.sum())
        return min(1.0, float(np.mean(scores)))

    def _get_area_sums(self) -> np.ndarray:
        return self.predicted_areas[self.predicted_ids] + self.true_areas[self.true_ids]

    def _get_matched_ious(self) -> np.ndarray:
        ious = self.intersections / (self._get_area_sums() - self.intersections)
        return ious[ious > MIN_MATCH_IOU]

    def _normalize_by_object_count(self, match_sum: float) -> float:
        object_count = np.count_nonzero(self.predicted_areas) + np.count_nonzero(self.true_areas)
        return float(2 * match_sum / object_count) if object_count else 1.0
