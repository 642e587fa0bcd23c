"""The registry of metrics, and scoring of a predicted mask per class and per image."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, LabelledMask, Spacing
from freqseg.metrics.comparison import MaskComparison
from freqseg.metrics.overlap import compute_dice, find_ignored_pixels
from freqseg.metrics.structural import compute_weighted_f
from freqseg.metrics.surface_distances import (
    check_mask_shapes,
    compute_diagonal_length,
    resolve_pixel_size,
)

type MetricScores = dict[str, float]

MAX_CLASSES = 255
_TOLERANCE_FRACTION = 0.0075


@dataclass(frozen=True)
class Metric:
    title: str
    compute: Callable[[MaskComparison], float]
    higher_is_better: bool = True
    is_length: bool = False

    def format_heading(self, unit: str) -> str:
        return f"{self.title} ({unit})" if self.is_length else self.title


METRICS = {
    "dice": Metric("Dice", lambda masks: compute_dice(masks.predicted, masks.truth)),
    "iou": Metric("IoU", lambda masks: masks.compute_true_positive_ratio(masks.counts.error_count)),
    "precision": Metric(
        "Precision", lambda masks: masks.compute_true_positive_ratio(masks.counts.false_positives)
    ),
    "recall": Metric(
        "Recall", lambda masks: masks.compute_true_positive_ratio(masks.counts.false_negatives)
    ),
    "accuracy": Metric("Accuracy", lambda masks: 1 - masks.compute_error_rate()),
    "mae": Metric("MAE", lambda masks: masks.compute_mean_error(1), higher_is_better=False),
    "mse": Metric("MSE", lambda masks: masks.compute_mean_error(2), higher_is_better=False),
    "boundary_f1": Metric("Boundary F1", MaskComparison.compute_boundary_f1),
    "hd95": Metric(
        "HD95", lambda masks: masks.surface_distances.hd95, higher_is_better=False, is_length=True
    ),
    "assd": Metric(
        "ASSD", lambda masks: masks.surface_distances.assd, higher_is_better=False, is_length=True
    ),
    "weighted_f": Metric(
        "Weighted F", lambda masks: compute_weighted_f(masks.predicted, masks.truth)
    ),
    "s_measure": Metric("S-measure", MaskComparison.compute_s_measure),
    "e_measure": Metric("E-measure", MaskComparison.compute_e_measure),
    "object_f1": Metric("Object F1", lambda masks: masks.object_overlaps.compute_f1()),
    "object_dice": Metric("Object Dice", lambda masks: masks.object_overlaps.compute_dice()),
    "panoptic_quality": Metric(
        "Panoptic quality", lambda masks: masks.object_overlaps.compute_panoptic_quality()
    ),
}


def score_labels(
    predicted: np.ndarray | LabelledMask,
    truth: np.ndarray | LabelledMask,
    spacing: Spacing | None = None,
    tolerance: float | None = None,
    metrics: Collection[str] = METRICS,
    probabilities: np.ndarray | None = None,
) -> tuple[MetricScores, dict[int, MetricScores]]:
    """Return the mean over the classes present in either (H, W) mask, and each class's scores.

    Lengths are in mm with `spacing`, else in pixels. `tolerance` is the boundary F1's maximum
    matching distance; by default 0.75% of the image diagonal, and at least one pixel. MAE, MSE,
    S-measure and E-measure use `probabilities`, float (classes, H, W), if given. No metric counts
    a pixel with IGNORE_LABEL.
    """
    (predicted, predicted_objects), (truth, true_objects) = map(_split_mask, (predicted, truth))
    check_mask_shapes(predicted, truth)
    if tolerance is None:
        diagonal = compute_diagonal_length(truth.shape, spacing)
        tolerance = max(_TOLERANCE_FRACTION * diagonal, *resolve_pixel_size(spacing))
    is_scored = None
    if (is_ignored := find_ignored_pixels(predicted, truth)) is not None:
        if is_ignored.all():
            raise ValueError(f"every pixel has the ignore label {IGNORE_LABEL}")
        is_scored = ~is_ignored
        predicted, truth = predicted * is_scored, truth * is_scored
    labels = np.union1d(_find_present_labels(predicted), _find_present_labels(truth)).tolist()
    if len(labels) > MAX_CLASSES:
        raise ValueError(
            f"at most {MAX_CLASSES} classes can be scored, got {len(labels)} labels; "
            "instance ids must be merged into classes"
        )
    probability_by_label = {} if probabilities is None else dict(enumerate(probabilities, start=1))

    def score_class(label: int) -> MetricScores:
        comparison = MaskComparison(
            np.ascontiguousarray(predicted == label),
            np.ascontiguousarray(truth == label),
            spacing,
            tolerance,
            is_scored,
            probability_by_label.get(label),
            predicted_objects,
            true_objects,
        )
        return {name: METRICS[name].compute(comparison) for name in metrics}

    scores_by_label = {label: score_class(label) for label in labels}
    return average_scores(scores_by_label.values()) if labels else score_class(1), scores_by_label


def check_metric_names(names: Collection[str]) -> None:
    if unknown_names := set(names) - METRICS.keys():
        raise FreqsegError(
            f"no metric is called {min(unknown_names)!r}; choose from {', '.join(METRICS)}"
        )


def average_scores(scores: Iterable[MetricScores]) -> MetricScores:
    """Return the mean of each metric; an empty dict for no `scores`."""
    rows = list(scores)
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]} if rows else {}


def _find_present_labels(mask: np.ndarray) -> np.ndarray:
    max_label = int(mask.max())
    if max_label <= 1:
        return np.ones(max_label, int)
    return np.flatnonzero(np.bincount(mask.ravel())[1:]) + 1


def _split_mask(mask: np.ndarray | LabelledMask) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the class labels, and the object ids of an instance mask."""
    if not isinstance(mask, LabelledMask):
        return mask, None
    return mask.class_labels, mask.labels if mask.has_instances else None
