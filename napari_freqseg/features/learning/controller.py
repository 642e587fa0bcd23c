"""Runs the study's model updates in a worker of their own, and selects each accepted model."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from psygnal import Signal

from freqseg.errors import FreqsegError, format_error
from freqseg.fewshot import (
    MIN_CORRECTED_MASK_COUNT,
    LearningUpdate,
    count_corrected_masks,
    find_learned_model,
    save_learned_model,
)
from freqseg.inference import Worker
from freqseg.study import (
    EXPORTABLE_STATUSES,
    SIGNED_OFF_STATUSES,
    Case,
    RevisionKind,
    Study,
    count_cases_by_status,
    start_new_task,
)
from freqseg.tasks import DOWNLOAD_DINOV2_TASK, PRELOAD_LEARNING_TASK, UPDATE_STUDY_MODEL_TASK
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.samples import get_sample_model_name
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel

_FIRST_STEP_MESSAGE = "Outline this image and approve it. The next one then gets a proposal."
_FIRST_UPDATE_MESSAGE = "Learning from your mask. A proposal follows in a few seconds."


class LearningController:
    """Its slots must run after `ModelController`'s and before `PredictionController`'s."""

    changed = Signal()
    task_started = Signal()

    def __init__(
        self,
        *,
        state: AppState,
        executors: Executors,
        open_controller: OpenController,
        model_controller: ModelController,
        worker: Worker,
    ) -> None:
        self._state = state
        self._executors = executors
        self._open_controller = open_controller
        self._model_controller = model_controller
        self._worker = worker
        self.is_enabled, self.is_updating = True, False
        self.status = ""
        self._study: Study | None = None
        self._has_pending_update = False
        self._unsigned_case_ids: set[str] = set()
        """Tells a new sign-off from another update of a case that is already signed off."""
        state.active_case_changed.connect(self._on_active_case_changed)
        state.case_updated.connect(self._on_case_updated)
        model_controller.model_selected.connect(lambda: self._set_status(""))
        model_controller.new_task_requested.connect(self.start_new_task)

    @property
    def is_available(self) -> bool:
        """Samples and single layers share a study with unrelated images."""
        active_case = self._state.active_case
        if active_case is None or not active_case.is_listed:
            return False
        return get_sample_model_name(active_case.case.location.path) is None

    def start_new_task(self, class_names: Sequence[str]) -> None:
        """Name the classes, remove unreviewed proposals, and learn without a base model."""
        if not self.is_available:
            self._state.show_error("Open a folder of your own images to start a task.")
            return
        models, previous_model = self._model_controller, self._state.model

        def on_started(has_masks: bool) -> None:
            self._load_study_model()
            self.task_started.emit()
            if has_masks and not self.is_updating:
                self._request_update()

        def reset_study(study: Study) -> str:
            try:
                start_new_task(study, class_names)
            except FreqsegError:
                if previous_model:
                    self._executors.post_to_gui(lambda: models.select_model(previous_model.source))
                raise
            counts = count_cases_by_status(study)
            has_masks = any(counts[status] for status in EXPORTABLE_STATUSES)
            self._executors.post_to_gui(lambda: on_started(has_masks))
            return ""

        models.activate_model(None)  # First, so that no prediction arrives after the reset.
        self._open_controller.run_study_operation(reset_study, "Starting the task…")

    def set_enabled(self, is_enabled: bool) -> None:
        """Start or stop the updates. Without them, an adapted model gives way to its base."""
        study, models = self._study, self._model_controller
        if study is None:
            return
        self.is_enabled = is_enabled
        self._executors.study.submit(lambda: study.save_settings(is_learning=is_enabled))
        model = (models.learned_model if is_enabled else None) or models.base_model
        if model and model != self._state.model:
            models.select_model(model.source)
        self._set_status("")
        self._request_update()

    def save_model(self, output_directory: Path) -> None:
        def on_saved(_: None) -> None:
            self._model_controller.add_model(str(output_directory))
            self._state.show_message(f"Saved {output_directory}. It is in the model list.")

        if model := self._model_controller.learned_model:
            self._executors.slow.submit(
                lambda: save_learned_model(model.directory, output_directory), on_saved
            )

    def download_encoder(self) -> None:
        self._set_status("Downloading DINOv2…")
        self._executors.study.add_gui_callback(
            self._worker.submit(DOWNLOAD_DINOV2_TASK),
            lambda _: self._set_status("DINOv2 is used from the next update on."),
            lambda error: self._set_status(format_error(error)),
        )

    def close(self) -> None:
        self._worker.close()

    def _on_active_case_changed(self) -> None:
        if (active_case := self._state.active_case) and active_case.study is not self._study:
            self._study = active_case.study
            self._load_study_model()

    def _load_study_model(self) -> None:
        study, models = self._study, self._model_controller
        if study is None:
            return
        settings, base_model = study.settings, models.base_model
        self.is_enabled = settings.is_learning
        learned_model = None
        with suppress(FreqsegError):  # The next update replaces a damaged model.
            if directory := find_learned_model(study, base_model.card if base_model else None):
                learned_model = SelectedModel.from_source(str(directory))
        if learned_model and learned_model.find_missing_downloads():
            learned_model = None  # It was learned on a computer that has DINOv2.
        models.set_learned_model(learned_model)
        if learned_model and (self.is_enabled or base_model is None):
            models.activate_model(learned_model)
        self._set_status("")
        if settings.is_new_task and self.is_enabled:
            # Both workers import torch while the user annotates.
            models.run_worker_task(PRELOAD_LEARNING_TASK, (), lambda _: None, ignore_error)
            if learned_model:  # Encodes the masks again, so that the next update is quick.
                self._request_update()
            else:
                self._worker.submit(PRELOAD_LEARNING_TASK)
                self._set_status(_FIRST_STEP_MESSAGE)

    def _on_case_updated(self, case: Case) -> None:
        if case.status not in SIGNED_OFF_STATUSES:
            self._unsigned_case_ids.add(case.id)
        elif case.id in self._unsigned_case_ids:
            self._unsigned_case_ids.remove(case.id)
            model = self._state.model
            is_base_model = model is not None and model == self._model_controller.base_model
            # A base model has nothing to learn from its own mask.
            if case.mask_kind == RevisionKind.EDIT or not is_base_model:
                self._request_update()
            self.changed.emit()
            if self.is_updating and model is None:
                self._executors.post_to_gui(lambda: self._state.show_message(_FIRST_UPDATE_MESSAGE))

    def _request_update(self) -> None:
        """Start an update, or one more after the running one."""
        study, base_model = self._study, self._model_controller.base_model
        self._has_pending_update = self.is_updating
        if study is None or self.is_updating or not (self.is_enabled and self.is_available):
            return

        def on_finished(result: LearningUpdate | BaseException) -> None:
            self.is_updating = False
            current_inputs = self._study, self._model_controller.base_model, self.is_enabled
            if current_inputs == (study, base_model, True):
                self._apply_result(result)
            if self._has_pending_update:
                self._request_update()
            self.changed.emit()

        def start_update(corrected_count: int) -> None:
            if base_model and corrected_count < MIN_CORRECTED_MASK_COUNT:
                message = f"Adapting starts at {MIN_CORRECTED_MASK_COUNT} corrected masks"
                on_finished(LearningUpdate(None, f"{message}; {corrected_count} so far."))
                return
            arguments = (
                study.directory,
                base_model and base_model.source,
                self._state.settings.device,
            )
            future = self._worker.submit(UPDATE_STUDY_MODEL_TASK, *arguments)
            self._executors.study.add_gui_callback(future, on_finished, on_finished)
            self.changed.emit()

        self.is_updating = True
        self._executors.slow.submit(lambda: count_corrected_masks(study), start_update, on_finished)

    def _apply_result(self, result: LearningUpdate | BaseException) -> None:
        models = self._model_controller
        self.status = format_error(result) if isinstance(result, BaseException) else result.message
        if isinstance(result, BaseException) or result.model_directory is None:
            return
        if self._state.model is None:
            self._state.show_message(
                "Correct each proposal and approve it; the model keeps learning."
            )
        model = SelectedModel.from_source(str(result.model_directory))
        models.set_learned_model(model)
        models.activate_model(model)
        models.preload_model()
        # A reviewer's displayed mask stays, since it may be about to be signed off.
        if models.base_model is None:
            models.model_selected.emit()
        self.status = result.message

    def _set_status(self, status: str) -> None:
        self.status = status
        self.changed.emit()
