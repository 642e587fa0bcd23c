"""Shapes in image coordinates, and their rasterisation inside a window of the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from freqseg.images import Region

MAX_COORDINATE = 1_000_000
MAX_OUTLINE_LENGTH = 20_000_000
"""In pixels. Bounds the time and memory that rasterising one shape takes."""


class Patch(NamedTuple):
    """A bool (h, w) `mask` whose first pixel is at (`top`, `left`). It may exceed the image."""

    top: int
    left: int
    mask: np.ndarray

    def clip_to(self, window: Region) -> Patch:
        """Return the part inside `window`, in the window's coordinates."""
        top, left = self.top - window[0], self.left - window[1]
        rows = slice(max(-top, 0), max(window[2] - top, 0))
        columns = slice(max(-left, 0), max(window[3] - left, 0))
        return Patch(max(top, 0), max(left, 0), self.mask[rows, columns])


EMPTY_PATCH = Patch(0, 0, np.zeros((0, 0), bool))


class Geometry(Protocol):
    def create_patch(self, window: Region) -> Patch:
        """Return the covered pixels, in image coordinates. Only those in `window` must be right.

        `window` is (top, left, height, width): the whole image, or a region of a slide. Raise
        ValueError if the geometry is invalid.
        """


def validate_points(points: ArrayLike) -> np.ndarray:
    """Return `points`, (x, y) pairs or a flat list, as float64 (N, 2). Raise past the limits."""
    array = np.asarray(points, np.float64)
    if array.ndim == 1 and len(array) % 2 == 0:
        array = array.reshape(-1, 2)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(f"points must be (x, y) pairs, got an array of shape {array.shape}")
    if not np.abs(array).max(initial=0) <= MAX_COORDINATE:
        raise ValueError(f"coordinates must be finite and within ±{MAX_COORDINATE:,}")
    if np.abs(array[1:] - array[:-1]).sum() > MAX_OUTLINE_LENGTH:
        raise ValueError(f"an outline is longer than {MAX_OUTLINE_LENGTH:,} pixels")
    return array


def compute_bounding_region(points: np.ndarray, window: Region) -> Region:
    """Return the box around (x, y) `points` with a 1 px margin, clipped to `window`."""
    (min_x, min_y), (max_x, max_y) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    top, left = max(math.floor(min_y) - 1, window[0]), max(math.floor(min_x) - 1, window[1])
    bottom = min(math.ceil(max_y) + 2, window[0] + window[2])
    right = min(math.ceil(max_x) + 2, window[1] + window[3])
    return top, left, max(bottom - top, 0), max(right - left, 0)


def crop_mask(mask: np.ndarray, top: int = 0, left: int = 0) -> Patch:
    """Return the bounding box of the bool (H, W) `mask`, whose first pixel is at (top, left)."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return EMPTY_PATCH
    cropped_mask = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    return Patch(top + int(rows[0]), left + int(columns[0]), cropped_mask)


def threshold_coverage(values: np.ndarray) -> np.ndarray:
    """Return where the anti-aliased `values` reach half of their maximum."""
    return values > values.max(initial=0) / 2


@dataclass(frozen=True)
class Polygon:
    """Covers the pixels whose centre (x + 0.5, y + 0.5) is inside, by the even-odd rule."""

    rings: Sequence[ArrayLike]
    """Outer rings and holes in any order, as (x, y) points; closed or not."""

    @classmethod
    def from_ellipse(
        cls, centre: tuple[float, float], radii: tuple[float, float], degrees: float
    ) -> Self:
        """`centre` and `radii` are (x, y). `degrees` rotates clockwise on the screen."""
        angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
        validate_points([centre, radii, (degrees, 0)])
        outline = radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)
        outline = outline * np.exp(1j * np.radians(degrees)) + complex(*centre)
        return cls([np.column_stack([outline.real, outline.imag])])

    def create_patch(self, window: Region) -> Patch:
        rings = [ring for ring in map(validate_points, self.rings) if len(ring) >= 3]
        if not rings:
            return EMPTY_PATCH
        starts = np.concatenate(rings)
        ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
        top, left, height, width = compute_bounding_region(starts, window)
        # Each edge crosses the centre lines of the rows in [first_rows, end_rows).
        row_limits = np.sort([starts[:, 1], ends[:, 1]], axis=0)
        first_rows, end_rows = np.ceil(row_limits - 0.5).clip(top, top + height).astype(int)
        row_counts = end_rows - first_rows
        if row_counts.sum() > MAX_OUTLINE_LENGTH:
            raise ValueError(f"an outline is longer than {MAX_OUTLINE_LENGTH:,} pixels")
        edges = np.repeat(np.arange(len(starts)), row_counts)
        rows = np.arange(len(edges)) + (first_rows - row_counts.cumsum() + row_counts)[edges]
        (x0, y0), (x1, y1) = starts[edges].T, ends[edges].T
        crossings = x0 + (rows + 0.5 - y0) / (y1 - y0) * (x1 - x0)
        columns = np.ceil(crossings - 0.5 - left).clip(0, width).astype(int)
        toggles = np.zeros((height, width + 1), np.uint8)
        np.bitwise_xor.at(toggles, (rows - top, columns), 1)
        return Patch(top, left, np.bitwise_xor.accumulate(toggles, axis=1)[:, :-1].view(bool))


@dataclass(frozen=True)
class Bitmap:
    """A mask that was decoded while its file was read."""

    patch: Patch

    def create_patch(self, window: Region) -> Patch:
        return self.patch


@dataclass(frozen=True)
class EncodedBitmap:
    """A PNG whose alpha channel, or else its intensity, is the mask."""

    png: bytes
    top: int = 0
    left: int = 0

    def create_patch(self, window: Region) -> Patch:
        with Image.open(BytesIO(self.png), formats=["PNG"]) as image:
            check_mask_size(image.height, image.width, window)
            values = np.asarray(image.getchannel("A") if "A" in image.mode else image.convert("L"))
        return crop_mask(threshold_coverage(values), self.top, self.left)


def check_mask_size(height: int, width: int, window: Region) -> None:
    """Reject an embedded mask before it is decoded, if it is much larger than the image."""
    if not (0 <= height <= 2 * window[2] and 0 <= width <= 2 * window[3]):
        raise ValueError(f"a {width} x {height} mask does not fit the image")
