"""Prompts for the refiner. Coordinates are (row, column) in image pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Click(NamedTuple):
    row: float
    column: float
    adds: bool = True
    """True adds to the mask; False removes from it."""


class Stroke(NamedTuple):
    points: Sequence[tuple[float, float]]
    adds: bool = True


class Box(NamedTuple):
    """The bounding box of one object. With `adds=False`, the label is cleared inside it."""

    corner: tuple[float, float]
    opposite: tuple[float, float]
    adds: bool = True


Prompt = Click | Stroke | Box


def get_prompt_points(prompt: Prompt) -> np.ndarray:
    """Return float (N, 2): a click, a stroke's points, or a box's top left and bottom right."""
    if isinstance(prompt, Click):
        return np.array([prompt[:2]], float)
    if isinstance(prompt, Stroke):
        return np.array(prompt.points, float).reshape(-1, 2)
    return np.sort(np.array(prompt[:2], float), axis=0)
