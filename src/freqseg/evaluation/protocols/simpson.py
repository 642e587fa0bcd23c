"""The left ventricle's long axis, and its volume by Simpson's method of discs."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from freqseg.evaluation.object_geometry import ObjectGeometry
from freqseg.evaluation.protocols.outlines import compute_lengths, find_chords

DISC_COUNT = 20
_MAX_CONTACT_DISTANCE_PX = 2.5
_BASE_FRACTION_RANGE = (0.04, 0.45)
"""The plausible fraction of the cavity's outline that lies in the mitral plane."""


@dataclass(frozen=True, eq=False)
class Discs:
    """Points are (row, column) in the unit of the pixel spacing."""

    long_axis: np.ndarray
    """(2, 2): the middle of the mitral plane, and the apex."""
    chords: np.ndarray
    """(DISC_COUNT, 2, 2): the end points of each disc's diameter."""
    has_mitral_plane: bool
    """False if the mask does not show the mitral plane, and the principal axis was used."""

    @property
    def length(self) -> float:
        return float(compute_lengths(self.long_axis))


def compute_volume(first_view: Discs, second_view: Discs) -> float:
    """Return the biplane volume. For the single-plane volume, pass one view twice."""
    products = compute_lengths(first_view.chords) * compute_lengths(second_view.chords)
    length = max(first_view.length, second_view.length)
    return float(math.pi / 4 * products.sum() * length / DISC_COUNT)


def place_discs(cavity: ObjectGeometry, myocardium: np.ndarray, atrium: np.ndarray) -> Discs:
    """Place the discs in `cavity`, given the boolean (H, W) masks of the other structures."""
    outline = cavity.outline.astype(float)
    midpoint = _find_mitral_midpoint(cavity, myocardium, atrium)
    base = _find_wide_end(outline) if midpoint is None else midpoint
    apex = outline[np.linalg.norm(outline - base, axis=1).argmax()]
    chords = find_chords(outline, base, apex, (np.arange(DISC_COUNT) + 0.5) / DISC_COUNT)
    return Discs(np.stack([base, apex]), chords, has_mitral_plane=midpoint is not None)


def _find_mitral_midpoint(
    cavity: ObjectGeometry, myocardium: np.ndarray, atrium: np.ndarray
) -> np.ndarray | None:
    """The mitral plane is the part of the outline that faces the atrium and not the myocardium."""
    indices = np.rint(cavity.outline / cavity.pixel_size).astype(int)
    rows, columns = indices.clip(0, np.subtract(cavity.image_shape, 1)).T
    to_myocardium, to_atrium = (
        cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)[rows, columns]
        for mask in (myocardium, atrium)
    )
    touches_atrium = to_atrium <= _MAX_CONTACT_DISTANCE_PX
    is_base = touches_atrium
    if myocardium.any():
        is_base = (to_myocardium > _MAX_CONTACT_DISTANCE_PX) | (to_atrium < to_myocardium)
    if is_base.all() or not is_base.any():
        return None
    # Starting outside the base keeps a run from wrapping around.
    order = np.roll(np.arange(len(is_base)), -is_base.argmin())
    edges = np.flatnonzero(np.diff(is_base[order], prepend=False, append=False)).reshape(-1, 2)
    runs = [order[start:stop] for start, stop in edges]
    run = max(runs, key=lambda run: (touches_atrium[run].sum(), len(run)))
    if not _BASE_FRACTION_RANGE[0] <= len(run) / len(is_base) <= _BASE_FRACTION_RANGE[1]:
        return None
    return cavity.outline[run[[0, -1]]].mean(axis=0, dtype=float)


def _find_wide_end(outline: np.ndarray) -> np.ndarray:
    """Return the point where the principal axis leaves `outline` at its wider end."""
    moments = cv2.moments(outline.astype(np.float32))
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    angle = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    normal = np.array([-math.sin(angle), math.cos(angle)])
    [axis] = find_chords(outline, centroid, centroid + normal, np.zeros(1))
    # The centroid is nearer to the wider end.
    return axis[np.linalg.norm(axis - centroid, axis=1).argmin()]
