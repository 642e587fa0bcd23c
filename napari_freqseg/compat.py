"""Every use of a private napari attribute. tests/plugin/test_compat.py covers each function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from napari.settings import get_settings


def unwrap_viewer(viewer: Any) -> Any:
    """Return the viewer behind a plugin's proxy, whose layers fail identity comparisons."""
    return getattr(viewer, "__wrapped__", viewer)


def get_main_window(viewer: Any) -> Any:
    """Return the `QMainWindow` of `viewer`."""
    return viewer.window._qt_window


def get_canvas_widget(viewer: Any) -> Any:
    """Return the OpenGL widget that renders the layers."""
    return viewer.window._qt_viewer.canvas.native


def get_canvas_events(viewer: Any) -> Any:
    """Return the canvas's vispy events, such as `draw` and `key_press`."""
    return viewer.window._qt_viewer.canvas.events


def get_canvas_scene(viewer: Any) -> Any:
    """Return the root vispy node in world coordinates."""
    return viewer.window._qt_viewer.canvas.view.scene


def get_layer_docks(viewer: Any) -> list[Any]:
    """Return the docks with napari's layer controls and layer list."""
    return [viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList]


def get_brush_overlay(viewer: Any) -> Any:
    """Return the model of the circle that follows the mouse in the paint modes."""
    return viewer.canvas.overlays._brush_circle


def focus_canvas(viewer: Any) -> None:
    """Give the keyboard focus to the canvas, where the viewer's key bindings apply."""
    viewer.window._qt_viewer.setFocus()


def get_pick_callback() -> Callable[..., Any]:
    """Return the mouse callback that a labels layer installs in its "pick" mode."""
    from napari.layers.labels._labels_mouse_bindings import pick

    return pick


def push_undo_step(layer: Any, index: Any, old_values: Any, new_values: Any) -> None:
    """Add the change of `layer.data[index]` to the undo history of a labels layer."""
    layer._save_history((index, old_values, new_values))


def clear_undo_history(layer: Any) -> None:
    layer._reset_history()


def refresh_labels_region(layer: Any, window: tuple[slice, ...]) -> None:
    """Upload only `layer.data[window]` to the GPU; `layer.refresh` uploads the whole array."""
    layer._updated_slice = window
    layer._partial_labels_refresh()


def get_updated_region(layer: Any) -> Any:
    """During a `labels_update` event, return the slices of `layer.data` that changed."""
    return layer._updated_slice


@contextmanager
def suspend_settings_autosave() -> Iterator[None]:
    """Keep napari from rewriting its settings file on each change."""
    settings = get_settings()
    was_enabled, settings._save_on_change = settings._save_on_change, False
    try:
        yield
    finally:
        settings._save_on_change = was_enabled


def disable_qt5_warning() -> None:
    """Suppress napari's notification that it is dropping Qt 5."""
    from napari._qt import qt_main_window

    qt_main_window.SHOW_QT_WARNING = False
