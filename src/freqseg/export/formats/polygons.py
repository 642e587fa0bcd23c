"""Objects as rings of (x, y) points, and the pixels that this conversion loses."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from freqseg.export.formats.base import CaseMetadata, WrittenCase
from freqseg.export.formats.objects import MaskObject


def trace_edge_rings(component: MaskObject) -> list[np.ndarray]:
    """Return the outer ring and then the holes, along pixel edges, each (N, 2) and not closed.

    No ring touches itself if `component` is 4-connected.
    """
    # At twice the size, each boundary pixel lies at one corner of its source pixel.
    upsampled_mask = component.mask.repeat(2, axis=0).repeat(2, axis=1)
    offset = np.array([component.left, component.top])
    return [
        _remove_collinear_points((ring + 1) // 2) + offset
        for ring in _find_rings(upsampled_mask, cv2.CHAIN_APPROX_SIMPLE)
    ]


def trace_single_ring(component: MaskObject) -> np.ndarray:
    """Return one (N, 2) ring through the boundary pixel centres of an 8-connected `component`.

    A vertical bridge of zero width connects each hole to the boundary above it.
    """
    rings = _find_rings(component.mask, cv2.CHAIN_APPROX_NONE)
    points = rings[0] if len(rings) == 1 else _bridge_holes(rings, component.mask)
    return _remove_collinear_points(points) + np.array([component.left, component.top])


def _find_rings(mask: np.ndarray, approximation: int) -> list[np.ndarray]:
    """Return the contours of `mask`, the outer one first."""
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, approximation)
    return [contours[index][:, 0] for index in np.argsort(hierarchy[0, :, 3], kind="stable")]


def _bridge_holes(rings: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    # For each pixel, the first row of the vertical foreground run that contains it.
    row_numbers = np.arange(1, len(mask) + 1, dtype=np.int32)[:, None]
    run_starts = np.maximum.accumulate(np.where(mask, 0, row_numbers), axis=0)
    holes_by_anchor = defaultdict(list)
    for ring in rings[1:]:
        ring = np.roll(ring, -ring[:, 1].argmin(), axis=0)
        x, y = ring[0].tolist()
        holes_by_anchor[x, int(run_starts[y, x])].append(ring)
    points = []
    stack = list(map(tuple, rings[0][::-1].tolist()))
    while stack:
        points.append(point := stack.pop())
        for ring in holes_by_anchor.pop(point, ()):
            stack += [point, *map(tuple, [ring[0].tolist(), *ring[::-1].tolist()])]
    return np.array(points)


def _remove_collinear_points(ring: np.ndarray) -> np.ndarray:
    is_distinct = (ring != np.roll(ring, 1, axis=0)).any(axis=1)
    if not is_distinct.any():
        return ring[:1]
    ring = ring[is_distinct]
    directions = np.sign(ring - np.roll(ring, 1, axis=0))
    return ring[(directions != np.roll(directions, -1, axis=0)).any(axis=1)]


def measure_polygon_loss(polygon_labels: np.ndarray, class_labels: np.ndarray) -> CaseMetadata:
    """Count the pixels at which the rasterised `polygon_labels` differ from `class_labels`."""
    return {
        "lost_pixel_count": int(np.count_nonzero(polygon_labels != class_labels)),
        "mask_pixel_count": int(np.count_nonzero(class_labels)),
    }


def describe_polygon_loss(cases: Sequence[WrittenCase]) -> str:
    lost_counts = {case.stem: metadata["lost_pixel_count"] for case, metadata in cases}
    lost_count = sum(lost_counts.values())
    mask_count = sum(metadata["mask_pixel_count"] for _, metadata in cases)
    message = f"Polygon loss: {lost_count:,} of {mask_count:,} mask pixels differ"
    if lost_count:
        stem = max(lost_counts, key=lost_counts.__getitem__)
        fraction = lost_count / max(mask_count, 1)
        message += f" ({fraction:.2%}), with the maximum in {stem} ({lost_counts[stem]:,})"
    return f"{message}."
