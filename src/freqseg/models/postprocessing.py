"""Convert a network's output probabilities to the class probabilities of a result."""

import cv2
import numpy as np

from freqseg.models.card import Outputs
from freqseg.models.preprocessing import Crop

_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


def postprocess_outputs(
    probabilities: np.ndarray, outputs: Outputs, crop: Crop, uses_argmax: bool = False
) -> np.ndarray:
    """Convert float32 (outputs, h, w) of `crop` to (classes, h, w) of the whole image."""
    boundary = None
    if outputs.boundary:
        probabilities, boundary = probabilities[:-1], probabilities[-1]
    if outputs.exclusive and len(probabilities) > 1:
        # Where two classes meet neither reaches the threshold, although their sum does.
        foreground = np.minimum(probabilities.sum(axis=0), 1)
        max_probability = np.maximum(probabilities.max(axis=0), 1e-9)
        if uses_argmax:  # This exceeds 0.5 exactly where the best class beats the background.
            foreground = max_probability / (max_probability + (1 - foreground))
        probabilities = probabilities * (foreground / max_probability)
    min_area = outputs.min_object_fraction * probabilities[0].size
    if boundary is not None:
        is_interior = (probabilities.max(axis=0) > 0.5) & (boundary < 0.5)
        is_interior &= ~_find_small_components(is_interior, min_area / 2)
        probabilities = probabilities * ~_find_dividing_lines(is_interior)
    if min_area:
        is_small = _find_small_components(probabilities.max(axis=0) > 0.5, min_area)
        probabilities = probabilities * ~is_small
    if not crop.is_whole_image:
        probabilities = np.stack([crop.paste_plane(plane, plane.shape) for plane in probabilities])
    return probabilities


def _find_small_components(mask: np.ndarray, min_area: float) -> np.ndarray:
    _, component_ids, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return (statistics[:, cv2.CC_STAT_AREA] < min_area)[component_ids] & mask


def _find_dividing_lines(is_interior: np.ndarray) -> np.ndarray:
    """Return a bool mask of the 2 px wide lines halfway between the components of `is_interior`."""
    _, nearest_ids = cv2.distanceTransformWithLabels((~is_interior).view(np.uint8), cv2.DIST_L2, 5)
    return cv2.morphologyEx(nearest_ids.astype(np.float32), cv2.MORPH_GRADIENT, _NEIGHBOURHOOD) > 0
