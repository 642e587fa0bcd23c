"""Corrupt a ground-truth mask with the kinds of error that segmentation models make."""

import cv2
import numpy as np

from freqseg.training.refiner.click_simulation import compute_distance_transform

_WORKING_SIZE = 96
_ROWS, _COLUMNS = np.mgrid[:_WORKING_SIZE, :_WORKING_SIZE].astype(np.float32)


def corrupt_mask(
    image: np.ndarray, truth: np.ndarray, generator: np.random.Generator, strength: float = 1
) -> np.ndarray:
    """Return a corrupted copy of the non-empty bool mask `truth` of the uint8 RGB `image`.

    Each kind of error is a term that is added to the signed distance from the contour.
    """
    mask = _resize_to_working_size(truth.astype(np.float32)) > 0.5
    if not mask.any() or mask.all():
        return np.zeros_like(truth)
    inner_distance = compute_distance_transform(mask)
    outer_distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    signed_distance = inner_distance - outer_distance - np.where(mask, 0.5, -0.5)
    radius = max(float(inner_distance.max()), 3)
    scale = strength * radius * generator.uniform(0.3, 1.3)
    # Uniform dilation or erosion, and a smooth deviation.
    signed_distance += generator.normal(0, 0.22) * scale
    signed_distance += (
        _sample_contour_noise(radius, generator) * generator.uniform(0.05, 0.25) * scale
    )
    if generator.random() < 0.6:
        similarity = _compute_colour_similarity(image, mask)
        signed_distance += similarity * generator.uniform(0.1, 0.7) * scale
    if generator.random() < 0.3:
        translation = generator.normal(0, 0.15 * scale, 2).astype(int)
        signed_distance = np.roll(signed_distance, translation, axis=(0, 1))
    # Missed lobes, leaks and false positive objects.
    for _ in range(generator.poisson(1.2 * strength)):
        max_distance = _WORKING_SIZE if generator.random() < 0.25 else radius / 2
        magnitude = np.abs(signed_distance)
        positions = np.argwhere(magnitude <= max(max_distance, magnitude.min()))
        row, column = positions[generator.integers(len(positions))]
        blob_radius = radius * generator.uniform(0.3, 1.3)
        distance = np.hypot(_ROWS - row, (_COLUMNS - column) * generator.uniform(0.6, 1.6))
        blob = blob_radius * (1 + _sample_contour_noise(blob_radius, generator) / 4) - distance
        if generator.random() < 0.5:
            signed_distance = np.maximum(signed_distance, blob)
        else:
            signed_distance = np.minimum(signed_distance, -blob)
    sigma = generator.uniform(0.6, 1.8)
    smoothed_distance = cv2.GaussianBlur(signed_distance.astype(np.float32), (0, 0), sigma)
    return cv2.resize(smoothed_distance, truth.shape[::-1]) > 0


def sample_smooth_noise(size: int, knot_count: int, generator: np.random.Generator) -> np.ndarray:
    """Return float32 (size, size): standard normal knots, interpolated bicubically."""
    knots = generator.standard_normal((knot_count, knot_count), np.float32)
    return cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)


def _sample_contour_noise(wavelength: float, generator: np.random.Generator) -> np.ndarray:
    knot_count = int(np.clip(_WORKING_SIZE / wavelength * generator.uniform(0.5, 1.8), 3, 24))
    return sample_smooth_noise(_WORKING_SIZE, knot_count, generator)


def _compute_colour_similarity(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return values above 0 where `image` has the object's colour, so errors follow its edges."""
    colours = cv2.GaussianBlur(_resize_to_working_size(image).astype(np.float32), (0, 0), 1.2)
    difference = np.linalg.norm(colours - colours[mask].mean(axis=0), axis=2)
    return np.clip(1.3 - difference / (difference[mask].mean() + 1), -2, 1.3)


def _resize_to_working_size(array: np.ndarray) -> np.ndarray:
    return cv2.resize(array, (_WORKING_SIZE, _WORKING_SIZE), interpolation=cv2.INTER_LINEAR)
