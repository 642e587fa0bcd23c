"""Each private napari attribute that the plugin uses still behaves as the plugin expects."""

import numpy as np
import pytest
import qtpy
from napari._qt import qt_main_window
from napari.layers import Labels
from napari.settings import get_settings
from napari.utils._proxies import PublicOnlyProxy
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QMainWindow

from napari_freqseg import compat


@pytest.fixture
def layer():
    return Labels(np.zeros((8, 8), np.uint16))


def test_window_accessors_return_the_parts_of_the_viewer(app):
    viewer = app.viewer
    assert compat.unwrap_viewer(PublicOnlyProxy(viewer)) is viewer
    window = compat.get_main_window(viewer)
    assert isinstance(window, QMainWindow)
    assert window.isAncestorOf(compat.get_canvas_widget(viewer))
    assert {"draw", "key_press", "key_release"} <= set(compat.get_canvas_events(viewer))
    assert compat.get_canvas_scene(viewer).canvas.native is compat.get_canvas_widget(viewer)
    assert [dock.name for dock in compat.get_layer_docks(viewer)] == [
        "layer controls",
        "layer list",
    ]
    assert compat.get_brush_overlay(viewer).box is False
    app.open_dock("Review").name_field.setFocus()
    compat.focus_canvas(viewer)
    focused_widget = window.focusWidget()
    assert focused_widget is app.canvas_widget or focused_widget.isAncestorOf(app.canvas_widget)


def test_pick_mode_installs_the_pick_callback(layer):
    layer.mode = "pick"
    assert compat.get_pick_callback() in layer.mouse_drag_callbacks


@pytest.mark.parametrize("index", [np.s_[2:4, 2:3], (np.array([2, 3]), np.array([2, 2]))])
def test_pushed_step_is_undone_redone_and_cleared(layer, index):
    old_values = layer.data[index].copy()
    layer.data[index] = 5
    compat.push_undo_step(layer, index, old_values, old_values + 5)
    layer.undo()
    assert not layer.data.any()
    layer.redo()
    compat.clear_undo_history(layer)
    layer.undo()
    assert layer.data.sum() == 10


def test_region_refresh_emits_only_that_region(layer):
    window, updates = np.s_[2:4, 1:6], []
    layer.events.labels_update.connect(
        lambda event: updates.append((event.data.shape, compat.get_updated_region(layer)))
    )
    compat.refresh_labels_region(layer, window)
    assert updates == [((2, 5), window)]


def test_settings_are_not_written_while_autosave_is_suspended(monkeypatch):
    settings, saves = get_settings(), []
    monkeypatch.setattr(type(settings), "save", lambda *_, **__: saves.append(True))
    level = settings.application.console_notification_level
    with compat.suspend_settings_autosave():
        settings.application.console_notification_level = "error"
        settings.application.console_notification_level = level
    assert not saves
    assert settings._save_on_change


@pytest.mark.skipif(not qtpy.PYQT5, reason="napari 0.10 has neither Qt 5 nor its warning")
def test_qt5_warning_flag_exists_and_is_cleared(monkeypatch):
    monkeypatch.setattr(qt_main_window, "SHOW_QT_WARNING", True)
    compat.disable_qt5_warning()
    assert not qt_main_window.SHOW_QT_WARNING


def test_layer_is_freed_in_the_opengl_context_of_the_canvas(opened, monkeypatch):
    layer, contexts = opened.viewer.layers["Boundary"], []
    visual_class = type(opened.viewer.window._qt_viewer.canvas.layer_to_visual[layer])
    close_visual = visual_class.close

    def record_context(visual):
        contexts.append(QOpenGLContext.currentContext())
        close_visual(visual)

    monkeypatch.setattr(visual_class, "close", record_context)
    opened.canvas_widget.doneCurrent()
    opened.viewer.layers.remove(layer)
    assert contexts == [opened.canvas_widget.context()]
