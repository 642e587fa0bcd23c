"""Predicting the other cases of the open study in the background, one at a time."""

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.inference import Assessment, Priority
from freqseg.study import (
    Case,
    CaseQuery,
    StorageError,
    Study,
    list_cases,
    load_case_image,
    save_prediction,
)
from freqseg.tasks import ASSESS_IMAGE_TASK
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.prediction import PredictionController
from napari_freqseg.executors import Executors
from napari_freqseg.samples import get_sample_model_name
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.image_view import ImageView
from napari_freqseg.state.selected_model import SelectedModel

_PAGE_SIZE = 20


class BackgroundPredictor:
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        model_controller: ModelController,
        predictor: PredictionController,
    ) -> None:
        self._state = state
        self._executor = executors.create_executor("background")
        self._model_controller = model_controller
        self._predictor = predictor
        self.is_busy = self._is_paused = False
        self._cursor: Case | None = None
        self._attempted_ids: set[str] = set()
        """The cases that are running or have failed since the last restart."""
        self._is_finished = False
        state.study_changed.connect(self._restart_scan)
        state.model_changed.connect(self._restart_scan)
        state.settings.events.connect(self._restart_scan)
        state.active_case_changed.connect(self._on_active_case_changed)

    def set_paused(self, is_paused: bool) -> None:
        """Leave the processor to an update of the model, which would outdate these predictions."""
        self._is_paused = is_paused
        self._load_next_case()

    def _restart_scan(self) -> None:
        self._attempted_ids = set()
        self._is_finished = False
        self._load_next_case()

    def _on_active_case_changed(self) -> None:
        active_case, model = self._state.active_case, self._state.model
        if active_case and model and active_case.case.assessed_by != model.card.identity:
            # Continue with the cases that the reviewer reaches next.
            self._cursor, self._is_finished = active_case.case, False
        self._load_next_case()

    def _load_next_case(self) -> None:
        active_case, model = self._state.active_case, self._state.model
        if self.is_busy or self._is_paused or self._is_finished or self._state.save_error:
            return
        if active_case is None or model is None or not self._predictor.is_automatic(active_case):
            return
        if get_sample_model_name(active_case.case.location.path):
            return  # Each sample has its own model.
        self.is_busy = True
        study, cursor, attempted_ids = active_case.study, self._cursor, self._attempted_ids
        view = self._state.view

        def on_loaded(case_and_pixels: tuple[Case, np.ndarray] | None) -> None:
            if case_and_pixels:
                self._predict_case(study, model, attempted_ids, *case_and_pixels)
            else:
                self._is_finished = attempted_ids is self._attempted_ids
                self._continue_scan()

        self._executor.submit(
            lambda: _load_next_image(study, model.card.identity, cursor, attempted_ids, view),
            on_loaded,
            self._pause_scan,
        )

    def _predict_case(
        self,
        study: Study,
        model: SelectedModel,
        attempted_ids: set[str],
        case: Case,
        pixels: np.ndarray,
    ) -> None:
        self._cursor = case

        def on_predicted(assessment: Assessment) -> None:
            active_case = self._state.active_case
            # Only the GUI thread changes the active case's mask: a stroke may be in progress.
            is_active = active_case is not None and active_case.case.id == case.id
            apply_as_mask = model == self._state.model and not is_active
            self._executor.submit(
                lambda: save_prediction(study, case, model.card, assessment, apply_as_mask),
                on_saved,
                self._pause_scan,
            )

        def on_saved(updated_case: Case) -> None:
            attempted_ids.discard(case.id)
            self._state.update_case(updated_case)
            self._continue_scan()

        future = self._model_controller.submit_task(
            ASSESS_IMAGE_TASK, model, pixels, (), True, priority=Priority.BACKGROUND
        )
        self._executor.add_gui_callback(future, on_predicted, self._pause_scan)

    def _continue_scan(self) -> None:
        self.is_busy = False
        self._load_next_case()

    def _pause_scan(self, error: BaseException) -> None:
        """Wait for the next active case, whose own prediction reports the same error."""
        self.is_busy = False


def _load_next_image(
    study: Study, model_identity: str, cursor: Case | None, attempted_ids: set[str], view: ImageView
) -> tuple[Case, np.ndarray] | None:
    query = CaseQuery(not_assessed_by=model_identity)
    for previous_case in (cursor, None):
        while cases := list_cases(study, query, _PAGE_SIZE, previous_case):
            for case in cases:
                # A slide's regions are segmented in tiles, with their slide.
                if case.id not in attempted_ids and not case.location.region:
                    attempted_ids.add(case.id)
                    try:
                        case, pixels = load_case_image(study, case)
                        if view.changes_model_input:
                            pixels = view.read_pixels(case.location)
                        return case, pixels
                    except StorageError:
                        raise
                    except FreqsegError:
                        continue  # An unreadable image is reported when it is opened.
            previous_case = cases[-1]
    return None
