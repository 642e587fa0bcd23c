"""The image layer under the mask: a managed layer, or one of the user's."""

from typing import Any

import numpy as np
from napari.layers import Image
from psygnal import Signal

from napari_freqseg.executors import PostToGui
from napari_freqseg.layers.camera import zoom_to_region
from napari_freqseg.layers.managed import LayerRole, ManagedLayer, is_managed_layer
from napari_freqseg.state.active_case import ActiveCase

_OBSERVED_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "data")


class BaseImage:
    removed = Signal()
    data_replaced = Signal(object)
    """The user's layer has been assigned other pixels."""
    transform_changed = Signal()

    def __init__(self, viewer: Any, post_to_gui: PostToGui) -> None:
        self.layer: Any = None
        self.managed = ManagedLayer(viewer, LayerRole.IMAGE, create_image_layer)
        self._viewer = viewer
        self._post_to_gui = post_to_gui
        self._fitted_geometry: object = None
        viewer.layers.events.removed.connect(self._on_layer_removed)

    def show_case(self, active_case: ActiveCase) -> None:
        managed_layer = self.managed.layer
        if active_case.layer is not None:
            self.remove_image()
            self._set_layer(active_case.layer)
            return
        if managed_layer is None or managed_layer.data.ndim != active_case.pixels.ndim:
            self.remove_image()  # A layer cannot change between greyscale and RGB.
        affine = np.diag([active_case.pixel_aspect_ratio, 1.0, 1.0])
        if region := active_case.case.location.region:
            affine[0, 0], affine[:2, 2] = 1, region[:2]  # In the pixels of the slide under it.
        self._set_layer(self.managed.set_data(active_case.pixels, affine))

    def fit_camera(self, active_case: ActiveCase) -> None:
        """Fit the view to a managed image, unless the previous one had the same geometry."""
        geometry = (active_case.pixels.shape, active_case.pixel_aspect_ratio)
        if region := active_case.case.location.region:
            zoom_to_region(self._viewer, region)
        elif active_case.layer is None and geometry != self._fitted_geometry:
            self._viewer.reset_view()
        self._fitted_geometry = geometry

    def remove_image(self) -> None:
        self._set_layer(None)
        self.managed.remove_layer()
        self._fitted_geometry = None

    def _set_layer(self, layer: Any) -> None:
        if layer is self.layer:
            return
        for name in _OBSERVED_EVENTS:
            if self.layer is not None:
                self.layer.events[name].disconnect(self._on_layer_changed)
            if layer is not None:
                layer.events[name].connect(self._on_layer_changed)
        self.layer = layer

    def _on_layer_changed(self, event: Any) -> None:
        if event.type != "data":
            self.transform_changed.emit()
        elif not is_managed_layer(self.layer):
            self.data_replaced.emit(self.layer)

    def _on_layer_removed(self, event: Any) -> None:
        if event.value is self.layer:
            # Deferred: napari may be in the middle of removing several layers.
            self._post_to_gui(lambda: self.removed.emit() if event.value is self.layer else None)


def create_image_layer(pixels: np.ndarray, name: str = "Image") -> Image:
    return Image(pixels, name=name, rgb=pixels.ndim == 3, contrast_limits=(0, 255))
