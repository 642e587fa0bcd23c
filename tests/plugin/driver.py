"""Drives a real napari window with mouse and key events."""

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QInputDialog
from superqt import QCollapsible

from freqseg.study import get_case, list_all_cases, load_current_mask
from napari_freqseg.compat import get_canvas_widget, get_main_window
from napari_freqseg.workspace import Workspace

LEFT = Qt.MouseButton.LeftButton
RIGHT = Qt.MouseButton.RightButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier
CONTROL = Qt.KeyboardModifier.ControlModifier
TIMEOUT_MS = 180_000
# napari drops mouse moves that follow each other more closely.
MOUSE_MOVE_INTERVAL_MS = 30


class Driver:
    def __init__(self, viewer, qtbot):
        self.viewer = viewer
        self.qtbot = qtbot
        self.window = get_main_window(viewer)
        self.canvas_widget = get_canvas_widget(viewer)
        self.workspace = Workspace.get_or_create(viewer)
        self.state = self.workspace.state

    @property
    def active_case(self):
        return self.state.active_case

    @property
    def mask_layer(self):
        return self.workspace.canvas.mask.layer

    def open_dock(self, name):
        """Open a dock as the Plugins menu does, and raise it."""
        frame, dock = self.viewer.window.add_plugin_dock_widget("napari-freqseg", name, tabify=True)
        frame.show()
        frame.raise_()
        self.qtbot.wait(10)
        return dock

    def expand_section(self, widget):
        """Expand the collapsible section that contains `widget`, and return `widget`."""
        section = widget
        while not isinstance(section, QCollapsible):
            section = section.parentWidget()
        section.expand(animate=False)
        self.wait_until_idle()
        return widget

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def process_events(self):
        """Run everything that is queued on the executors, and the callbacks that it posts."""
        for _ in range(2):
            self.workspace.executors.wait_until_idle()
            self._run_posted_callbacks()

    def wait_until_idle(self):
        """Wait until the active case is loaded, predicted, rendered and saved."""
        workspace = self.workspace

        def is_busy():
            return (
                workspace.navigator.is_loading
                or workspace.predictor.is_running
                or workspace.canvas.is_stroking
                or workspace.toolbox.is_busy
            )

        for _ in range(2):
            workspace.executors.slow.wait_until_idle()
            workspace.executors.study.wait_until_idle()
            self._run_posted_callbacks()
            self.wait_until(lambda: not is_busy())
            workspace.autosave.poll_changes()
        workspace.executors.study.wait_until_idle()
        self.canvas_widget.repaint()
        self._run_posted_callbacks()

    def wait_for_background_predictions(self):
        self.wait_until(lambda: not self.workspace.background_predictor.is_busy)

    def open_paths(self, *paths):
        self.workspace.open_controller.open_paths(paths)
        self.wait_until_idle()

    def get_case(self, name=None):
        """Return the stored case called `name`; by default the active case."""
        if name is None:
            return get_case(self.state.study, self.active_case.case.id)
        return next(case for case in list_all_cases(self.state.study) if case.name == name)

    def get_saved_mask(self, name=None):
        return load_current_mask(self.state.study, self.get_case(name))

    def click_widget(self, widget):
        assert widget.isVisible()
        assert widget.isEnabled()
        QTest.mouseClick(widget, LEFT, NO_MODIFIER, QPoint(8, widget.height() // 2))

    def enter_reviewer_name(self, name):
        """Answer the dialog that precedes the first decision."""
        dialog = self.window.findChild(QInputDialog)
        assert dialog.isVisible()
        dialog.setTextValue(name)
        dialog.accept()

    def press_key(self, key, modifier=NO_MODIFIER, wait=True):
        QTest.keyClick(self.canvas_widget, getattr(Qt.Key, f"Key_{key}"), modifier)
        if wait:
            self.wait_until_idle()

    def paint_stroke(self, *points, release=True):
        """Paint one brush stroke through (row, column) `points` of the image."""
        self.press_key("P", wait=False)
        self.mask_layer.brush_size = 6
        self.drag_mouse(*points, release=release)

    def drag_mouse(self, *points, release=True, button=LEFT):
        handle = self.window.windowHandle()
        self.viewer.reset_view()
        positions = [self.map_to_window(point) for point in points]
        QTest.mouseMove(handle, positions[0])
        QTest.mousePress(handle, button, NO_MODIFIER, positions[0])
        for position in positions[1:]:
            self.qtbot.wait(MOUSE_MOVE_INTERVAL_MS)
            QTest.mouseMove(handle, position)
        if release:
            self.release_mouse(points[-1], button)

    def release_mouse(self, point, button=LEFT):
        self.qtbot.wait(MOUSE_MOVE_INTERVAL_MS)
        position = self.map_to_window(point)
        QTest.mouseRelease(self.window.windowHandle(), button, NO_MODIFIER, position)

    def map_to_window(self, point):
        """Return the window position of the pixel `point`, by the image layer's transform."""
        image = self.active_case.layer or self.workspace.canvas.image.layer
        world = np.array(image.data_to_world([0] * (image.ndim - 2) + list(point)))[-2:]
        camera, widget = self.viewer.scene.camera, self.canvas_widget
        y, x = (world - camera.center[-2:]) * camera.zoom
        position = QPoint(round(widget.width() / 2 + x), round(widget.height() / 2 + y))
        return widget.mapTo(self.window, position)

    def _run_posted_callbacks(self):
        markers = []
        self.workspace.executors.post_to_gui(lambda: markers.append(True))
        self.qtbot.wait(10)
        self.wait_until(lambda: markers)
