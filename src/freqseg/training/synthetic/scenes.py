"""Render one frame, at one of the eight stages of difficulty."""

import colorsys
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.training.synthetic.motion import SCENE_SIZE, Poses, simulate_motion
from freqseg.training.synthetic.objects import PENCIL, SCENE_OBJECTS

NOISE_VARIANCE = 0.05
"""For intensities in [0, 1]."""
BLUR_KERNEL = (9, 9)
_SUBPIXEL_BITS = 4


class Stage(NamedTuple):
    coloured: bool = False
    noisy: bool = False
    blurred: bool = False


SYNTHETIC_STAGES = {
    1: Stage(),
    2: Stage(coloured=True),
    3: Stage(noisy=True),
    4: Stage(blurred=True),
    5: Stage(coloured=True, noisy=True),
    6: Stage(coloured=True, blurred=True),
    7: Stage(noisy=True, blurred=True),
    8: Stage(coloured=True, noisy=True, blurred=True),
}


def get_stage(number: int) -> Stage:
    if number not in SYNTHETIC_STAGES:
        raise FreqsegError(
            f"There is no stage {number}; the stages are 1 to {len(SYNTHETIC_STAGES)}"
        )
    return SYNTHETIC_STAGES[number]


@dataclass(frozen=True)
class SceneFrame:
    """One time step of a trajectory. Its stages differ in the image and share the mask."""

    poses: Poses
    seed: int
    """Determines the background's colour and the noise."""

    def render_image(self, stage: int) -> np.ndarray:
        """RGB uint8 (512, 512, 3)."""
        coloured, noisy, blurred = get_stage(stage)
        generator = np.random.default_rng(self.seed)
        background = colorsys.hsv_to_rgb(*generator.uniform((0, 0.4, 0.4), (1, 0.8, 0.7)))
        pixels = np.zeros((SCENE_SIZE, SCENE_SIZE, 3), np.uint8)
        if coloured:
            cv2.rectangle(
                pixels,
                (0, 0),
                (SCENE_SIZE, SCENE_SIZE),
                [255 * component for component in background],
                -1,
            )
        for scene_object, centre, axis in zip(
            SCENE_OBJECTS, self.poses.centres, self.poses.axes, strict=True
        ):
            for colour, polygon in scene_object.parts:
                _fill_polygon(pixels, centre + axis * polygon, colour)
        if blurred:  # Eq. 7: blur, then noise. OpenCV takes a sigma of 0 from the kernel's size.
            pixels = cv2.GaussianBlur(pixels, BLUR_KERNEL, 0)
        if noisy:
            noise = generator.standard_normal(pixels.shape, np.float32)
            pixels = cv2.addWeighted(
                pixels, 1, noise, 255 * NOISE_VARIANCE**0.5, 0, dtype=cv2.CV_8U
            )
        return pixels

    def render_mask(self) -> np.ndarray:
        """Boolean (512, 512): the whole pencil, also where it is occluded."""
        mask = np.zeros((SCENE_SIZE, SCENE_SIZE), np.uint8)
        _fill_polygon(mask, self.poses.centres[0] + self.poses.axes[0] * PENCIL.parts[0][1], (1,))
        return mask.view(bool)


def _fill_polygon(canvas: np.ndarray, polygon: np.ndarray, colour: tuple[int, ...]) -> None:
    vertices = np.column_stack([polygon.real, polygon.imag]) * 2**_SUBPIXEL_BITS
    cv2.fillPoly(canvas, [vertices.round().astype(np.int32)], colour, shift=_SUBPIXEL_BITS)


def simulate_trajectory(
    number: int, length: int, seed: int, collide: bool = False
) -> list[SceneFrame]:
    """Return the first `length` frames of simulation `number` of `seed`."""
    generator = np.random.default_rng([seed, number])
    poses = simulate_motion(generator, collide)
    return [SceneFrame(next(poses), int(generator.integers(2**63))) for _ in range(length)]


def scene(stage: int = 8, seed: int = 0, collide: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return one image, RGB uint8 (512, 512, 3), and the pencil's boolean mask.

    With any seed but the benchmark's 42, it is in none of the default sets.
    """
    (frame,) = simulate_trajectory(0, 1, seed, collide)
    return frame.render_image(stage), frame.render_mask()
