"""Mapping image pixels to the canvas widget, for overlays that Qt paints."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_freqseg.compat import get_canvas_scene


def map_pixels_to_widget(viewer: Any, pixel_to_world: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Return float (N, 2) x and y in the canvas widget for (N, 2) rows and columns."""
    world_points = np.asarray(points, float) @ pixel_to_world[:2, :2].T + pixel_to_world[:2, 2]
    vertical_axis, horizontal_axis = viewer.dims.displayed[-2:]
    scene_points = world_points[:, ::-1] if vertical_axis < horizontal_axis else world_points
    return get_canvas_scene(viewer).transform.map(scene_points)[:, :2]
