"""The image of the active case, its editable mask and the mask's boundary."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from psygnal import Signal

from freqseg.correction import (
    EMPTY_WINDOW,
    Patch,
    Window,
    crop_patch_to_changes,
    extend_patch,
    get_full_window,
    get_window_origin,
)
from freqseg.errors import FreqsegError
from freqseg.images import LABEL_COLOURS
from freqseg.study import RevisionOrigin, convert_to_labels
from napari_freqseg import compat
from napari_freqseg.executors import PostToGui
from napari_freqseg.layers.base_image import BaseImage
from napari_freqseg.layers.boundary import compute_boundary, compute_boundary_patch
from napari_freqseg.layers.label_overlay import LabelOverlay, create_label_colormap, refresh_region
from napari_freqseg.layers.managed import LayerRole, ManagedLayer, get_pixel_to_world
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState

CASE_KEY = "freqseg case"
"""The metadata key under which the mask layer stores (study, case id)."""
NAPARI_TOOLS = {
    "paint": RevisionOrigin.BRUSH,
    "erase": RevisionOrigin.ERASER,
    "fill": RevisionOrigin.FILL,
    "polygon": RevisionOrigin.POLYGON,
}
"""The editing modes of a labels layer."""
_STATUS_BAR_HELP = "P paints, E erases. Hold Space to pan, or H to hide the overlays."


class MaskCanvas:
    layer_removing = Signal()
    """A layer, possibly the mask's, is about to be removed."""
    region_changed = Signal(object)
    """The displayed mask has changed within this `Window`."""
    edit_finished = Signal()
    """An edit is complete, and saving it now delays no rendering."""
    transform_changed = Signal()
    visibility_changed = Signal()

    def __init__(self, viewer: Any, state: AppState, post_to_gui: PostToGui) -> None:
        self._viewer = viewer
        self._state = state
        self._post_to_gui = post_to_gui
        self._base = BaseImage(viewer, post_to_gui)
        self.image = self._base.managed
        self.image_removed = self._base.removed
        self.image_replaced = self._base.data_replaced
        self.mask = ManagedLayer(viewer, LayerRole.MASK, self._create_mask_layer)
        self.boundary = LabelOverlay(
            viewer, LayerRole.BOUNDARY, "Boundary", LABEL_COLOURS, opacity=1
        )
        self.native_widget = compat.get_canvas_widget(viewer)
        self.is_stroking = False
        self.is_dirty = False
        """Whether an edit was observed since the last `pop_last_tool`."""
        self._label_colours: Sequence[Any] = LABEL_COLOURS
        self._preview_window: Window | None = None
        self._is_hide_key_held = self._is_mask_stale = False
        self._last_tool = ""
        self._deleted_overlays: set[str] = set()
        self._stroke_callbacks: list[Callable[[], object]] = []
        self._render_callback: Callable[[], object] | None = None
        self._base.data_replaced.connect(lambda: self.set_mask_stale(True))
        self._base.transform_changed.connect(self._on_transform_changed)
        viewer.layers.events.removing.connect(lambda: self.layer_removing.emit())
        # napari frees a layer's buffers in the OpenGL context that Qt used last. If that is not
        # the canvas's, Mesa crashes during the next render. `removed` is too late: napari's own
        # callbacks run before all others.
        viewer.layers.events.removing.connect(lambda: self.native_widget.makeCurrent())
        # The circle's background box would remain on the canvas after the mouse has left it.
        compat.get_brush_overlay(viewer).box = False
        compat.get_canvas_events(viewer).draw.connect(self._on_rendered, position="last")
        for name, managed_layer in (("mask", self.mask), ("boundary", self.boundary)):
            managed_layer.deleted.connect(partial(self._disable_until_next_case, name))
            getattr(state.overlays.events, name).connect(self._on_overlay_toggled)

    @property
    def pixel_to_world(self) -> np.ndarray:
        return np.eye(3) if self._base.layer is None else get_pixel_to_world(self._base.layer)

    @property
    def are_overlays_hidden(self) -> bool:
        return self._is_hide_key_held or self._is_mask_stale

    @property
    def is_previewing(self) -> bool:
        return self._preview_window is not None

    def show_case(self, active_case: ActiveCase | None) -> None:
        """Display `active_case`; None removes the layers."""
        self._preview_window = None
        if active_case is None:
            self.boundary.remove_layer()
            self.mask.remove_layer()
            self._base.remove_image()
            return
        self._base.show_case(active_case)
        self._show_mask(active_case)
        while self._deleted_overlays:
            setattr(self._state.overlays, self._deleted_overlays.pop(), True)
        self._base.fit_camera(active_case)

    def set_mask_stale(self, is_stale: bool) -> None:
        """Hide the overlays while the displayed plane is no longer the active case's."""
        if is_stale != self._is_mask_stale:
            self._is_mask_stale = is_stale
            self._apply_visibility()
            self.visibility_changed.emit()

    def set_overlays_hidden(self, is_hidden: bool) -> None:
        self._is_hide_key_held = is_hidden
        self._on_overlay_toggled()
        self.visibility_changed.emit()

    def set_label_colours(self, colours: Sequence[Any]) -> None:
        if colours != self._label_colours:
            self._label_colours = colours
            self.boundary.set_colours(colours)
            if self.mask.layer is not None:
                self.mask.layer.colormap = create_label_colormap(colours)

    def replace_labels(self, labels: np.ndarray, undoable: bool) -> None:
        self.apply_patch(Patch(get_full_window(labels.shape), labels), "", undoable)

    def apply_patch(self, patch: Patch, tool: str, undoable: bool = True) -> int:
        """Write `patch` as one step of the brush's undo history. Return the changed pixel count."""
        self.end_preview()
        active_case = self._state.active_case
        if active_case is None or not (change := crop_patch_to_changes(patch, active_case.labels)):
            return 0
        old_labels = active_case.labels[change.window]
        is_changed = old_labels != change.labels
        if self.mask.layer is not None and undoable:
            _record_undo_step(self.mask.layer, change, old_labels, is_changed)
        self._write_patch(active_case, change)
        self._last_tool, self.is_dirty = tool, True
        return int(np.count_nonzero(is_changed))

    def show_preview(self, labels: np.ndarray, window: Window | None = None) -> None:
        """Display `labels` in `window` (default: everywhere), unsaved, until `end_preview`."""
        if active_case := self._state.active_case:
            patch = Patch(window or get_full_window(labels.shape), labels)
            previous_window = self._preview_window or EMPTY_WINDOW
            self._preview_window = patch.window
            patch = extend_patch(patch, active_case.saved_labels, previous_window)
            self._write_patch(active_case, crop_patch_to_changes(patch, active_case.labels))

    def end_preview(self) -> None:
        window, self._preview_window = self._preview_window, None
        if window and (active_case := self._state.active_case):
            patch = Patch(window, active_case.saved_labels[window])
            self._write_patch(active_case, crop_patch_to_changes(patch, active_case.labels))

    def update_overlays(self, window: Window) -> None:
        """Update what derives from the mask after a change within `window`."""
        if active_case := self._state.active_case:
            if self._state.overlays.boundary and self.boundary.layer is not None:
                self.boundary.update_region(compute_boundary_patch(active_case.labels, window))
            self.region_changed.emit(window)

    def pop_last_tool(self) -> str:
        """Return the tool that changed the mask since the previous call, and reset `is_dirty`."""
        tool, self._last_tool, self.is_dirty = self._last_tool, "", False
        return tool or RevisionOrigin.UNDO_REDO

    def call_after_stroke(self, callback: Callable[[], object]) -> None:
        """Call `callback` now, or after the current stroke, which must end on the same mask."""
        if self.is_stroking:
            self._stroke_callbacks.append(callback)
        else:
            callback()

    def end_stroke(self) -> None:
        self.is_stroking = False
        self.edit_finished.emit()
        while self._stroke_callbacks:
            self._stroke_callbacks.pop(0)()

    def call_after_render(self, callback: Callable[[], object]) -> None:
        """Call `callback` after the next render. It replaces any earlier such callback."""
        self._render_callback = callback

    def _on_rendered(self, event: Any) -> None:
        if callback := self._render_callback:
            self._render_callback = None
            self._post_to_gui(callback)
        if self.is_dirty:
            self._post_to_gui(self.edit_finished.emit)
        active_case = self._state.active_case
        if active_case and not active_case.is_rendered and not self.is_previewing:
            active_case.set_rendered(self._is_mask_above_image())

    def _is_mask_above_image(self) -> bool:
        layers, image_layer = self._viewer.layers, self._base.layer
        if image_layer not in layers or not image_layer.visible:
            return False
        return any(
            managed_layer.is_visible
            and layers.index(managed_layer.layer) > layers.index(image_layer)
            for managed_layer in (self.mask, self.boundary)
        )

    def _show_mask(self, active_case: ActiveCase) -> None:
        if self.mask.layer is not None or self._state.overlays.mask:
            layer = self.mask.set_data(active_case.labels, self.pixel_to_world)
            layer.metadata[CASE_KEY] = (active_case.study, active_case.case.id)
            # Setting the data keeps the history, so an undo would write into this case.
            compat.clear_undo_history(layer)
            if layer.mode == "polygon":  # Leaving the mode discards an unfinished polygon.
                layer.mode = "pan_zoom"
                layer.mode = "polygon"
            layers = self._viewer.layers
            if layers.index(layer) < layers.index(self._base.layer):
                layers.move(layers.index(self._base.layer), layers.index(layer))
            layers.selection.active = layer
        self._redraw_boundary(active_case)
        self._apply_visibility()

    def _redraw_boundary(self, active_case: ActiveCase) -> None:
        boundary = active_case.pop_initial_boundary()
        if self._state.overlays.boundary:
            if boundary is None:
                boundary = compute_boundary(active_case.labels)
            self.boundary.set_data(boundary, self.pixel_to_world)

    def _disable_until_next_case(self, overlay_name: str) -> None:
        """Deleting all layers is not a preference, so the next case has its overlays again."""
        if getattr(self._state.overlays, overlay_name):
            self._deleted_overlays.add(overlay_name)
            setattr(self._state.overlays, overlay_name, False)

    def _on_overlay_toggled(self) -> None:
        if (active_case := self._state.active_case) and self._base.layer in self._viewer.layers:
            if self.mask.layer is None:
                self._show_mask(active_case)
            elif not self.boundary.is_visible:
                self._redraw_boundary(active_case)
            self._apply_visibility()

    def _apply_visibility(self) -> None:
        self.mask.set_visible(self._state.overlays.mask and not self.are_overlays_hidden)
        self.boundary.set_visible(self._state.overlays.boundary and not self.are_overlays_hidden)

    def _write_patch(self, active_case: ActiveCase, change: Patch | None) -> None:
        active_case.set_rendered(False)
        self.native_widget.update()
        if change:
            active_case.labels[change.window] = change.labels
            if (layer := self.mask.layer) is not None:
                with layer.events.labels_update.blocker(self._on_labels_update):
                    refresh_region(layer, change.window)
            self.update_overlays(change.window)

    def _on_transform_changed(self) -> None:
        self.mask.set_affine(self.pixel_to_world)
        self.boundary.set_affine(self.pixel_to_world)
        self.transform_changed.emit()

    def _create_mask_layer(self, labels: np.ndarray) -> Labels:
        colormap = create_label_colormap(self._label_colours)
        layer = Labels(labels, name="Mask", opacity=0.25, colormap=colormap)
        layer.brush_size = max(4, max(labels.shape) // 40)
        layer.mouse_drag_callbacks.insert(0, self._on_mouse_drag)
        # napari's own text lists other keys for the same tools, and is replaced on each new mode.
        layer.events.help.connect(lambda: setattr(layer, "help", _STATUS_BAR_HELP))
        layer.events.paint.connect(self._on_paint)
        layer.events.labels_update.connect(self._on_labels_update)
        layer.events.set_data.connect(self._on_set_data)
        layer.events.data.connect(self._on_data_assigned)
        return layer

    def _on_paint(self, event: Any) -> None:
        self._last_tool = NAPARI_TOOLS.get(event.source.mode, RevisionOrigin.SCRIPT)
        self.is_dirty = True

    def _on_labels_update(self, event: Any) -> None:
        self._on_paint(event)
        self.update_overlays(compat.get_updated_region(event.source))

    def _on_set_data(self) -> None:
        """This is the only event that an undo or a redo emits."""
        self.is_dirty = True
        self._post_to_gui(self.edit_finished.emit)

    def _on_mouse_drag(self, layer: Any, event: Any) -> Iterator[None]:
        if layer.mode in NAPARI_TOOLS:
            self.end_preview()
        self.edit_finished.emit()
        self.is_stroking = True
        yield
        while event.type == "mouse_move":
            yield
        # Deferred until napari's own callback has closed its undo step.
        self._post_to_gui(self.end_stroke)

    def _on_data_assigned(self) -> None:
        """Treat a new array from a script or another plugin as an edit."""
        active_case, layer = self._state.active_case, self.mask.layer
        if active_case is None or layer is None or layer.data is active_case.labels:
            return
        values, shape = np.asarray(layer.data), active_case.labels.shape
        layer.data = active_case.labels

        def apply_values() -> None:
            if values.shape != shape:
                raise FreqsegError(
                    f"The mask must have its image's shape {shape}, got {values.shape}"
                )
            patch = Patch(get_full_window(shape), convert_to_labels(values))
            self.apply_patch(patch, RevisionOrigin.SCRIPT)

        self._state.run_with_error_handling(apply_values, source=self)


def _record_undo_step(
    layer: Labels, change: Patch, old_labels: np.ndarray, is_changed: np.ndarray
) -> None:
    # Coordinate lists take 12 bytes per pixel, which only pays off for a sparse change.
    if np.count_nonzero(is_changed) > is_changed.size // 8:
        compat.push_undo_step(layer, change.window, old_labels.copy(), change.labels.copy())
        return
    local_index = np.divmod(np.flatnonzero(is_changed), is_changed.shape[1])
    origin = get_window_origin(change.window)[:, None]
    index = tuple(np.add(local_index, origin).astype(np.int32))
    compat.push_undo_step(layer, index, old_labels[local_index], change.labels[local_index])
