"""The composition root: builds one viewer's state, executors and controllers, and closes them."""

import atexit
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from napari.utils.notifications import show_error
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QMessageBox

from freqseg.errors import FreqsegError
from freqseg.inference import Worker
from freqseg.memory import trim_heap
from freqseg.study import push_snapshot
from napari_freqseg.compat import get_main_window, unwrap_viewer
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.background_prediction import BackgroundPredictor
from napari_freqseg.controllers.image_view import ImageViewController
from napari_freqseg.controllers.keys import bind_keys, create_review_actions
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.controllers.playback import PlaybackController
from napari_freqseg.controllers.prediction import PredictionController
from napari_freqseg.controllers.propagation import PropagationController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.controllers.segmentation_job import SegmentationJob
from napari_freqseg.controllers.slides import SlideController
from napari_freqseg.controllers.stacks import StackController
from napari_freqseg.controllers.status_counts import StatusCounter
from napari_freqseg.executors import Executors
from napari_freqseg.features.correct.toolbox import Toolbox
from napari_freqseg.features.correct.tools import TOOLS
from napari_freqseg.features.learning.controller import LearningController
from napari_freqseg.features.train.finetuning import FineTuningController
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.maps import MapOverlays
from napari_freqseg.layers.spectra import SpectrumPanels
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.reviewer_dialog import prompt_reviewer_name

POLL_INTERVAL_MS = 250
_CASES_PER_HEAP_TRIM = 20


class Workspace(QObject):
    """A child of napari's main window, so that saving continues after all docks are closed."""

    _posted = Signal(object)

    @classmethod
    def get_or_create(cls, viewer: Any, worker: Worker | None = None) -> Self:
        """Return the workspace of `viewer`. A new one uses `worker`, which may already run."""
        viewer = unwrap_viewer(viewer)
        return get_main_window(viewer).findChild(cls) or cls(viewer, worker or Worker())

    def __init__(self, viewer: Any, worker: Worker) -> None:
        window = get_main_window(viewer)
        super().__init__(window)
        self.viewer = viewer
        self.worker = worker
        self._is_closed = False
        self._activation_count = 0
        self._notified_save_error = ""
        self._posted.connect(self._run_posted, Qt.ConnectionType.QueuedConnection)
        self._create_components()

        self._timer = QTimer(self, interval=POLL_INTERVAL_MS, timeout=self._on_timer)
        self._timer.start()
        self.state.active_case_changed.connect(self._trim_heap_periodically)
        self.state.message_changed.connect(self._notify_save_error)
        self.review_controller.name_required.connect(
            lambda: prompt_reviewer_name(window, self.state, self.review_controller)
        )
        window.installEventFilter(self)
        # A lambda, since Qt does not call the slots of an object that is being destroyed.
        window.destroyed.connect(lambda: self.close())
        atexit.register(self._save_at_exit)
        self._post_to_gui(self.model_controller.preload_model)

    def _create_components(self) -> None:
        """Slots run in connection order, so the model is selected before a prediction starts."""
        viewer = self.viewer
        state = self.state = AppState()
        executors = self.executors = Executors(self._post_to_gui, state.show_error)
        canvas = self.canvas = MaskCanvas(viewer, state, self._post_to_gui)
        autosave = self.autosave = AutosaveController(state, executors, canvas)
        navigator = self.navigator = NavigationController(
            viewer, state, executors, canvas, autosave
        )
        open_controller = self.open_controller = OpenController(
            viewer, state, executors, canvas, autosave, navigator
        )
        model_controller = self.model_controller = ModelController(state, executors, self.worker)
        self.learning = LearningController(
            state=state,
            executors=executors,
            open_controller=open_controller,
            model_controller=model_controller,
            worker=Worker(),
        )
        predictor = self.predictor = PredictionController(
            state, executors, canvas, autosave, model_controller
        )
        self.background_predictor = BackgroundPredictor(
            state, executors, model_controller, predictor
        )
        self.learning.changed.connect(
            lambda: self.background_predictor.set_paused(self.learning.is_updating)
        )
        self.review_controller = ReviewController(state, autosave, navigator)
        job = self.segmentation_job = SegmentationJob(state, executors)
        self.stacks = StackController(state, executors, open_controller, predictor, job)
        self.propagation = PropagationController(state, executors, autosave, navigator)
        self.playback = PlaybackController(state, autosave, navigator, self.review_controller)
        self.slides = SlideController(
            viewer=viewer,
            state=state,
            executors=executors,
            canvas=canvas,
            autosave=autosave,
            navigator=navigator,
            open_controller=open_controller,
            model_controller=model_controller,
            job=job,
        )
        self.status_counter = StatusCounter(state, executors)
        self.image_view = ImageViewController(viewer, state, executors, canvas)
        self.maps = MapOverlays(viewer, state, canvas)
        self.spectra = SpectrumPanels(viewer, state, executors, canvas)
        self.toolbox = Toolbox(
            viewer=viewer,
            state=state,
            executors=executors,
            canvas=canvas,
            autosave=autosave,
            navigator=navigator,
            open_controller=open_controller,
            worker=Worker(),
        )
        self.learning.task_started.connect(lambda: self.toolbox.activate_tool(TOOLS[0].id))
        self.finetuning = FineTuningController(
            state=state, executors=executors, autosave=autosave, model_controller=model_controller
        )
        self.review_actions = create_review_actions(state, navigator, self.review_controller)
        bind_keys(viewer, self.review_actions | self.toolbox.actions, canvas.set_overlays_hidden)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Ask before closing the main window would lose edits."""
        if event.type() != QEvent.Type.Close or self._is_closed or self._finish_saving():
            return False
        button = QMessageBox.warning(
            watched,
            "Your latest work is not saved",
            "Writing to the disk failed. Free some space or reconnect the drive to save it.",
            QMessageBox.StandardButton.Cancel | QMessageBox.StandardButton.Discard,
        )
        if button == QMessageBox.StandardButton.Discard:
            return False
        event.ignore()
        return True

    def close(self) -> None:
        self._is_closed = True
        atexit.unregister(self._save_at_exit)
        self.worker.close()
        self.toolbox.close()
        self.finetuning.close()
        self.propagation.close()
        self.learning.close()
        with self.segmentation_job.changed.blocked():
            self.segmentation_job.close()
        self.executors.close()

    def _post_to_gui(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The main window has been destroyed.
            self._posted.emit(callback)

    def _run_posted(self, callback: Callable[[], object]) -> None:
        if not self._is_closed:
            try:
                self.state.run_with_error_handling(callback)
            except RuntimeError as error:
                # A result can arrive for a dock that has been closed. Qt has no error type for it.
                if "deleted" not in str(error):
                    raise

    def _finish_saving(self) -> bool:
        """Flush all edits. Return whether each is in the study or in a recovery file."""
        self.canvas.end_preview()
        self.autosave.flush_edits()
        self.executors.study.submit(self.autosave.write_queue.flush_writes)
        self.executors.study.wait_until_idle()
        if self.state.study:
            with suppress(FreqsegError, OSError):  # The replica pushes again on its next close.
                push_snapshot(self.state.study)
        return not self.autosave.write_queue.has_unpersisted_writes()

    def _save_at_exit(self) -> None:
        """A script can exit with its viewer open; executor threads have stopped by then."""
        self.executors.study.close()
        self.autosave.flush_edits()
        self.autosave.write_queue.flush_writes()

    def _on_timer(self) -> None:
        # A dialog that opens during a stroke consumes the mouse release event.
        if QApplication.mouseButtons() == Qt.MouseButton.NoButton:
            self.toolbox.cancel_gesture()
            if self.canvas.is_stroking:
                self.canvas.end_stroke()
        self.autosave.poll_changes()
        self.segmentation_job.poll_progress()
        self.finetuning.poll_progress()
        self.propagation.poll_progress()

    def _trim_heap_periodically(self) -> None:
        self._activation_count += 1
        if self._activation_count % _CASES_PER_HEAP_TRIM == 0:
            self.executors.thumbnails.submit(trim_heap)

    def _notify_save_error(self) -> None:
        """Show the error as a napari notification too, since the docks may be closed."""
        if self.state.save_error and self.state.save_error != self._notified_save_error:
            show_error(self.state.save_error)
        self._notified_save_error = self.state.save_error
