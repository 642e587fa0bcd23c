"""The ten objects, as coloured polygons that fit in a circle of radius 1."""

from dataclasses import dataclass

import numpy as np

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class SceneObject:
    name: str
    radius: tuple[float, float]
    """The minimum and maximum, in pixels."""
    parts: tuple[tuple[Colour, np.ndarray], ...]
    """Polygons as complex x + iy, drawn in order. The first is the whole outline."""
    discs: tuple[tuple[float, float], ...] = ((0, 1),)
    """The collision shape: the x and the radius of discs along its axis."""


def _create_radial_polygon(*radii: float, repeats: int = 48) -> np.ndarray:
    """Return vertices at equal angles, whose distances from the centre cycle through `radii`."""
    distances = np.tile(radii, repeats)
    return distances * np.exp(2j * np.pi * np.arange(len(distances)) / len(distances))


def _create_rectangle(left: float, right: float, half_height: float) -> np.ndarray:
    return np.array([left, right, right, left]) + 1j * half_height * np.array([-1, -1, 1, 1])


def _create_symmetric_polygon(*upper_vertices: complex) -> np.ndarray:
    return np.concatenate([upper_vertices, np.conj(upper_vertices[::-1])])


_WHITE, _DARK = (240, 240, 235), (45, 45, 55)
_PENCIL_HALF_WIDTH = 1 / 8
_UNIT_CIRCLE = _create_radial_polygon(1)

# The radii keep it between 1% and 2% of the frame.
PENCIL = SceneObject(
    "pencil",
    (76, 102),
    (
        (
            (250, 200, 40),
            _create_symmetric_polygon(
                -1 + _PENCIL_HALF_WIDTH * 1j, 0.68 + _PENCIL_HALF_WIDTH * 1j, 1
            ),
        ),
        ((225, 165, 25), _create_rectangle(-0.72, 0.68, _PENCIL_HALF_WIDTH / 3)),
        ((240, 140, 160), _create_rectangle(-1, -0.84, _PENCIL_HALF_WIDTH)),
        ((190, 190, 200), _create_rectangle(-0.84, -0.72, _PENCIL_HALF_WIDTH)),
        ((235, 205, 165), _create_symmetric_polygon(0.68 + _PENCIL_HALF_WIDTH * 1j, 1)),
        ((80, 80, 85), _create_symmetric_polygon(0.9 + 0.04j, 1)),
    ),
    tuple(
        (float(x), 1.45 * _PENCIL_HALF_WIDTH)
        for x in np.linspace(_PENCIL_HALF_WIDTH - 1, 1 - _PENCIL_HALF_WIDTH, 8)
    ),
)

SCENE_OBJECTS = (
    PENCIL,
    SceneObject(
        "ball",
        (32, 50),
        (((220, 50, 45), _UNIT_CIRCLE), (_WHITE, _create_rectangle(-0.95, 0.95, 0.2))),
    ),
    SceneObject("star", (42, 64), (((245, 215, 70), _create_radial_polygon(1, 0.45, repeats=5)),)),
    SceneObject(
        "book",
        (44, 66),
        (
            ((45, 90, 200), _create_rectangle(-0.8, 0.8, 0.58)),
            (_WHITE, _create_rectangle(0.1, 0.5, 0.38)),
        ),
    ),
    SceneObject(
        "gear",
        (36, 56),
        (
            ((160, 165, 175), _create_radial_polygon(1, 1, 0.75, 0.75, repeats=9)),
            (_DARK, 0.3 * _UNIT_CIRCLE),
        ),
    ),
    SceneObject(
        "leaf",
        (48, 70),
        (
            (
                (60, 170, 70),
                _UNIT_CIRCLE.real + 0.5j * _UNIT_CIRCLE.imag * np.abs(_UNIT_CIRCLE.imag),
            ),
            ((25, 100, 40), _create_rectangle(-0.85, 0.85, 0.03)),
        ),
    ),
    SceneObject(
        "flower",
        (38, 58),
        (
            ((215, 90, 200), _create_radial_polygon(0.5, 0.85, 0.97, 1, 0.97, 0.85, repeats=6)),
            ((250, 220, 90), 0.28 * _UNIT_CIRCLE),
        ),
    ),
    SceneObject(
        "fish",
        (46, 68),
        (
            (
                (245, 130, 35),
                _create_symmetric_polygon(
                    -0.9 + 0.4j, -0.5 + 0.1j, -0.1 + 0.4j, 0.35 + 0.45j, 0.75 + 0.28j, 1
                ),
            ),
            (_WHITE, _create_rectangle(0, 0.2, 0.4)),
            (_DARK, 0.62 - 0.1j + 0.07 * _UNIT_CIRCLE),
        ),
    ),
    SceneObject(
        "sign",
        (42, 62),
        (
            ((40, 195, 200), _create_radial_polygon(1, repeats=3)),
            (_WHITE, _create_radial_polygon(0.45, repeats=3)),
        ),
    ),
    SceneObject(
        "bottle",
        (50, 72),
        (
            (
                (135, 85, 50),
                _create_symmetric_polygon(-0.95 + 0.3j, 0.25 + 0.3j, 0.55 + 0.11j, 0.99 + 0.11j),
            ),
            ((235, 225, 190), _create_rectangle(-0.6, 0, 0.3)),
        ),
    ),
)
"""In drawing order: every other object can occlude the pencil."""
