"""Layers that the plugin owns. The user can rename or delete any layer at any time."""

from collections.abc import Callable
from contextlib import nullcontext
from enum import IntEnum
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from psygnal import Signal

ROLE_KEY = "freqseg"
"""The metadata key under which a managed layer stores its `LayerRole`."""


class LayerRole(IntEnum):
    """The stacking order, from the bottom of the layer list to the top."""

    SLIDE = -2
    SLIDE_MASK = -1
    IMAGE = 0
    CUSTOM_VIEW = 1
    SPECTRUM = 2
    MAP = 3
    MASK = 4
    BOUNDARY = 5
    DIFFERENCE = 6
    RULER = 7


def is_managed_layer(layer: Any) -> bool:
    return ROLE_KEY in layer.metadata


class ManagedLayer:
    """A reference to one layer, which is created on demand and again after its deletion."""

    deleted = Signal()
    """The user has removed the layer."""

    def __init__(self, viewer: Any, role: LayerRole, create_layer: Callable[[Any], Any]) -> None:
        self.layer: Any = None
        self._viewer = viewer
        self._role = role
        self._create_layer = create_layer
        viewer.layers.events.removed.connect(self._on_layer_removed)

    @property
    def is_visible(self) -> bool:
        return self.layer is not None and self.layer.visible and self.layer.opacity > 0

    def set_data(self, data: Any, affine: np.ndarray | None = None) -> Any:
        """Display `data` and return the layer. `affine`, (3, 3), maps pixels to the world."""
        if self.layer is None:
            self.layer = self._create_layer(data)
            self.layer.metadata[ROLE_KEY] = self._role
            self.set_affine(affine)
            self._insert_layer()
        else:
            self._replace_data(data)
            self.set_affine(affine)
        return self.layer

    def set_affine(self, affine: np.ndarray | None) -> None:
        if self.layer is None or affine is None:
            return
        if not np.array_equal(self.layer.affine.affine_matrix, affine):
            self.layer.affine = affine

    def set_visible(self, is_visible: bool) -> None:
        if self.layer is not None and self.layer.visible != is_visible:
            self.layer.visible = is_visible

    def remove_layer(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _replace_data(self, data: Any) -> None:
        # On a `data` event napari recomputes the world's extent, and rebuilds the colour table and
        # the shader of a labels layer. Only another shape or dtype needs that.
        is_same_layout = (
            isinstance(self.layer, Image | Labels)
            and isinstance(data, np.ndarray)
            and (self.layer.data.shape, self.layer.data.dtype) == (data.shape, data.dtype)
        )
        with self.layer.events.data.blocker() if is_same_layout else nullcontext():
            self.layer.data = data

    def _insert_layer(self) -> None:
        layers = self._viewer.layers
        active_layer = layers.selection.active
        higher_indices = [
            index
            for index, layer in enumerate(layers)
            if is_managed_layer(layer) and layer.metadata[ROLE_KEY] > self._role
        ]
        layers.insert(min(higher_indices, default=len(layers)), self.layer)
        # napari activates a new layer, which would deactivate the brush.
        if active_layer is not None and self._role not in (LayerRole.MASK, LayerRole.RULER):
            layers.selection.active = active_layer

    def _on_layer_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self.deleted.emit()


def get_pixel_to_world(layer: Any) -> np.ndarray:
    """Return the (3, 3) affine of the last two axes of `layer`, combining all its transforms."""
    leading_index = [0] * (layer.ndim - 2)
    origin, next_row, next_column = (
        np.array(layer.data_to_world([*leading_index, *point])[-2:])
        for point in ((0, 0), (1, 0), (0, 1))
    )
    affine = np.eye(3)
    affine[:2] = np.column_stack([next_row - origin, next_column - origin, origin])
    return affine


def compute_fit_affine(
    shape: tuple[int, ...], size: tuple[float, ...], corner: Any = (-0.5, -0.5)
) -> np.ndarray:
    """Return the (3, 3) affine that stretches an array of `shape` over `size` from `corner`."""
    pixel_size = np.divide(size[:2], shape[:2])
    affine = np.diag([*pixel_size, 1.0])
    # Coordinates refer to pixel centres, but the outer edges must coincide.
    affine[:2, 2] = np.add(corner, pixel_size / 2)
    return affine
