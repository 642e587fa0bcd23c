"""The three structural measures of salient-object detection."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy import ndimage

from freqseg.metrics.overlap import ConfusionCounts

_BLUR_RADIUS = 3
_BLUR_SIGMA = 5
_MIN_VARIANCE = 1e-12
"""Below this, a variance is the rounding error of constant values."""


class _Moments(NamedTuple):
    """The sums from which the S-measure is computed, for the predicted values in one region."""

    pixel_count: int
    total: float
    square_total: float

    @classmethod
    def from_region(cls, values: np.ndarray, region: np.ndarray) -> Self:
        pixel_count = int(np.count_nonzero(region))
        if values.dtype == bool:
            total = int(np.count_nonzero(values & region))
            return cls(pixel_count, total, total)
        region_values = values[region].astype(float)
        return cls(pixel_count, float(region_values.sum()), float(region_values @ region_values))

    def compute_object_score(self, target: int) -> float:
        """Return how uniformly the values equal `target`, which is 0 or 1."""
        mean = self.total / self.pixel_count
        variance = max(0, self.square_total - self.total * mean) / max(1, self.pixel_count - 1)
        agreement = mean if target else 1 - mean
        return 2 * agreement / (agreement**2 + 1 + math.sqrt(variance))


def compute_e_measure(counts: ConfusionCounts) -> float:
    """Return the enhanced alignment (Fan et al., 2018) of the two mean-centred masks."""
    predicted_fraction, true_fraction = counts.get_foreground_fractions()
    if true_fraction in (0, 1):
        return 1 - abs(predicted_fraction - true_fraction)
    # One element per field of `counts`.
    predicted_bias = np.array([1, 1, 0, 0]) - predicted_fraction
    true_bias = np.array([1, 0, 1, 0]) - true_fraction
    alignment = 2 * predicted_bias * true_bias / (predicted_bias**2 + true_bias**2)
    return float(np.average((1 + alignment) ** 2 / 4, weights=counts))


def compute_mean_e_measure(probability: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean E-measure of `probability` >= t / 255 over the thresholds t = 0 to 255."""
    levels = np.rint(probability * 255).astype(np.uint8)
    true_positives, false_positives = (
        np.bincount(levels[region], minlength=256)[::-1].cumsum().tolist()
        for region in (truth, ~truth)
    )
    positive_count, negative_count = true_positives[-1], false_positives[-1]
    scores = [
        compute_e_measure(ConfusionCounts(tp, fp, positive_count - tp, negative_count - fp))
        for tp, fp in zip(true_positives, false_positives, strict=True)
    ]
    return float(np.mean(scores))


def compute_s_measure(
    values: np.ndarray, truth: np.ndarray, is_scored: np.ndarray | None = None
) -> float:
    """Return the structure measure (Fan et al., 2017) with alpha = 0.5.

    `values` is a bool mask or a probability map. Only pixels where `is_scored` is True count.
    """
    background = ~truth if is_scored is None else ~truth & is_scored
    inside, outside = (_Moments.from_region(values, region) for region in (truth, background))
    pixel_count = inside.pixel_count + outside.pixel_count
    true_fraction = inside.pixel_count / pixel_count
    if true_fraction in (0, 1):
        return 1 - abs((inside.total + outside.total) / pixel_count - true_fraction)
    object_score = true_fraction * inside.compute_object_score(1)
    object_score += (1 - true_fraction) * outside.compute_object_score(0)
    centroid_row, centroid_column = (
        round(np.average(np.arange(len(sums)), weights=sums)) + 1
        for sums in (truth.sum(axis=1), truth.sum(axis=0))
    )
    region_score = 0.0
    for rows in (slice(centroid_row), slice(centroid_row, None)):
        for columns in (slice(centroid_column), slice(centroid_column, None)):
            inside, outside = (
                _Moments.from_region(values[rows, columns], region[rows, columns])
                for region in (truth, background)
            )
            if quadrant_size := inside.pixel_count + outside.pixel_count:
                weight = quadrant_size / pixel_count
                region_score += weight * _compute_region_similarity(inside, outside)
    return min(1.0, max(0.0, (object_score + region_score) / 2))


def compute_weighted_f(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Return the weighted F-measure (Margolin et al., 2014) with beta = 1.

    It weights distant false positives and clustered false negatives more.
    """
    if not predicted.any() or not truth.any():
        return float(predicted.any() == truth.any())
    left, top, width, height = cv2.boundingRect((predicted | truth).view(np.uint8))
    window = np.s_[
        max(0, top - _BLUR_RADIUS) : top + height + _BLUR_RADIUS,
        max(0, left - _BLUR_RADIUS) : left + width + _BLUR_RADIUS,
    ]
    predicted, truth = predicted[window], truth[window]
    nearest = ndimage.distance_transform_edt(~truth, return_distances=False, return_indices=True)
    # Before the blur, each background pixel takes the error of its nearest true pixel.
    errors = (~predicted)[tuple(nearest)].astype(np.float32)
    kernel_shape = (2 * _BLUR_RADIUS + 1,) * 2
    blurred_errors = cv2.GaussianBlur(
        errors, kernel_shape, _BLUR_SIGMA, borderType=cv2.BORDER_CONSTANT
    )
    false_negatives = blurred_errors[truth & ~predicted].sum(dtype=float)
    rows, columns = np.nonzero(predicted & ~truth)
    distances = np.hypot(*(nearest[:, rows, columns] - (rows, columns)))
    false_positives = (2 - 0.5 ** (distances / 5)).sum()
    true_positives = max(0, np.count_nonzero(truth) - false_negatives)
    return float(2 * true_positives / (2 * true_positives + false_negatives + false_positives))


def _compute_region_similarity(inside: _Moments, outside: _Moments) -> float:
    """Return SSIM without its stabilising constants."""
    pixel_count = inside.pixel_count + outside.pixel_count
    predicted_mean = (inside.total + outside.total) / pixel_count
    true_mean = inside.pixel_count / pixel_count
    covariance = inside.total / pixel_count - predicted_mean * true_mean
    predicted_variance = (inside.square_total + outside.square_total) / pixel_count
    predicted_variance -= predicted_mean**2
    variance_sum = predicted_variance + true_mean * (1 - true_mean)
    if variance_sum < _MIN_VARIANCE:
        return 1.0
    denominator = (predicted_mean**2 + true_mean**2) * variance_sum
    return 4 * predicted_mean * true_mean * covariance / denominator
