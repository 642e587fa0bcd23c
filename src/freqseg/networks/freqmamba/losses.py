"""The terms of FreqMamba-Net's hybrid loss. Logits and targets are (B, classes, H, W)."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freqseg.networks.losses import overlap_loss


def tversky_loss(
    logits: Tensor, targets: Tensor, false_negative_weight: float, false_positive_weight: float
) -> Tensor:
    """Return one minus the Tversky index."""
    probability = logits.float().sigmoid()
    true_positives = (probability * targets).sum(dim=(2, 3))
    false_negatives = targets.sum(dim=(2, 3)) - true_positives
    false_positives = probability.sum(dim=(2, 3)) - true_positives
    return overlap_loss(
        true_positives,
        true_positives
        + false_negative_weight * false_negatives
        + false_positive_weight * false_positives,
        targets,
    )


def compute_boundary_target(targets: Tensor, radius: int) -> Tensor:
    """One within `radius` pixels of an outline. The image's edge is no outline."""

    def dilate_planes(planes: Tensor) -> Tensor:
        planes = functional.max_pool2d(planes, (1, 2 * radius + 1), 1, (0, radius))
        return functional.max_pool2d(planes, (2 * radius + 1, 1), 1, (radius, 0))

    return dilate_planes(targets) + dilate_planes(-targets)


def active_contour_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The outline's length plus the energies inside and outside it, for each pixel."""
    probability = logits.float().sigmoid()
    row_gradient = probability.diff(dim=2)[..., :-1]
    column_gradient = probability.diff(dim=3)[..., :-1, :]
    length = (row_gradient.square() + column_gradient.square() + 1e-8).sqrt()
    region = probability * (1 - targets).square() + (1 - probability) * targets.square()
    return length.mean() + region.mean()


def hausdorff_loss(logits: Tensor, targets: Tensor, power: float) -> Tensor:
    """A differentiable surrogate of HD95: squared errors, weighted by distance.

    A pixel's distance is that to the true outline plus that to the predicted one, in hundredths of
    the longer side, and at most the 95th percentile among the misclassified pixels.
    """
    predicted, truth = (
        planes.flatten(0, 1).cpu().numpy() for planes in (logits.detach() > 0, targets > 0.5)
    )
    distances = np.stack(list(map(_compute_capped_distances, predicted, truth, strict=True)))
    weights = torch.from_numpy(distances).to(logits.device) * (100 / max(targets.shape[2:]))
    errors = (logits.float().sigmoid() - targets).square()
    return (errors * weights.view(errors.shape) ** power).mean()


def _compute_capped_distances(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    distances = _compute_boundary_distance(predicted) + _compute_boundary_distance(truth)
    error_distances = distances[predicted != truth]
    return np.minimum(
        distances,
        np.percentile(error_distances, 95) if error_distances.size else 0,
        dtype=np.float32,
    )


def _compute_boundary_distance(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the mask's boundary; zeros if it has none."""
    if mask.all() or not mask.any():
        return np.zeros(mask.shape, np.float32)
    inside, outside = (
        cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for part in (mask, ~mask)
    )
    return inside + outside
