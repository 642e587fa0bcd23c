"""Estimates of an object's mask, and their combination with the smart-click refiner."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from freqseg.correction.patches import Window, get_window_shape
from freqseg.correction.propagation.motion import WorkingFrame
from freqseg.correction.propagation.regions import select_overlapping_components
from freqseg.correction.refiner.crop_selection import CROP_SCALE, create_square_crop
from freqseg.correction.refiner.inputs import RefinerInput, find_bounding_box
from freqseg.correction.refiner.network import predict_refiner_logits
from freqseg.images import resize_image

_MIN_CROP_SIDE = 64
_REFINER_PASS_COUNT = 2


@dataclass(frozen=True)
class Estimate:
    probability: np.ndarray
    """float32 (h, w)."""
    error: float
    """The expected 1 - Dice."""


def combine_estimates(estimates: list[Estimate]) -> np.ndarray:
    """Return their inverse-variance weighted mean."""
    weights = np.array([estimate.error for estimate in estimates], np.float32) ** -2
    planes = [estimate.probability for estimate in estimates]
    return np.tensordot(weights / weights.sum(), planes, 1)


def select_object_crop(region: np.ndarray, scale: float) -> Window:
    start, stop = find_bounding_box(region)
    side = max(_MIN_CROP_SIDE, scale * max(stop - start))
    return create_square_crop((start + stop) / 2, side, region.shape)


def fit_with_refiner(frame: WorkingFrame, region: np.ndarray) -> np.ndarray:
    """Return the refiner's probability for the object that `region` roughly covers."""
    window = select_object_crop(region, CROP_SCALE)
    crop = frame.get_crop(window)
    labels = (resize_image(region[window].astype(np.float32), crop.shape[:2]) > 0.5).view(np.uint8)
    refiner_input = RefinerInput(crop, labels, 1, (), (slice(None), slice(None)))
    logits = predict_refiner_logits(refiner_input.build_planes())
    probability = np.zeros(region.shape, np.float32)
    probability[window] = expit(resize_image(logits, get_window_shape(window)))
    return probability


def refine_estimates(
    frame: WorkingFrame,
    estimates: list[Estimate],
    refiner_error: float,
    region: np.ndarray,
    is_allowed: np.ndarray,
) -> np.ndarray:
    """Return the mean of `estimates` and of the refiner's fit to that mean.

    It is 0 except on the components within the bool `is_allowed` that overlap the bool `region`.
    """

    def combine_with(*refinements: Estimate) -> np.ndarray:
        probability = combine_estimates([*estimates, *refinements])
        return select_overlapping_components(probability * is_allowed, region)

    probability = combine_with()
    for _ in range(_REFINER_PASS_COUNT):
        if (probability > 0.5).any():
            refinement = fit_with_refiner(frame, probability > 0.5)
            probability = combine_with(Estimate(refinement, refiner_error))
    return probability
