"""Amplitude spectra, displayed beside the image with labelled frequency axes."""

from typing import Any

import numpy as np
from napari.layers import Points

from freqseg.spectra import Spectrum, compute_log_amplitude
from napari_freqseg.executors import Executors
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.managed import LayerRole, ManagedLayer, compute_fit_affine
from napari_freqseg.layers.maps import create_heatmap_factory, set_contrast_limits
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


class SpectrumPanels:
    def __init__(
        self, viewer: Any, state: AppState, executors: Executors, canvas: MaskCanvas
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._executors = executors
        self._canvas = canvas
        self._image_panel, self._network_panel = (
            ManagedLayer(viewer, LayerRole.SPECTRUM, create_heatmap_factory(name, "magma", 1))
            for name in ("FFT amplitude", "Network amplitude")
        )
        self._axes = ManagedLayer(viewer, LayerRole.SPECTRUM, self._create_axes_layer)
        self._layers = (self._image_panel, self._network_panel, self._axes)
        self._cached_spectrum: tuple[np.ndarray, Spectrum] | None = None
        self._layout_key: tuple[float, ...] | None = None
        for managed_layer in self._layers:
            managed_layer.deleted.connect(lambda: executors.post_to_gui(self._disable_overlay))
        state.overlays.events.amplitude.connect(self._update_layers)
        state.active_case_changed.connect(self._update_layers)
        state.prediction_changed.connect(self._update_layers)
        canvas.transform_changed.connect(self._update_layers)

    def _update_layers(self) -> None:
        active_case = self._state.active_case
        if active_case is None or not self._state.overlays.amplitude:
            for managed_layer in self._layers:
                managed_layer.remove_layer()
            self._fit_view(None)
        elif self._cached_spectrum and self._cached_spectrum[0] is active_case.pixels:
            self._arrange_panels(active_case, self._cached_spectrum[1])
        else:
            self._image_panel.set_visible(False)
            self._network_panel.set_visible(False)

            def on_result(spectrum: Spectrum) -> None:
                self._cached_spectrum = (active_case.pixels, spectrum)
                self._update_layers()

            self._executors.view.submit(
                lambda: compute_log_amplitude(active_case.pixels), on_result, supersede_key=self
            )

    def _arrange_panels(self, active_case: ActiveCase, image_spectrum: Spectrum) -> None:
        height, width = image_spectrum.image_shape
        pixel_corners = [[0, 0, height, height], [0, width, 0, width], [1] * 4]
        corners = self._canvas.pixel_to_world[:2] @ pixel_corners
        (top, _), (bottom, right) = corners.min(axis=1), corners.max(axis=1)
        panel_size = 0.36 * np.ptp(corners, axis=1).max()
        left = right + 0.36 * panel_size
        panels = [(self._image_panel, "Image", image_spectrum)]
        model, prediction = self._state.model, active_case.prediction
        map_spec = model.card.maps.get("amplitude") if model else None
        network_map = prediction.result.maps.get("amplitude") if prediction else None
        if map_spec and network_map:
            spectrum = Spectrum(np.log1p(network_map.get_plane()), image_spectrum.image_shape)
            panels.append((self._network_panel, map_spec.title, spectrum))
        elif map_spec:
            self._network_panel.set_visible(False)
        else:
            self._network_panel.remove_layer()
        panel_step = 1.5 * panel_size
        first_top = (top + bottom - panel_size - (panel_step if map_spec else 0)) / 2
        captions: dict[tuple[float, float], str] = {}
        for index, (managed_layer, title, spectrum) in enumerate(panels):
            corner, values = (first_top + index * panel_step, left), spectrum.values
            affine = compute_fit_affine(values.shape, (panel_size, panel_size), corner)
            layer = managed_layer.set_data(values, affine)
            set_contrast_limits(layer, values.min(), np.quantile(values[::2, ::2], 0.999))
            managed_layer.set_visible(True)
            captions |= _create_captions(title, spectrum, corner, panel_size)
        axes_layer = self._axes.set_data(np.array(list(captions)))
        axes_layer.features = {"caption": list(captions.values())}
        self._fit_view((first_top, left, panel_size, len(panels)))

    def _fit_view(self, layout_key: tuple[float, ...] | None) -> None:
        if layout_key != self._layout_key and len(self._viewer.layers):
            self._viewer.reset_view()
        self._layout_key = layout_key

    def _disable_overlay(self) -> None:
        self._state.overlays.amplitude = False

    def _create_axes_layer(self, positions: np.ndarray) -> Any:
        colour = "black" if self._viewer.theme == "light" else "white"
        layer = Points(
            positions,
            name="Spectrum axes",
            face_color="transparent",
            border_color="transparent",
            features={"caption": [""] * len(positions)},
            text={"string": "{caption}", "size": 8, "color": colour},
        )
        layer.editable = False
        return layer


def _create_captions(
    title: str, spectrum: Spectrum, corner: tuple[float, float], size: float
) -> dict[tuple[float, float], str]:
    """Return the title, three ticks per axis and the unit of a panel, by world position."""
    top, left = corner
    captions = {
        (top - 0.08 * size, left + size / 2): f"{title} (log)",
        (top + 1.22 * size, left + size / 2): "cycles per pixel",
    }
    for axis in (0, 1):
        frequencies = spectrum.get_frequencies(axis)
        bin_count = len(frequencies)
        for index in (0, bin_count // 2, bin_count - 1):
            offset = (index + 0.5) / bin_count * size
            positions = (top + offset, left - 0.19 * size), (top + 1.09 * size, left + offset)
            captions[positions[axis]] = f"{frequencies[index]:.2g}"
    # The view is fitted to points and not to their text, so an empty caption adds a margin.
    captions[top, left + 1.15 * size] = ""
    return captions
