"""The Frequency dock's layers.

Each lies beside the image or below the mask and has its own array, so it can neither hide nor
change the mask that a reviewer approves.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Points, Shapes
from psygnal import Signal

from freqseg.correction import Window
from freqseg.plotting import HeatmapPanel, ImagePanel
from napari_freqseg.executors import PostToGui
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.managed import LayerRole, ManagedLayer, compute_fit_affine
from napari_freqseg.layers.maps import create_heatmap_factory, set_contrast_limits
from napari_freqseg.state.app_state import AppState

SELECTION_COLOUR = "#56b4e9"
_MIN_REGION_SIZE = 8
_MAX_PANEL_COUNT = 3


class SidePanels:
    """Two small captioned images beside the case's image, or three in a 2 x 2 grid with it."""

    def __init__(self, viewer: Any, state: AppState, canvas: MaskCanvas) -> None:
        self._viewer = viewer
        self._state = state
        self._canvas = canvas
        self._images = [
            ManagedLayer(viewer, LayerRole.SPECTRUM, _create_rgb_layer)
            for _ in range(_MAX_PANEL_COUNT)
        ]
        self._captions = ManagedLayer(viewer, LayerRole.SPECTRUM, self._create_caption_layer)
        self._panel_by_caption: dict[str, ImagePanel] = {}
        self._layout_key: object = None
        canvas.transform_changed.connect(self._arrange_panels)
        state.overlays.events.amplitude.connect(self._arrange_panels)
        viewer.events.theme.connect(self._on_theme_changed)

    def show_panels(self, panel_by_caption: dict[str, ImagePanel]) -> None:
        self._panel_by_caption = panel_by_caption
        self._arrange_panels()

    def hide_panels(self) -> None:
        """Hide stale images until `show_panels` replaces them."""
        self._panel_by_caption = {}
        for managed_layer in (*self._images, self._captions):
            managed_layer.set_visible(False)

    def remove_layers(self) -> None:
        had_layers = self._layout_key is not None
        self._panel_by_caption, self._layout_key = {}, None
        for managed_layer in (self._captions, *self._images):
            managed_layer.remove_layer()
        if had_layers and len(self._viewer.layers):
            self._viewer.reset_view()

    def _arrange_panels(self) -> None:
        active_case, panels = self._state.active_case, list(self._panel_by_caption.values())
        if active_case is None or not panels:
            return
        pixel_to_world, (height, width) = self._canvas.pixel_to_world, active_case.labels.shape
        corners = pixel_to_world[:2] @ [[0, 0, height, height], [0, width, 0, width], [1] * 4]
        extent = np.ptp(corners, axis=1)
        gap = 0.1 * extent.max()
        origin = corners.min(axis=1)
        scale = 1 if len(panels) == _MAX_PANEL_COUNT else max(0.2, (1 - gap / extent[0]) / 2)
        size = scale * extent
        # The Segment dock's spectra occupy the column to the right.
        column_offset = -size[1] - gap if self._state.overlays.amplitude else extent[1] + gap
        offsets = [(0, column_offset), (size[0] + gap, column_offset)]
        if len(panels) == _MAX_PANEL_COUNT:
            offsets = [(size[0] + gap, 0), *reversed(offsets)]
        caption_positions = []
        for managed_layer, panel, offset in zip(self._images, panels, offsets, strict=False):
            affine = pixel_to_world @ compute_fit_affine(panel.pixels.shape, panel.shape)
            affine[:2] *= scale
            affine[:2, 2] += (1 - scale) * origin + offset
            managed_layer.set_data(panel.pixels, affine)
            managed_layer.set_visible(True)
            caption_positions.append(origin + offset + (-gap / 2, size[1] / 2))
        captions = list(self._panel_by_caption)
        layout_key = (captions, np.array(caption_positions).tolist())
        if layout_key != self._layout_key or self._captions.layer is None:
            self._set_captions(captions, caption_positions)
            self._viewer.reset_view()
        self._layout_key = layout_key
        self._captions.set_visible(True)

    def _on_theme_changed(self, event: Any) -> None:
        self._captions.remove_layer()
        self._arrange_panels()

    def _set_captions(self, captions: list[str], positions: Sequence[np.ndarray]) -> None:
        for managed_layer, caption in zip(self._images, captions, strict=False):
            managed_layer.layer.name = caption
        layer = self._captions.set_data(np.array(positions))
        layer.features = {"caption": captions}
        layer.text.string = "{caption}"

    def _create_caption_layer(self, positions: np.ndarray) -> Points:
        colour = "black" if self._viewer.theme == "light" else "white"
        text = {"string": {"constant": ""}, "size": 9, "color": colour}
        layer = Points(positions, name="Captions", size=0, text=text)
        layer.canvas_size_limits = (0, 0)  # Otherwise each point is drawn as a dot in its text.
        layer.editable = False
        return layer


class HeatmapOverlay:
    """A heatmap on the image, with the colormap and limits of the dock's plot."""

    def __init__(self, viewer: Any, state: AppState, canvas: MaskCanvas) -> None:
        self._state = state
        self._canvas = canvas
        create_layer = create_heatmap_factory("Map", "viridis", 0.6)
        self._managed = ManagedLayer(viewer, LayerRole.MAP, create_layer)
        self.deleted = self._managed.deleted
        self._panel: HeatmapPanel | None = None
        canvas.transform_changed.connect(self._update_layer)
        canvas.visibility_changed.connect(self._update_layer)

    def show_heatmap(self, panel: HeatmapPanel, layer_name: str) -> None:
        self._panel = panel
        self._update_layer()
        if (layer := self._managed.layer) is not None:
            layer.name, layer.colormap = layer_name, panel.colormap
            set_contrast_limits(layer, *panel.limits)

    def hide_heatmap(self) -> None:
        self._panel = None
        self._managed.set_visible(False)

    def remove_layer(self) -> None:
        self._panel = None
        self._managed.remove_layer()

    def _update_layer(self) -> None:
        if self._state.active_case and self._panel:
            values, (left, top, width, height) = self._panel.values, self._panel.extent
            fit_affine = compute_fit_affine(values.shape, (height, width), (top, left))
            self._managed.set_data(values, self._canvas.pixel_to_world @ fit_affine)
            self._managed.set_visible(not self._canvas.are_overlays_hidden)


class RegionLayer:
    """A rectangle that the user draws on the image."""

    changed = Signal()

    def __init__(
        self, viewer: Any, state: AppState, canvas: MaskCanvas, post_to_gui: PostToGui
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._canvas = canvas
        self._post_to_gui = post_to_gui
        self._managed = ManagedLayer(viewer, LayerRole.RULER, self._create_layer)
        self._managed.deleted.connect(self._on_edited)
        canvas.transform_changed.connect(self._update_affine)

    @property
    def has_layer(self) -> bool:
        return self._managed.layer is not None

    def start_drawing(self) -> None:
        self._managed.remove_layer()
        layer = self._managed.set_data([], self._canvas.pixel_to_world)
        layer.mode = "add_rectangle"
        self._viewer.layers.selection.active = layer

    def remove_layer(self) -> None:
        if self.has_layer:
            self._managed.remove_layer()
            if (mask_layer := self._canvas.mask.layer) is not None:
                self._viewer.layers.selection.active = mask_layer

    def get_window(self, image_shape: tuple[int, ...]) -> Window | None:
        """Return the bounding window of the latest shape; None if it is too small for an FFT."""
        if not (self.has_layer and self._managed.layer.data):
            return None
        corners = np.ceil(self._managed.layer.data[-1]).clip(0, image_shape[:2]).astype(int)
        if np.ptp(corners, axis=0).min() < _MIN_REGION_SIZE:
            return None
        (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0)
        return slice(top, bottom), slice(left, right)

    def _create_layer(self, shapes: Any) -> Shapes:
        layer = Shapes(shapes, ndim=2, name="Spectrum region")
        layer.current_edge_color, layer.current_face_color = SELECTION_COLOUR, "transparent"
        if active_case := self._state.active_case:
            layer.current_edge_width = max(1, max(active_case.labels.shape) // 150)
        layer.events.data.connect(self._on_edited)
        return layer

    def _on_edited(self) -> None:
        self._post_to_gui(self.changed.emit)

    def _update_affine(self) -> None:
        self._managed.set_affine(self._canvas.pixel_to_world)


def _create_rgb_layer(pixels: np.ndarray) -> Image:
    return Image(pixels, rgb=True, contrast_limits=(0, 255), interpolation2d="linear")
