"""The progress of a stack or slide segmentation. Hidden while none is running."""

from qtpy.QtWidgets import QProgressBar

from napari_freqseg.controllers.segmentation_job import SegmentationJob
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_row
from napari_freqseg.widgets.panels import Panel


class JobProgressPanel(Panel):
    def __init__(self, state: AppState, job: SegmentationJob) -> None:
        super().__init__(state)
        self._job = job
        self._progress_bar = QProgressBar()
        stop_button = create_button("Stop", "Completed parts are kept.", job.request_stop)
        self.add_widgets(create_row(self._progress_bar, stop_button))
        self.connect_signals(self._update_progress, job.changed)
        if not job.is_running:
            self.hide()

    def _update_progress(self) -> None:
        self.setVisible(self._job.is_running)
        self._progress_bar.setValue(round(100 * self._job.progress.fraction))
