"""Distances between the boundaries of two masks."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import Spacing

_CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def resolve_pixel_size(spacing: Spacing | None) -> Spacing:
    """Return the validated (row_mm, column_mm); for None, (1, 1), so that lengths are pixels."""
    if spacing is None:
        return (1.0, 1.0)
    if not all(0 < size < math.inf for size in spacing):
        raise FreqsegError(f"spacing must be finite and positive, got {spacing} mm")
    return (float(spacing[0]), float(spacing[1]))


def check_mask_shapes(first: np.ndarray, second: np.ndarray) -> None:
    if first.shape != second.shape or first.ndim != 2:
        raise FreqsegError(
            f"masks must have the same (H, W) shape, got {first.shape} and {second.shape}"
        )


def find_boundary_pixels(mask: np.ndarray) -> np.ndarray:
    """Return int (N, 2): row and column of the pixels 4-adjacent to background or the border."""
    region = np.ascontiguousarray(mask, bool).view(np.uint8)
    left, top, width, height = cv2.boundingRect(region)
    if not width:
        return np.empty((0, 2), int)
    region = region[top : top + height, left : left + width]
    interior = cv2.erode(region, _CROSS_KERNEL, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    rows, columns = np.divmod(np.flatnonzero(region > interior), width)
    return np.stack([rows + top, columns + left], axis=1)


@dataclass(frozen=True)
class SurfaceDistances:
    """The distance from each boundary pixel of one mask to the other mask's boundary.

    Between two empty masks the distance is 0. Between an empty and a non-empty mask it is the
    image diagonal, the largest possible value, so that missing an object never improves a mean.
    """

    from_first: np.ndarray
    from_second: np.ndarray

    @classmethod
    def from_masks(
        cls, first: np.ndarray, second: np.ndarray, spacing: Spacing | None = None
    ) -> Self:
        from scipy.spatial import KDTree

        check_mask_shapes(first, second)
        pixel_size = resolve_pixel_size(spacing)
        first_points, second_points = (
            find_boundary_pixels(mask) * pixel_size for mask in (first, second)
        )
        if not len(first_points) or not len(second_points):
            are_both_empty = len(first_points) == len(second_points)
            distance = 0.0 if are_both_empty else compute_diagonal_length(first.shape, spacing)
            return cls(np.array([distance]), np.array([distance]))
        return cls(
            KDTree(second_points).query(first_points)[0],
            KDTree(first_points).query(second_points)[0],
        )

    @property
    def hd95(self) -> float:
        """The 95th percentile of the pooled distances of both directions."""
        return float(np.percentile(np.r_[self.from_first, self.from_second], 95))

    @property
    def assd(self) -> float:
        """The mean of the pooled distances of both directions."""
        return float(np.r_[self.from_first, self.from_second].mean())

    def compute_boundary_f1(self, tolerance: float) -> float:
        """Return the harmonic mean of the two fractions of distances <= `tolerance`."""
        # The epsilon includes a distance that equals `tolerance` before rounding.
        precision, recall = (
            (distances <= tolerance * (1 + 1e-9)).mean()
            for distances in (self.from_first, self.from_second)
        )
        return float(2 * precision * recall / (precision + recall)) if precision or recall else 0.0


def compute_diagonal_length(shape: tuple[int, ...], spacing: Spacing | None = None) -> float:
    return math.hypot(*np.multiply(shape, resolve_pixel_size(spacing)))


def compute_hd95(first: np.ndarray, second: np.ndarray, spacing: Spacing | None = None) -> float:
    """Return the 95% Hausdorff distance of two bool masks: mm with `spacing`, else pixels."""
    return SurfaceDistances.from_masks(first, second, spacing).hd95
