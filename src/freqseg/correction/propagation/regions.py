"""Operations on bool regions and float32 probabilities at the tracker's working resolution."""

import math

import cv2
import numpy as np

_CONTEXT_RADIUS = 7
_SOFT_EDGE_RADIUS = 5
_MIN_OVERLAP = 0.3


def add_margin(region: np.ndarray, radius: int = _CONTEXT_RADIUS) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)


def compute_extent(region: np.ndarray) -> float:
    """Return the side of a square with the area of `region`."""
    return math.sqrt(np.count_nonzero(region))


def compute_overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Dice of two regions; 0 if both are empty."""
    total_area = int(np.count_nonzero(first) + np.count_nonzero(second))
    return float(2 * np.count_nonzero(first & second) / max(1, total_area))


def select_overlapping_components(probability: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return `probability` on its components that overlap `region`, and 0 elsewhere."""
    count, components = cv2.connectedComponents((probability > 0.5).view(np.uint8))
    areas = np.bincount(components[components > 0], minlength=count)
    overlaps = np.bincount(components[region], minlength=count)
    overlaps[0] = 0
    is_selected = overlaps > _MIN_OVERLAP * np.minimum(areas, np.count_nonzero(region))
    is_selected[overlaps.argmax()] = overlaps.any()
    return probability * add_margin(is_selected[components], _SOFT_EDGE_RADIUS)


def find_strongest_component(probability: np.ndarray, occupied: np.ndarray) -> np.ndarray:
    """Return the component with the most probability above 0.5 that avoids the bool `occupied`."""
    foreground = probability > 0.5
    count, components = cv2.connectedComponents(foreground.view(np.uint8))
    strengths = np.bincount(components[foreground], probability[foreground] - 0.5, count)
    strengths[components[occupied]] = 0
    return foreground & (components == strengths.argmax())
