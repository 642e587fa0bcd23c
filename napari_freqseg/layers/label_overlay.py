"""Read-only labels layers of the image's size, which are redrawn only where they change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from freqseg.correction import Patch, Window, crop_patch_to_changes, pad_window
from napari_freqseg.compat import refresh_labels_region
from napari_freqseg.layers.managed import LayerRole, ManagedLayer


def create_label_colormap(colours: Any) -> CyclicLabelColormap:
    """Return a colormap in which label 0 is transparent and label 1 has the RGB `colours[0]`."""
    opaque_colours = [(*np.divide(colour, 255), 1) for colour in colours]
    return CyclicLabelColormap([(0, 0, 0, 0), *opaque_colours])


def refresh_region(layer: Labels, window: Window) -> None:
    """Redraw `layer.data[window]` after an in-place change."""
    if layer.visible:
        refresh_labels_region(layer, pad_window(window, layer.contour, layer.data.shape))


class LabelOverlay(ManagedLayer):
    """Integer values in which 0 is transparent and 1 has `colours[0]`. Not editable."""

    def __init__(
        self, viewer: Any, role: LayerRole, name: str, colours: Sequence[Any], opacity: float
    ) -> None:
        def create_layer(values: np.ndarray) -> Labels:
            colormap = create_label_colormap(self._colours)
            return Labels(values, name=name, colormap=colormap, opacity=opacity)

        super().__init__(viewer, role, create_layer)
        self._colours = colours

    def set_colours(self, colours: Sequence[Any]) -> None:
        self._colours = colours
        if self.layer is not None:
            self.layer.colormap = create_label_colormap(colours)

    def set_data(self, data: Any, affine: np.ndarray | None = None) -> Any:
        super().set_data(data, affine).editable = False
        return self.layer

    def update_region(self, patch: Patch) -> None:
        if not np.can_cast(patch.labels.dtype, self.layer.data.dtype):
            self.set_data(self.layer.data.astype(patch.labels.dtype))
        if change := crop_patch_to_changes(patch, self.layer.data):
            self.layer.data[change.window] = change.labels
            refresh_region(self.layer, change.window)
