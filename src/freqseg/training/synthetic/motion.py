"""The translation, rotation and scaling of the objects. Points are complex x + iy, in pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from freqseg.training.synthetic.objects import SCENE_OBJECTS

SCENE_SIZE = 512
SPEED_RANGE = (1, 4)
"""Pixels per frame."""
ANGULAR_SPEED_RANGE = (0.3, 1.5)
"""Degrees per frame."""
SCALE_PERIOD_RANGE = (80, 240)
"""The period of an object's size oscillation, in frames."""
_MAX_COLLISION_ITERATIONS = 100

_DISC_OBJECT_INDICES = np.array(
    [index for index, scene_object in enumerate(SCENE_OBJECTS) for _ in scene_object.discs]
)
_OFFSETS, _RADII = np.array(
    [disc for scene_object in SCENE_OBJECTS for disc in scene_object.discs]
).T
_FIRST_DISC_INDICES = np.searchsorted(_DISC_OBJECT_INDICES, range(len(SCENE_OBJECTS)))
_IS_DIFFERENT_OBJECT = _DISC_OBJECT_INDICES[:, None] != _DISC_OBJECT_INDICES
_MIN_RADII, _MAX_RADII = np.array([scene_object.radius for scene_object in SCENE_OBJECTS]).T


@dataclass(frozen=True)
class Poses:
    """The objects' poses in one frame: an object's point p lies at `centre + axis * p`."""

    centres: np.ndarray
    axes: np.ndarray


def simulate_motion(generator: np.random.Generator, collide: bool) -> Iterator[Poses]:
    """Yield poses forever. Objects bounce off the frame's edge and, if `collide`, each other."""

    def sample_uniform(low: float, high: float) -> np.ndarray:
        return generator.uniform(low, high, len(SCENE_OBJECTS))

    centres = sample_uniform(0, SCENE_SIZE) + 1j * sample_uniform(0, SCENE_SIZE)
    velocities = sample_uniform(*SPEED_RANGE) * np.exp(1j * sample_uniform(0, 2 * np.pi))
    angles, angular_speeds = (
        sample_uniform(0, 2 * np.pi),
        np.radians(sample_uniform(*ANGULAR_SPEED_RANGE)) * np.sign(sample_uniform(-1, 1)),
    )
    phases, phase_steps = (
        sample_uniform(0, 2 * np.pi),
        2 * np.pi / sample_uniform(*SCALE_PERIOD_RANGE),
    )
    while True:
        radii = _MIN_RADII + (_MAX_RADII - _MIN_RADII) * (1 + np.sin(phases)) / 2
        axes = radii * np.exp(1j * angles)
        resolved_centres = _resolve_collisions(centres, axes, collide)
        velocities = _reflect_velocities(velocities, resolved_centres - centres)
        yield Poses(resolved_centres, axes)
        centres, angles, phases = (
            resolved_centres + velocities,
            angles + angular_speeds,
            phases + phase_steps,
        )


def _resolve_collisions(centres: np.ndarray, axes: np.ndarray, collide: bool) -> np.ndarray:
    """Push the objects into the frame and, if they collide, out of each other."""
    offsets = axes[_DISC_OBJECT_INDICES] * _OFFSETS
    radii = np.abs(axes[_DISC_OBJECT_INDICES]) * _RADII
    centres = _clamp_to_frame(centres, offsets, radii)
    for _ in range(_MAX_COLLISION_ITERATIONS if collide else 0):
        discs = centres[_DISC_OBJECT_INDICES] + offsets
        separations = discs[:, None] - discs
        penetration = (radii[:, None] + radii - np.abs(separations)).clip(
            min=0
        ) * _IS_DIFFERENT_OBJECT
        if penetration.max() < 0.5:
            break
        corrections = (penetration / 2 * np.exp(1j * np.angle(separations))).sum(axis=1)
        centres = _clamp_to_frame(
            centres + np.add.reduceat(corrections, _FIRST_DISC_INDICES), offsets, radii
        )
    return centres


def _clamp_to_frame(centres: np.ndarray, offsets: np.ndarray, radii: np.ndarray) -> np.ndarray:
    def clamp_axis(positions: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        low = np.maximum.reduceat(radii - shifts, _FIRST_DISC_INDICES)
        high = np.minimum.reduceat(SCENE_SIZE - 1 - radii - shifts, _FIRST_DISC_INDICES)
        return positions.clip(low, high)

    return clamp_axis(centres.real, offsets.real) + 1j * clamp_axis(centres.imag, offsets.imag)


def _reflect_velocities(velocities: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """Reflect the velocity of each object that moves against its position correction."""
    normals = np.exp(1j * np.angle(corrections)) * (corrections != 0)
    return velocities - 2 * (velocities * normals.conj()).real.clip(max=0) * normals
