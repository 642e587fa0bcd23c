"""Geometry on sub-pixel outlines, in the physical unit of the pixel spacing."""

import numpy as np

from freqseg.evaluation.object_geometry import ObjectGeometry, iter_objects
from freqseg.images import Spacing


def list_components(labels: np.ndarray, spacing: Spacing | None) -> list[ObjectGeometry]:
    """Return the 8-connected components of boolean or integer `labels`, largest first."""
    labels = labels.view(np.uint8) if labels.dtype == bool else labels
    components = iter_objects(labels, spacing or (1.0, 1.0), labels.size)
    return sorted(components, key=lambda component: -component.pixel_count)


def find_chords(
    outline: np.ndarray, start: np.ndarray, end: np.ndarray, fractions: np.ndarray
) -> np.ndarray:
    """Return the (N, 2, 2) end points of chords of `outline`, perpendicular to `start`-`end`.

    Chord n crosses that axis at `fractions[n]` of its length, and joins the outermost
    intersections with the closed (M, 2) `outline`. It has length 0 if there are none.
    """
    length = np.linalg.norm(end - start)
    direction = (end - start) / length
    normal = np.array([-direction[1], direction[0]])
    axial_positions, lateral_positions = (outline - start) @ direction, (outline - start) @ normal
    offsets = axial_positions - length * fractions[:, None]
    next_offsets = np.roll(offsets, -1, axis=1)
    is_crossing = (offsets <= 0) != (next_offsets <= 0)
    weights = offsets / np.where(is_crossing, offsets - next_offsets, 1)
    crossings = lateral_positions + weights * (np.roll(lateral_positions, -1) - lateral_positions)
    min_crossings = crossings.min(axis=1, where=is_crossing, initial=np.inf)
    max_crossings = crossings.max(axis=1, where=is_crossing, initial=-np.inf)
    extents = np.where(
        is_crossing.any(axis=1)[:, None], np.stack([min_crossings, max_crossings], axis=1), 0
    )
    centres = start + fractions[:, None] * (end - start)
    return centres[:, None] + extents[..., None] * normal


def compute_lengths(segments: np.ndarray) -> np.ndarray:
    """Return the lengths of (..., 2, 2) `segments`."""
    return np.linalg.norm(segments[..., 1, :] - segments[..., 0, :], axis=-1)
