"""Overlays in image space: probability, attention, and the difference between two masks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image

from freqseg.correction import Patch, Window, get_full_window
from freqseg.images import BLUE, ORANGE, PURPLE, LabelledMask, compute_contrast_limits
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.label_overlay import LabelOverlay
from napari_freqseg.layers.managed import LayerRole, ManagedLayer, compute_fit_affine
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState

DIFFERENCE_LEGEND = "Orange: only in {other}. Blue: only in the current mask. Pink: another label."


def create_heatmap_factory(
    name: str, colormap: str, opacity: float
) -> Callable[[np.ndarray], Image]:
    return partial(
        Image, name=name, rgb=False, colormap=colormap, opacity=opacity, interpolation2d="linear"
    )


def set_contrast_limits(layer: Any, min_value: float, max_value: float) -> None:
    limits = (float(min_value), float(max(max_value, min_value + 1e-6)))
    # Each assignment redraws the layer's thumbnail.
    if limits != tuple(layer.contrast_limits):
        layer.contrast_limits_range = limits
        layer.contrast_limits = limits


class MapOverlays:
    """Maps keep the network's resolution; an affine stretches them over the image."""

    def __init__(self, viewer: Any, state: AppState, canvas: MaskCanvas) -> None:
        self._state = state
        self._canvas = canvas
        factories = {
            "probability": create_heatmap_factory("Probability", "viridis", 0.5),
            "variance_attention": create_heatmap_factory("Variance attention", "inferno", 0.55),
        }
        self._layers = {
            name: ManagedLayer(viewer, LayerRole.MAP, factory)
            for name, factory in factories.items()
        }
        self._difference = DifferenceOverlay(viewer, state, canvas, "Difference")
        for name, managed_layer in self._layers.items():
            managed_layer.deleted.connect(lambda name=name: setattr(state.overlays, name, False))
            getattr(state.overlays.events, name).connect(self._update_layers)
        state.prediction_changed.connect(self._update_layers)
        canvas.transform_changed.connect(self._update_layers)
        canvas.visibility_changed.connect(self._update_layers)
        state.active_case_changed.connect(self._on_active_case_changed)

    def compare_with(self, other_mask: LabelledMask | None) -> None:
        """Display where the mask differs from `other_mask`; None ends the comparison."""
        self._difference.compare_with(other_mask.class_labels if other_mask else None)

    def _update_layers(self) -> None:
        active_case = self._state.active_case
        for name, managed_layer in self._layers.items():
            if active_case is None or not getattr(self._state.overlays, name):
                managed_layer.remove_layer()
                continue
            values = _get_map_values(active_case, name)
            if values is not None:
                fit_affine = compute_fit_affine(values.shape, active_case.labels.shape)
                layer = managed_layer.set_data(values, self._canvas.pixel_to_world @ fit_affine)
                # Attention covers a small part of its range, so its contrast is stretched.
                limits = (0, 1) if name == "probability" else compute_contrast_limits(values)
                set_contrast_limits(layer, *limits)
            # The previous case's map must not cover this case while its own is computed.
            managed_layer.set_visible(values is not None and not self._canvas.are_overlays_hidden)

    def _on_active_case_changed(self) -> None:
        self.compare_with(None)
        self._update_layers()


class DifferenceOverlay:
    """The pixels at which the mask differs from another mask, updated with each stroke."""

    def __init__(self, viewer: Any, state: AppState, canvas: MaskCanvas, name: str) -> None:
        self._state = state
        self._canvas = canvas
        colours = [ORANGE, BLUE, PURPLE]
        self.overlay = LabelOverlay(viewer, LayerRole.DIFFERENCE, name, colours, opacity=0.6)
        self._compared_masks: tuple[np.ndarray, np.ndarray] | None = None
        canvas.region_changed.connect(self._update_region)
        canvas.transform_changed.connect(self._update_transform)
        canvas.visibility_changed.connect(self._update_visibility)
        self.overlay.deleted.connect(self.suspend_comparison)

    def compare_with(self, other_labels: np.ndarray | None) -> None:
        """Compare classes, not object ids, with `other_labels`; None ends the comparison."""
        active_case = self._state.active_case
        if (
            not active_case
            or other_labels is None
            or other_labels.shape != active_case.labels.shape
        ):
            self._compared_masks = None
            self.overlay.remove_layer()
            return
        self._compared_masks = (active_case.labels, other_labels)
        differences = self._compute_differences(get_full_window(other_labels.shape))
        self.overlay.set_data(differences, self._canvas.pixel_to_world)
        self._update_visibility()

    def suspend_comparison(self) -> None:
        """Hide the layer, but keep it for the next comparison."""
        self._compared_masks = None
        self._update_visibility()

    def _update_visibility(self) -> None:
        is_comparing = self._compared_masks is not None
        self.overlay.set_visible(is_comparing and not self._canvas.are_overlays_hidden)

    def _update_transform(self) -> None:
        self.overlay.set_affine(self._canvas.pixel_to_world)

    def _update_region(self, window: Window) -> None:
        if self._compared_masks:
            self.overlay.update_region(Patch(window, self._compute_differences(window)))

    def _compute_differences(self, window: Window) -> np.ndarray:
        labels, other_labels = (mask[window] for mask in self._compared_masks or ())
        object_classes = self._state.active_case.object_classes if self._state.active_case else None
        return _classify_differences(
            LabelledMask(labels, object_classes).class_labels, other_labels
        )


def _get_map_values(active_case: ActiveCase, name: str) -> np.ndarray | None:
    if active_case.prediction is None:
        return None
    result = active_case.prediction.result
    if name == "probability":
        return result.quantized_probabilities.max(axis=0) / np.float32(255)
    return result.maps[name].get_plane() if name in result.maps else None


def _classify_differences(labels: np.ndarray, other_labels: np.ndarray) -> np.ndarray:
    """Return uint8: 0 equal, 1 only in `other_labels`, 2 only in `labels`, 3 another label."""
    return (labels != other_labels) * ((other_labels > 0) + (labels > 0) * np.uint8(2))
