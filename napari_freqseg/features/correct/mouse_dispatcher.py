"""Dispatch of the mask layer's mouse events to the active tool.

While a tool is active, the layer is in napari's picker mode with the picker callback removed. In
that mode napari does not pan on a drag, pans while Space is held, and reports any mode change.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.settings import get_settings
from psygnal import Signal

from freqseg.correction import Point
from freqseg.study import Study
from napari_freqseg.compat import get_canvas_events, get_pick_callback
from napari_freqseg.executors import PostToGui
from napari_freqseg.features.correct.tools.base import Gesture, Tool
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.app_state import AppState

PAN_MODE = "pan_zoom"
_TOOL_MODE = "pick"
_LEFT_BUTTON, _RIGHT_BUTTON = 1, 2
_DRAG_THRESHOLD_PX = 5


class MouseDispatcher:
    changed = Signal()

    def __init__(
        self, viewer: Any, state: AppState, canvas: MaskCanvas, post_to_gui: PostToGui
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._canvas = canvas
        self.active_tool: Tool | None = None
        self._gesture: Gesture | None = None
        self._layer: Any = None
        self._study: Study | None = None
        self._bound_keys: list[Any] = []
        self._is_key_down = False
        state.active_case_changed.connect(self._on_active_case_changed)
        state.overlays.events.mask.connect(lambda: post_to_gui(self._connect_mask_layer))
        # Deferred, because a newly inserted overlay is briefly the active layer.
        viewer.layers.selection.events.active.connect(lambda: post_to_gui(self._sync_with_mode))
        events = get_canvas_events(viewer)
        events.key_press.connect(self._on_key_press, position="first")
        events.key_release.connect(self._on_key_release, position="last")

    @property
    def napari_mode(self) -> str:
        """The mask layer's mode; empty if a tool or another layer is active."""
        layer = self._canvas.mask.layer
        is_active = layer is not None and layer is self._viewer.layers.selection.active
        return layer.mode if is_active and self.active_tool is None else ""

    def activate_tool(self, tool: Tool) -> None:
        self._set_mode(_TOOL_MODE, tool)

    def activate_napari_mode(self, mode: str) -> None:
        self._set_mode(mode, None)

    def cancel_gesture(self) -> None:
        if self.active_tool and self._gesture:
            self._gesture = None
            self.active_tool.reset_state()

    def _set_mode(self, mode: str, tool: Tool | None) -> None:
        if self._state.active_case is None:
            self._state.show_error("Open an image first.")
        else:
            self._deactivate_tool()
            self._state.overlays.mask = True
            self._connect_mask_layer()
            layer = self._canvas.mask.layer
            if layer is not None and not self._canvas.are_overlays_hidden:
                layer.visible = True
                self._viewer.layers.selection.active = layer
                layer.mode = mode
                self.active_tool = tool
                self._override_picker()
        self.changed.emit()

    def _override_picker(self) -> None:
        layer = self._layer
        if self.active_tool is None or layer.mode != _TOOL_MODE:
            return
        if (pick_callback := get_pick_callback()) in layer.mouse_drag_callbacks:
            layer.mouse_drag_callbacks.remove(pick_callback)
        picker_keys = get_settings().shortcuts.shortcuts["napari:activate_labels_picker_mode"]
        self._bound_keys = ["Escape", *picker_keys]
        layer.bind_key("Escape", self._on_escape, overwrite=True)
        for key in picker_keys:
            layer.bind_key(key, lambda _: self.activate_napari_mode(_TOOL_MODE), overwrite=True)

    def _deactivate_tool(self) -> None:
        tool, self.active_tool, self._gesture = self.active_tool, None, None
        if tool:
            tool.reset_state()
            while self._bound_keys:
                self._layer.bind_key(self._bound_keys.pop(), None, overwrite=True)
            if self._layer.mode == _TOOL_MODE:
                self._layer.mode = PAN_MODE

    def _on_escape(self, layer: Any) -> None:
        if self._gesture:
            self.cancel_gesture()
        else:
            self.activate_napari_mode(PAN_MODE)

    def _on_active_case_changed(self) -> None:
        """Deactivate a destructive tool, and in another study any tool or napari mode."""
        study = self._state.active_case.study if self._state.active_case else self._study
        previous_study, self._study = self._study, study
        is_other_study = previous_study is not None and study is not previous_study
        self._gesture = None
        if self.active_tool and (is_other_study or self.active_tool.is_destructive):
            self._deactivate_tool()
        elif self.active_tool:
            self.active_tool.reset_state()
        self._connect_mask_layer()
        if is_other_study and (layer := self._canvas.mask.layer) is not None:
            layer.mode = PAN_MODE
        self.changed.emit()

    def _connect_mask_layer(self) -> None:
        layer = self._canvas.mask.layer
        if layer is None or layer is self._layer:
            return
        self._layer = layer
        layer.mouse_drag_callbacks.append(self._on_mouse_drag)
        layer.mouse_move_callbacks.append(self._on_mouse_move)
        layer.mouse_double_click_callbacks.append(self._on_double_click)
        if self.active_tool:
            layer.mode = _TOOL_MODE
            self._override_picker()
        layer.events.mode.connect(self._sync_with_mode)
        self.changed.emit()

    def _on_key_press(self, event: Any) -> None:
        self._is_key_down = True

    def _on_key_release(self, event: Any) -> None:
        if not event.native.isAutoRepeat():
            self._is_key_down = False
            self._sync_with_mode()

    def _sync_with_mode(self) -> None:
        """Deactivate the tool after a mode change, unless that lasts only while a key is held."""
        layer = self._canvas.mask.layer
        if self.active_tool and layer is self._layer:
            if layer.mode == _TOOL_MODE and layer is self._viewer.layers.selection.active:
                self._override_picker()
            elif not (self._is_key_down or self._canvas.are_overlays_hidden):
                self._deactivate_tool()
        self.changed.emit()

    def _get_enabled_tool(self, layer: Any) -> Tool | None:
        is_enabled = (
            layer.mode == _TOOL_MODE
            and self._viewer.dims.ndisplay == 2
            and self._state.active_case is not None
            and not self._canvas.are_overlays_hidden
        )
        return self.active_tool if is_enabled else None

    def _create_gesture(self, layer: Any, event: Any) -> Gesture:
        world_scale = np.sqrt(abs(np.linalg.det(self._canvas.pixel_to_world)))
        screen_pixel_size = 1 / float(world_scale * self._viewer.scene.camera.zoom)
        point = _get_image_position(layer, event)
        return Gesture([point], event.button == _LEFT_BUTTON, screen_pixel_size)

    def _on_mouse_move(self, layer: Any, event: Any) -> None:
        if tool := self._get_enabled_tool(layer):
            tool.on_hover(_get_image_position(layer, event))

    def _on_double_click(self, layer: Any, event: Any) -> None:
        """The second click of a double click has no press event."""
        tool = self._get_enabled_tool(layer)
        if tool and tool.accepts_double_click and event.button in (_LEFT_BUTTON, _RIGHT_BUTTON):
            gesture = self._create_gesture(layer, event)
            self._state.run_with_error_handling(lambda: tool.on_release(gesture))

    def _on_mouse_drag(self, layer: Any, event: Any) -> Iterator[None]:
        tool = self._get_enabled_tool(layer)
        if tool is None or event.button not in (_LEFT_BUTTON, _RIGHT_BUTTON):
            return
        gesture = self._gesture = self._create_gesture(layer, event)
        press_position = np.array(event.pos)
        tool.on_press(gesture)
        yield
        while gesture is self._gesture:
            gesture.points.append(_get_image_position(layer, event))
            distance_px = np.linalg.norm(event.pos - press_position)
            gesture.is_click &= bool(distance_px < _DRAG_THRESHOLD_PX)
            if event.type != "mouse_move":
                self._gesture = None
                self._state.run_with_error_handling(lambda: tool.on_release(gesture))
                return
            if not gesture.is_click:
                tool.on_drag(gesture)
            yield


def _get_image_position(layer: Any, event: Any) -> Point:
    row, column = layer.world_to_data(event.position)
    return float(row), float(column)
