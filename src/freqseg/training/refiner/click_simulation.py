"""Simulate the prompts of a user who corrects a mask towards the ground truth."""

import cv2
import numpy as np

from freqseg.correction import Box, Click, Stroke, find_bounding_box, select_marked_components


def compute_distance_transform(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the exterior of bool `region` or to the image border."""
    padded_region = np.pad(region, 1).view(np.uint8)
    return cv2.distanceTransform(padded_region, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def find_optimal_click(mask: np.ndarray, truth: np.ndarray) -> Click:
    """Return a click at the deepest point of the error. Both masks are bool (H, W) and differ."""
    return _find_largest_error(mask, truth)[0]


def sample_noisy_click(
    mask: np.ndarray, truth: np.ndarray, generator: np.random.Generator
) -> Click:
    """Return a random click in the largest error, at a third of its maximum depth or more."""
    click, depth = _find_largest_error(mask, truth)
    candidates = np.argwhere(
        select_marked_components(depth >= depth.max() / 3, depth == depth.max())
    )
    row, column = candidates[generator.integers(len(candidates))].tolist()
    return Click(row, column, click.adds)


def sample_stroke(mask: np.ndarray, truth: np.ndarray, generator: np.random.Generator) -> Stroke:
    """Return a straight stroke from the largest error's deepest point that stays inside it."""
    click, depth = _find_largest_error(mask, truth)
    core = select_marked_components(depth >= depth.max() / 3, depth == depth.max())
    line = np.linspace(click[:2], generator.choice(np.argwhere(core)), 12).round().astype(int)
    is_inside = np.logical_and.accumulate(depth[tuple(line.T)] > 0)
    return Stroke(line[is_inside].tolist(), click.adds)


def sample_box(truth: np.ndarray, generator: np.random.Generator) -> Box:
    """Return a box with random margins around the thickest object."""
    depth = compute_distance_transform(truth)
    corners = find_bounding_box(select_marked_components(truth, depth == depth.max()))
    margins = np.ptp(corners, axis=0) * generator.normal(0.04, 0.04, (2, 2)) * [[-1], [1]]
    top_left, bottom_right = (
        np.clip(corners + margins, 0, np.subtract(truth.shape, 1)).astype(int).tolist()
    )
    return Box(top_left, bottom_right)


def _find_largest_error(mask: np.ndarray, truth: np.ndarray) -> tuple[Click, np.ndarray]:
    false_negative_depth, false_positive_depth = (
        compute_distance_transform(truth & ~mask),
        compute_distance_transform(mask & ~truth),
    )
    adds = bool(false_negative_depth.max() >= false_positive_depth.max())
    depth = false_negative_depth if adds else false_positive_depth
    row, column = divmod(int(depth.argmax()), depth.shape[1])
    return Click(row, column, adds), depth
