"""One fine-tuning run at a time, in a separate process, so that reviewing can continue."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.finetuning import (
    FineTuningPlan,
    FineTuningProgress,
    FineTuningResult,
    FineTuningSettings,
    create_model_directory,
    get_user_models_directory,
    read_fine_tuning_progress,
)
from freqseg.inference import MonitoredWorker
from freqseg.models import CARD_FILE
from freqseg.study import Study
from freqseg.tasks import FINE_TUNING_TASK
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.executors import Executors
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel


@dataclass
class FineTuningRun:
    study: Study
    directory: Path
    old_model_source: str | None
    """The bundled name or directory of the parent or baseline model."""
    settings: FineTuningSettings
    result: FineTuningResult | None = None


class FineTuningController:
    """Lives as long as the window, so a run continues after its dock is closed."""

    changed = Signal()
    progress_changed = Signal()

    def __init__(
        self,
        *,
        state: AppState,
        executors: Executors,
        autosave: AutosaveController,
        model_controller: ModelController,
    ) -> None:
        self._state = state
        self._executors = executors
        self._autosave = autosave
        self._model_controller = model_controller
        self.run: FineTuningRun | None = None
        """The active run, else the open study's latest one until it is dismissed."""
        self.progress: FineTuningProgress | None = None
        self.is_stopping = False
        self.worker: MonitoredWorker | None = None
        state.study_changed.connect(self._load_latest_run)
        self._load_latest_run()

    @property
    def is_running(self) -> bool:
        return self.worker is not None

    def start_run(self, model: SelectedModel | None, settings: FineTuningSettings) -> None:
        """Fine-tune `model` on the open study."""
        if (study := self._state.study) is None:
            raise FreqsegError("Open images and approve some masks first.")
        if model is None and not settings.from_encoder:
            raise FreqsegError("Load a model first.")
        parent_name = model.card.name if model and not settings.from_encoder else "model"
        directory = create_model_directory(parent_name)
        self.run = FineTuningRun(study, directory, model.source if model else None, settings)
        self._save_run_record(study, {"folder": str(directory), "old": self.run.old_model_source})
        self.resume_run()

    def resume_run(self) -> None:
        if (run := self.run) is None or self.is_running:
            return
        source, device = run.old_model_source, self._state.settings.device
        old_directory = SelectedModel.from_source(source).directory if source else None
        worker = self.worker = MonitoredWorker()
        self.progress, self.is_stopping = FineTuningProgress(0, stage="Starting"), False

        def submit_task(_: None) -> None:
            arguments = (run.study, old_directory, run.directory, device, run.settings)
            future = worker.submit(FINE_TUNING_TASK, *arguments, worker.ipc_directory)
            self._executors.study.add_gui_callback(future, self._on_result, self._on_error)

        # Queued behind the saves, so that the latest decision is trained on.
        self._autosave.flush_edits()
        self._executors.study.submit(lambda: None, submit_task)
        self._state.show_message("")
        self.changed.emit()

    def stop_run(self) -> None:
        if self.worker:
            self.worker.request_cancellation()
            self.is_stopping = True
            self.changed.emit()

    def activate_new_model(self) -> None:
        """Select the run's model. As for any model, unreviewed predictions are then replaced."""
        if (run := self.run) and run.result:
            self._model_controller.select_model(str(run.directory))
            self.dismiss_run()
            self._state.show_message(
                f"Now using {run.directory.name}. Edited and reviewed masks are not replaced."
            )

    def dismiss_run(self) -> None:
        """Forget the run. Its directory is deleted if it is unfinished, and kept otherwise."""
        if (run := self.run) and not self.is_running:
            if run.result is None:
                self._executors.slow.submit(
                    lambda: shutil.rmtree(run.directory, ignore_errors=True)
                )
            self._save_run_record(run.study, None)
            self.run = self.progress = None
            self.changed.emit()

    def poll_progress(self) -> None:
        progress = read_fine_tuning_progress(self.worker.ipc_directory) if self.worker else None
        if progress and progress != self.progress:
            self.progress = progress
            self.progress_changed.emit()

    def close(self) -> None:
        """End the worker process. An unfinished run can be resumed from its checkpoint."""
        if self.worker:
            self.worker.close()
            self.worker = None

    def _save_run_record(self, study: Study, record: dict[str, str | None] | None) -> None:
        self._executors.study.submit(lambda: study.save_settings(fine_tuning=record))

    def _load_latest_run(self) -> None:
        study = self._state.study
        is_same_study = self.run and study and self.run.study.database_path == study.database_path
        if self.is_running or is_same_study:
            return

        def on_result(run: FineTuningRun | None) -> None:
            if not self.is_running and study is self._state.study:
                self.run = run
                self.changed.emit()

        self.run = self.progress = None
        self.changed.emit()
        if study:
            self._executors.study.submit(
                lambda: _read_latest_run(study), on_result, supersede_key=self
            )

    def _on_result(self, result: FineTuningResult | None) -> None:
        if self.run:
            self.run.result = result
        self._finish_run()
        self._state.show_message(
            "Fine-tuning has finished; the result is in the Train dock." if result else "Stopped."
        )

    def _on_error(self, error: BaseException) -> None:
        self._finish_run()
        self._state.show_error(error)

    def _finish_run(self) -> None:
        self.poll_progress()
        self.close()
        if self.run and not (self.run.directory / CARD_FILE).exists():
            self.dismiss_run()  # It ended before anything resumable was written.
        self._load_latest_run()
        self.changed.emit()


def _read_latest_run(study: Study) -> FineTuningRun | None:
    if (record := study.settings.fine_tuning) is None:
        return None
    directory = Path(record["folder"])
    # The record may come from another computer, and `dismiss_run` deletes the directory.
    if directory.parent != get_user_models_directory():
        return None
    plan = FineTuningPlan.read_json(directory)
    if plan is None or plan.study_id != study.id:
        return None
    result = FineTuningResult.read_json(directory)
    return FineTuningRun(study, directory, record["old"], plan.settings, result)
