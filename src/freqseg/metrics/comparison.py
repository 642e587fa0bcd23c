"""A predicted and a true mask of one class, with the intermediate results that metrics share."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from freqseg.images import Spacing
from freqseg.metrics.objects import ObjectOverlaps
from freqseg.metrics.overlap import ConfusionCounts
from freqseg.metrics.structural import compute_e_measure, compute_mean_e_measure, compute_s_measure
from freqseg.metrics.surface_distances import SurfaceDistances


@dataclass
class MaskComparison:
    """All arrays are (H, W)."""

    predicted: np.ndarray
    truth: np.ndarray
    """bool and contiguous, like `predicted`; both are False outside `is_scored`."""
    spacing: Spacing | None
    tolerance: float
    is_scored: np.ndarray | None = None
    """bool: False for ignored pixels. None scores every pixel."""
    probability: np.ndarray | None = None
    """float32 in [0, 1]: the values that `predicted` was thresholded from."""
    predicted_objects: np.ndarray | None = None
    true_objects: np.ndarray | None = None
    """Object ids. If None, the objects are the mask's 8-connected components."""

    @cached_property
    def counts(self) -> ConfusionCounts:
        return ConfusionCounts.from_masks(
            self._select_scored(self.predicted), self._select_scored(self.truth)
        )

    @cached_property
    def surface_distances(self) -> SurfaceDistances:
        return SurfaceDistances.from_masks(self.predicted, self.truth, self.spacing)

    @cached_property
    def object_overlaps(self) -> ObjectOverlaps:
        return ObjectOverlaps.from_masks(
            _get_object_ids(self.predicted, self.predicted_objects),
            _get_object_ids(self.truth, self.true_objects),
        )

    def compute_true_positive_ratio(self, error_count: int) -> float:
        """Return TP / (TP + `error_count`). For TP = 0: 1 if both masks are empty, else 0."""
        if true_positives := self.counts.true_positives:
            return true_positives / (true_positives + error_count)
        return float(not self.counts.error_count)

    def compute_error_rate(self) -> float:
        return self.counts.error_count / sum(self.counts)

    def compute_mean_error(self, power: int) -> float:
        """Return the mean of |probability - truth| ** `power`; for a mask, the error rate."""
        if self.probability is None:
            return self.compute_error_rate()
        errors = np.abs(self._select_scored(self.probability) - self._select_scored(self.truth))
        return float(np.mean(errors**power, dtype=float))

    def compute_boundary_f1(self) -> float:
        if self.predicted.any() != self.truth.any():
            return 0.0
        return self.surface_distances.compute_boundary_f1(self.tolerance)

    def compute_s_measure(self) -> float:
        values = self.predicted if self.probability is None else self.probability
        return compute_s_measure(values, self.truth, self.is_scored)

    def compute_e_measure(self) -> float:
        if self.probability is None:
            return compute_e_measure(self.counts)
        return compute_mean_e_measure(
            self._select_scored(self.probability), self._select_scored(self.truth)
        )

    def _select_scored(self, values: np.ndarray) -> np.ndarray:
        return values if self.is_scored is None else values[self.is_scored]


def _get_object_ids(mask: np.ndarray, object_ids: np.ndarray | None) -> np.ndarray:
    if object_ids is None:
        return cv2.connectedComponents(mask.view(np.uint8))[1]
    return object_ids * mask
