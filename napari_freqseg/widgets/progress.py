"""A progress bar with a Stop button, for an operation on a background thread."""

import threading

from qtpy.QtWidgets import QProgressBar

from freqseg.progress import CancellationToken, Progress
from napari_freqseg.executors import PostToGui
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_row
from napari_freqseg.widgets.panels import Panel


class CancellableProgress(Panel):
    """Pass `report_progress` and `cancelled` to the operation. Destroying the widget cancels it."""

    def __init__(self, state: AppState, post_to_gui: PostToGui, stop_tooltip: str) -> None:
        super().__init__(state)
        self._post_to_gui = post_to_gui
        self._stop_event = stop_event = threading.Event()
        self.cancelled: CancellationToken = stop_event.is_set
        self.destroyed.connect(lambda: stop_event.set())
        self._bar = QProgressBar()
        self._percent = 0
        self.stop_button = create_button("Stop", stop_tooltip, stop_event.set)
        self.add_widgets(create_row(self._bar, self.stop_button))
        self.hide()

    def set_running(self, is_running: bool) -> None:
        """Show the bar at 0% with the token cleared, or hide it."""
        if is_running:
            self._stop_event.clear()
            self._percent = 0
            self._bar.setValue(0)
        self.setVisible(is_running)

    def report_progress(self, progress: Progress) -> None:
        """Update the bar. May be called on any thread."""
        if (percent := int(100 * progress.fraction)) != self._percent:
            self._percent = percent
            self._post_to_gui(lambda: self._bar.setValue(percent))
