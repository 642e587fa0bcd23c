"""Estimates of a prediction's reliability that need no ground truth."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from freqseg.inference.result import Result
from freqseg.models import Card, create_network_input, select_crop
from freqseg.networks import LEARNED_NETWORKS

if TYPE_CHECKING:
    from freqseg.inference.model import Model


@dataclass(frozen=True)
class Assessment:
    result: Result
    ood_score: float
    """As `Result.ood_score`, which a stored result does not have."""
    uncertainty: float | None = None
    """In [0, 1]; None if it was not estimated."""


def create_assessment(
    model: Model, pixels: np.ndarray, maps: Collection[str] = (), with_uncertainty: bool = True
) -> Assessment:
    """Segment uint8 `pixels`, (H, W) or (H, W, 3), and estimate the result's reliability."""
    result = model.segment(pixels, maps)
    uncertainty = None
    if with_uncertainty and model.card.network in LEARNED_NETWORKS:
        # Such a model is slow, and the cases are ranked again after each of its updates.
        uncertainty = compute_soft_uncertainty(result.quantized_probabilities / np.float32(255))
    elif with_uncertainty:
        uncertainty = estimate_uncertainty(model.segment, pixels, result)
    return Assessment(result, result.ood_score, uncertainty)


def compute_ood_score(card: Card, pixels: np.ndarray) -> float:
    """Return `Result.ood_score` for uint8 `pixels`, without running the network."""
    if card.appearance is None:
        return 0.0
    cropped_pixels = pixels[select_crop(pixels, card.preprocessing).window]
    return card.appearance.compute_ood_score(
        create_network_input(cropped_pixels, card.preprocessing)
    )


def estimate_uncertainty(
    segment: Callable[[np.ndarray], Result], pixels: np.ndarray, result: Result
) -> float:
    """Return 1 - the expected Dice of `result`, at the cost of two more predictions.

    The expectation is over ground truths drawn from the model's probabilities for the vertically
    and the horizontally flipped `pixels`.
    """
    mask = result.quantized_probabilities > 127
    expected_dice = []
    for axis in (0, 1):
        flipped_planes = segment(np.flip(pixels, axis)).quantized_probabilities
        # The shapes differ if one prediction fell back to a smaller input size.
        if flipped_planes.shape == mask.shape:
            probability = np.flip(flipped_planes, axis + 1) / np.float32(255)
            expected_dice.append(_compute_expected_dice(mask, probability))
    return 1 - float(np.mean(expected_dice)) if expected_dice else 1.0


def compute_soft_uncertainty(probabilities: np.ndarray) -> float:
    """Return 1 - the expected Dice of a mask, over ground truths drawn from its `probabilities`."""
    return 1 - _compute_expected_dice(probabilities > 0.5, probabilities)


def _compute_expected_dice(mask: np.ndarray, probabilities: np.ndarray) -> float:
    return float(2 * probabilities[mask].sum() / (mask.sum() + probabilities.sum() + 1))


def describe_ood_inputs(card: Card, subject: str) -> str:
    """Return the warning about `subject`, such as "the image is" or "3 of 8 frames are"."""
    return (
        f"{subject} out of distribution, unlike the training images of {card.name}; check the mask"
    )
