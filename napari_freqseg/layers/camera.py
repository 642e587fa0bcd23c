"""The part of the world that the camera displays."""

from typing import Any

import numpy as np

from freqseg.images import Region


def get_visible_corners(viewer: Any) -> np.ndarray:
    """Return (2, 2): the top left and bottom right of the view, in world coordinates."""
    camera = viewer.scene.camera
    half_size = np.array(viewer.canvas.size) / (2 * camera.zoom)
    return np.array([camera.center[-2:] - half_size, camera.center[-2:] + half_size])


def zoom_to_region(viewer: Any, region: Region) -> None:
    top, left, height, width = region
    viewer.scene.camera.center = (top + height / 2, left + width / 2)
    viewer.scene.camera.zoom = 0.9 * min(np.divide(viewer.canvas.size, (height, width)))
