"""The available models, the selection of one for each study, and tasks for the worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.finetuning import add_recent_model
from freqseg.inference import Priority, Worker
from freqseg.models import find_bundled_models, find_fitting_model, suggest_model
from freqseg.preferences import Preferences
from freqseg.study import CaseQuery, Study, list_cases, load_case_image
from freqseg.tasks import PRELOAD_MODEL_TASK
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.samples import PHANTOM, get_sample_model_name
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel

_FIT_SAMPLE_COUNT = 9


class ModelController:
    """Errors about loading a model have this object as their source."""

    model_selected = Signal()
    """The user has selected a model, possibly the current one."""
    models_changed = Signal()
    new_task_requested = Signal(list)
    """The user has named the classes of a task that no model covers."""
    device_changed = Signal()
    suggestion_changed = Signal()

    def __init__(self, state: AppState, executors: Executors, worker: Worker) -> None:
        self._state = state
        self._executor = executors.study
        self._slow_executor, self._view_executor = executors.slow, executors.view
        self._worker = worker
        self.models: dict[str, SelectedModel] = {}
        """By source."""
        self.suggested_model: SelectedModel | None = None
        """A model that fits the active case clearly better than the selected one; the closest one
        if `has_no_fitting_model`."""
        self.has_no_fitting_model = False
        self.learned_model: SelectedModel | None = None
        """The model that the open study has learned, for a new task or by adapting `base_model`."""
        self.base_model: SelectedModel | None = None
        """The selected model, or the one that it adapts; None for a new task."""
        self.device_title = ""
        self.gpu_advice = ""
        self._user_model: SelectedModel | None = None
        """The model that the user selected last."""
        self._user_model_study: Path | None = None
        """The database of the study that it was selected for; None if no study was open yet."""
        self._previous_study: Study | None = None
        self._previous_case_id = ""
        for source in (*find_bundled_models(), *Preferences.load_settings().model_folders):
            with suppress(FreqsegError):
                self.models[source] = SelectedModel.from_source(source)
        state.model = self.base_model = self.models.get(PHANTOM.model_name)
        state.active_case_changed.connect(self._on_active_case_changed)
        state.model_changed.connect(self._update_suggestion)
        state.settings.events.device.connect(self.preload_model)

    def add_model(self, source: str) -> SelectedModel:
        """Read the card at `source`, and list the model from now on."""
        model = self.models[source] = SelectedModel.from_source(source)
        if source not in find_bundled_models() and model != self.learned_model:
            add_recent_model(source)
        self.models_changed.emit()
        return model

    def select_model(self, source: str) -> None:
        """Use the model for the open study or, if none is open, for the next one."""
        study = self._state.study
        model = self.add_model(source)
        if model != self.learned_model:
            self._user_model = model
            self._user_model_study = study.database_path if study else None
        self.activate_model(model)
        self._state.clear_error(self)
        self.preload_model()
        self.model_selected.emit()

    def set_learned_model(self, model: SelectedModel | None) -> None:
        """Replace `learned_model`, also in the model list."""
        if self.learned_model:
            self.models.pop(self.learned_model.source, None)
        if model:
            self.models[model.source] = model
        self.learned_model = model
        self.models_changed.emit()

    def activate_model(self, model: SelectedModel | None) -> None:
        """Make `model` propose the masks of the open study. None proposes no masks."""
        has_changed = model != self._state.model
        self._state.model, self.has_no_fitting_model = model, False
        is_learned = model is not None and model == self.learned_model
        if not (model and is_learned and model.card.parent):
            self.base_model = None if is_learned else model
        if model:
            self.models[model.source] = model
            base_model, learned_model = self.base_model, self.learned_model
            parent = learned_model and learned_model.card.parent
            if parent and not (base_model and base_model.card.identity == parent):
                self.set_learned_model(None)
            if study := self._state.study:
                settings = {
                    "model": base_model and base_model.source,
                    "is_new_task": not base_model,
                }
                self._executor.submit(
                    lambda: study.save_settings(**settings), on_error=ignore_error
                )
        if has_changed:
            if self._state.active_case:
                self._state.active_case.set_prediction(None)
            self._state.clear_error((self, "preload"))
            self._state.model_changed.emit()
            self._state.prediction_changed.emit()
        else:
            self._update_suggestion()
            self.models_changed.emit()

    def select_slide_model(self, study: Study) -> None:
        """Tiling needs a model with a physical scale, unless the user selected another."""
        self._previous_study = study
        scaled_models = [
            model for model in self.models.values() if model.card.preprocessing.microns_per_pixel
        ]
        study_model = self.models.get(study.settings.model or "")
        candidates = [self._claim_user_model(study), *scaled_models]
        if (
            model := study_model
            if study_model in scaled_models
            else next(filter(None, candidates), None)
        ):
            self.activate_model(model)

    def preload_model(self) -> None:
        """Start the worker and load the selected model before the first request."""

        def on_loaded(device_info: tuple[str, str]) -> None:
            self.device_title, self.gpu_advice = device_info
            self._state.clear_error((self, "preload"))
            self.device_changed.emit()

        if model := self._state.model:
            self._executor.add_gui_callback(
                self.submit_task(PRELOAD_MODEL_TASK, model),
                on_loaded,
                lambda error: self._state.show_error(error, (self, "preload")),
                is_current=lambda: model == self._state.model,
            )

    def submit_task(
        self,
        task: str,
        model: SelectedModel,
        *arguments: Any,
        priority: Priority = Priority.INTERACTIVE,
    ) -> Future[Any]:
        """Run `task`, a constant of `freqseg.tasks`, with the key of `model` and `arguments`."""
        model_key = self._state.get_model_key(model)
        return self._worker.submit(task, *model_key, *arguments, priority=priority)

    def run_worker_task(
        self,
        task: str,
        arguments: tuple[Any, ...],
        on_result: Callable[[Any], object],
        on_error: Callable[[BaseException], object],
        is_current: Callable[[], bool] = lambda: True,
    ) -> None:
        """Run a task that takes no model key, and call back on the GUI thread."""
        future = self._worker.submit(task, *arguments)
        self._executor.add_gui_callback(future, on_result, on_error, is_current)

    def cancel_task(self, future: Future[Any]) -> None:
        """Cancel a task, killing the worker's process if the task has started."""
        if not future.cancel():
            self._worker.kill_process()

    def _on_active_case_changed(self) -> None:
        if active_case := self._state.active_case:
            is_new_case = active_case.case.id != self._previous_case_id
            is_new_study = active_case.study is not self._previous_study
            self._previous_case_id, self._previous_study = active_case.case.id, active_case.study
            is_sample = get_sample_model_name(active_case.case.location.path) is not None
            is_unrelated_image = is_new_case and (is_sample or not active_case.is_listed)
            if is_new_study or is_unrelated_image:
                self._select_model_for(active_case)
        self._update_suggestion()

    def _select_model_for(self, active_case: ActiveCase) -> None:
        """Select a model for the first case of a study, a sample or a single layer."""
        study, pixels = active_case.study, active_case.pixels
        if active_case.is_listed and study.settings.is_new_task:
            self.activate_model(None)
            return
        models = [model for model in self.models.values() if _is_selectable(model)]
        models = [model for model in models if model != self.learned_model]
        self.activate_model(self._find_model(active_case, models))

        def on_checked(model: SelectedModel | None) -> None:
            if model:
                self.activate_model(model)
                self.model_selected.emit()
            else:
                self.has_no_fitting_model = True
                self._update_suggestion()
                self.models_changed.emit()

        if self._state.model is None and active_case.is_listed:
            self._slow_executor.submit(
                lambda: _find_fitting_model(models, _read_first_images(study) or [pixels]),
                on_checked,
                is_current=lambda: self._state.study is study and self._state.model is None,
            )
        elif self._state.model is None:
            on_checked(None)

    def _find_model(
        self, active_case: ActiveCase, local_models: list[SelectedModel]
    ) -> SelectedModel | None:
        """Return None if no model fits, or if more of the study's images must decide."""
        user_model = self._claim_user_model(active_case.study)
        source = get_sample_model_name(active_case.case.location.path)
        # Single layers share a study whatever they show, so its model says nothing about them.
        if source is None and active_case.is_listed:
            source = active_case.study.settings.model
        if source in self.models and (active_case.is_listed or not user_model):
            with suppress(FreqsegError):
                return SelectedModel.from_source(source)
        if user_model:
            return user_model
        pixels, previous_model = active_case.pixels, self._user_model
        # A selection carries over from another study only to images of the same task.
        closest_model = _suggest_from(local_models, pixels)
        if (
            previous_model
            and closest_model
            and closest_model.card.classes == previous_model.card.classes
        ):
            return previous_model
        fitting_model = _find_fitting_model(local_models, [pixels], is_strict=active_case.is_listed)
        # An outside model does not describe its training images, so it may fit.
        is_undescribed = previous_model and not previous_model.card.appearance
        return fitting_model or (previous_model if is_undescribed else None)

    def _claim_user_model(self, study: Study) -> SelectedModel | None:
        """Return the user's selection if it is for `study`, or was made with no study open."""
        if self._user_model and self._user_model_study is None:
            self._user_model_study = study.database_path
        return self._user_model if self._user_model_study == study.database_path else None

    def _update_suggestion(self) -> None:
        active_case, model = self._state.active_case, self._state.model

        def on_suggested(suggested_model: SelectedModel | None) -> None:
            self.suggested_model = suggested_model
            self.suggestion_changed.emit()

        if active_case and (self.has_no_fitting_model or model not in (None, self.learned_model)):
            self._view_executor.submit(
                partial(_suggest_from, list(self.models.values()), active_case.pixels, model),
                on_suggested,
                supersede_key=self,
                is_current=lambda: (
                    self._state.active_case is active_case and self._state.model == model
                ),
            )
        else:
            on_suggested(None)


def _is_selectable(model: SelectedModel) -> bool:
    """Return whether `model` may be selected without asking for a download."""
    # Searching the hub's cache takes a slow import, and each bundled task has an offline model.
    if model.source in find_bundled_models():
        return not model.card.create_network_config().downloads()
    return not model.find_missing_downloads()


def _read_first_images(study: Study) -> list[np.ndarray]:
    images = []
    for case in list_cases(study, CaseQuery(), _FIT_SAMPLE_COUNT):
        with suppress(FreqsegError):  # An unreadable image is reported when it is opened.
            images.append(load_case_image(study, case)[1])
    return images


def _find_fitting_model(
    models: list[SelectedModel], images: Sequence[np.ndarray], is_strict: bool = False
) -> SelectedModel | None:
    card = find_fitting_model([model.card for model in models], images, is_strict)
    return next((model for model in models if model.card is card), None)


def _suggest_from(
    models: list[SelectedModel], pixels: np.ndarray, current: SelectedModel | None = None
) -> SelectedModel | None:
    card = suggest_model(
        [model.card for model in models], pixels, current.card if current else None
    )
    return next((model for model in models if model.card is card), None)
