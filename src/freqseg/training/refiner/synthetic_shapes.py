"""Random shapes pasted into real images, which prepare the refiner for unseen tasks."""

import cv2
import numpy as np

from freqseg.training.refiner.mask_corruption import sample_smooth_noise


def paste_random_shapes(
    background: np.ndarray, texture: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Return uint8 (S, S, 4) planes, RGB and label, from two uint8 (S, S, 3) images."""
    image = background.astype(np.float32)
    # The last layer is the target; an earlier one is a distractor that it partly covers.
    for _ in range(generator.integers(1, 3)):
        mask = _sample_shapes(len(image), generator)
        gains = generator.uniform(0.6, 1.3, 3) * generator.uniform(0.5, 1.3)
        source = texture if generator.random() < 0.5 else background
        foreground = source * gains.astype(np.float32) + np.float32(generator.uniform(-20, 30))
        opacity = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), generator.uniform(0.4, 1.6))
        image += (foreground - image) * opacity[..., None] * generator.uniform(0.6, 1)
    return np.dstack([image.clip(0, 255).astype(np.uint8), mask])


def _sample_shapes(size: int, generator: np.random.Generator) -> np.ndarray:
    """Return a uint8 0/1 mask of many small ellipses, a few irregular blobs, or bands."""
    shape_type = generator.choice(["cells", "blobs", "bands"], p=[0.35, 0.5, 0.15])
    if shape_type == "bands":
        noise = sample_smooth_noise(size, int(generator.integers(3, 6)), generator)
        return (np.abs(noise - 0.5) < generator.uniform(0.1, 0.3)).view(np.uint8)
    mask = np.zeros((size, size), np.uint8)
    if shape_type == "cells":
        diameter = size * np.exp(generator.uniform(np.log(0.015), np.log(0.1)))
        count = int(generator.uniform(0.05, 0.4) * (size / diameter) ** 2)
    else:
        diameter = size * np.exp(generator.uniform(np.log(0.05), np.log(0.5)))
        count = int(generator.integers(1, 4))
    centres = generator.uniform(0.03, 0.97, (count, 2)) * size
    axes = generator.uniform(0.5, 1.5, (count, 2)) * diameter
    for ellipse in zip(
        centres.tolist(), axes.tolist(), generator.uniform(0, 180, count).tolist(), strict=True
    ):
        cv2.ellipse(mask, ellipse, 1, cv2.FILLED)
    knot_count = int(min(3 * size / diameter, size / 4))
    offsets = [sample_smooth_noise(size, knot_count, generator) for _ in range(2)]
    rows, columns = np.indices(mask.shape, np.float32) + np.stack(offsets) * float(
        diameter * generator.uniform(0.02, 0.1)
    )
    return cv2.remap(mask, columns, rows, cv2.INTER_NEAREST)
