"""One long segmentation at a time, in its own process, so that reviewing can continue."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from psygnal import Signal

from freqseg.errors import FreqsegError, format_error
from freqseg.inference import MonitoredWorker
from freqseg.progress import Progress
from freqseg.study import Study, find_prediction_store, get_prediction_store_path, propose_classes
from freqseg.tasks import SEGMENT_STACK_OR_SLIDE_TASK
from napari_freqseg.executors import Executors
from napari_freqseg.state.app_state import AppState


class SegmentationJob:
    changed = Signal()

    def __init__(self, state: AppState, executors: Executors) -> None:
        self._state = state
        self._executor = executors.study
        self.progress = Progress(0)
        self._worker: MonitoredWorker | None = None

    @property
    def is_running(self) -> bool:
        return self._worker is not None

    def get_output_store(self, study: Study, path: Path) -> Path:
        """Return the path of the selected model's predictions for the stack or slide `path`."""
        model = self._state.model
        return get_prediction_store_path(study, path, model.card.identity if model else "")

    def get_displayed_store(self, study: Study, path: Path) -> tuple[Path, str]:
        """Return the predictions to display and save, and the identity of their model."""
        model = self._state.model
        return find_prediction_store(study, path, model.card if model else None)

    def check_idle(self) -> None:
        if self.is_running:
            raise FreqsegError("A segmentation is still running. Wait for it, or press Stop.")

    def start_job(
        self,
        kind: Literal["stack", "slide"],
        study: Study,
        path: Path,
        frames_or_region: Any,
        on_finished: Callable[[], None],
    ) -> None:
        """Segment a part of `path`. `on_finished` also runs after an error or a cancellation."""
        self.check_idle()
        model = self._state.model
        if model is None:
            raise FreqsegError("Select a model, or New task, first.")

        def finish_job(messages: list[str]) -> None:
            self.close()
            text = " ".join(messages) or f"{path.name}: segmented."
            self._state.show_message(text, is_error=bool(messages))
            on_finished()

        store_path = self.get_output_store(study, path)
        self._executor.submit(lambda: propose_classes(study, model.card.classes))
        self._worker = MonitoredWorker()
        self.progress = Progress(0)
        view = self._state.view
        future = self._worker.submit(
            SEGMENT_STACK_OR_SLIDE_TASK,
            self._state.get_model_key(model),
            kind,
            path,
            store_path,
            frames_or_region,
            self._worker.ipc_directory,
            view.channels if view.is_model_input else None,
            view.window if view.is_model_input else None,
        )
        self._executor.add_gui_callback(
            future, finish_job, lambda error: finish_job([format_error(error)])
        )
        self.changed.emit()

    def poll_progress(self) -> None:
        progress = self._worker.read_progress() if self._worker else None
        if progress and progress != self.progress:
            self.progress = progress
            self.changed.emit()

    def request_stop(self) -> None:
        if self._worker:
            self._worker.request_cancellation()

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None
            self.changed.emit()
