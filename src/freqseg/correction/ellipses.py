"""Fitting, adjusting and drawing ellipses."""

from typing import NamedTuple

import cv2
import numpy as np

from freqseg.correction.patches import (
    Correction,
    Patch,
    Point,
    get_window_around,
    get_window_origin,
    pad_window,
    union_windows,
)
from freqseg.correction.rasterization import BOUNDARY_OFFSET, convert_to_points, find_contours
from freqseg.correction.regions import find_object_at, replace_region
from freqseg.errors import FreqsegError

_CENTRE_HANDLE = 4
_MIN_FIT_POINT_COUNT = 5


class Ellipse(NamedTuple):
    centre: Point
    radii: tuple[float, float]
    angle: float = 0
    """In radians, from the row axis towards the column axis, to the first radius."""

    @property
    def directions(self) -> np.ndarray:
        """float (2, 2): the unit vector of each radius, as (row, column)."""
        cosine, sine = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cosine, sine], [-sine, cosine]])

    @property
    def handles(self) -> np.ndarray:
        """float (5, 2): the four ends of the axes, then the centre."""
        return np.vstack([self.sample_outline(4), self.centre])

    def sample_outline(self, count: int = 128) -> np.ndarray:
        """Return float (count, 2): outline points at equal steps of the parametric angle."""
        angles = np.arange(count) * 2 * np.pi / count
        unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
        return self.centre + unit_circle * self.radii @ self.directions

    def move_handle(self, index: int, point: Point) -> Ellipse:
        """Return the ellipse with `handles[index]` at `point`.

        The centre translates it. An axis end scales and rotates it about the opposite end.
        """
        if index == _CENTRE_HANDLE:
            return self._replace(centre=point)
        axis = np.subtract(point, self.handles[(index + 2) % 4])
        radii = list(self.radii)
        radii[index % 2] = max(float(np.hypot(*axis)) / 2, 0.5)
        angle = float(np.arctan2(axis[1], axis[0])) - index * np.pi / 2
        return Ellipse(tuple(point - axis / 2), (radii[0], radii[1]), angle)


def fit_ellipse(mask: np.ndarray, point: Point, instances: bool = False) -> Ellipse:
    """Fit a least-squares ellipse to the outline of the object at `point`, off the image border."""
    region = find_object_at(mask, point, instances)
    outline = np.vstack([contour for contour, depth in find_contours(region.inside) if depth == 0])
    outline += get_window_origin(region.window)
    outline = outline[((outline > 0) & (outline < np.subtract(mask.shape, 1))).all(axis=1)]
    if len(outline) >= _MIN_FIT_POINT_COUNT and min(region.inside.shape) >= 3:
        centre, axes, degrees = cv2.fitEllipseDirect(outline.astype(np.float32))
        if np.isfinite([*centre, *axes]).all() and max(axes) < 4 * max(mask.shape):
            radii = (axes[0] / 2 + BOUNDARY_OFFSET, axes[1] / 2 + BOUNDARY_OFFSET)
            return Ellipse(centre, radii, float(np.radians(degrees)))
    raise FreqsegError(f"This object has too little outline ({len(outline)} px) to fit an ellipse")


@Correction
def draw_ellipse(
    mask: np.ndarray,
    ellipse: Ellipse,
    label: int = 1,
    replacing: Point | None = None,
    instances: bool = False,
) -> Patch:
    """Fill `ellipse` with `label`, without overwriting other labels.

    With `replacing`, the ellipse replaces the object at that point and takes its label.
    """
    if not min(ellipse.radii) > 0:
        raise FreqsegError(f"ellipse.radii must be > 0, got {ellipse.radii}")
    window = get_window_around(convert_to_points(ellipse.sample_outline()), 2, mask.shape)
    old_object = None if replacing is None else find_object_at(mask, replacing, instances)
    if old_object:
        label = old_object.label
        window = union_windows(window, pad_window(old_object.window, 1, mask.shape))
    labels = mask[window]
    rows, columns = (
        np.float32(coordinates - centre)
        for coordinates, centre in zip(np.ogrid[window], ellipse.centre, strict=True)
    )
    first_axis, second_axis = (ellipse.directions / np.array(ellipse.radii)[:, None]).astype(
        np.float32
    )
    squared_radii = (rows * first_axis[0] + columns * first_axis[1]) ** 2
    squared_radii += (rows * second_axis[0] + columns * second_axis[1]) ** 2
    new_region = (squared_radii <= 1) & ((labels == 0) | (labels == label))
    old_region = old_object.expand_to_window(window) if old_object else np.zeros_like(new_region)
    return Patch(window, replace_region(labels, label, old_region, new_region))
