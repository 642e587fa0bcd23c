"""Predictions for the active case, and when they become its mask."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

import numpy as np
from psygnal import Signal

from freqseg.images import LabelledMask
from freqseg.inference import DEFAULT_THRESHOLD, Assessment
from freqseg.study import Prediction, RevisionKind, RevisionOrigin, save_prediction
from freqseg.tasks import ASSESS_IMAGE_TASK
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.executors import Executors
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel


class PredictionController:
    activity_changed = Signal()

    def __init__(
        self,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        model_controller: ModelController,
    ) -> None:
        self._state = state
        self._executor = executors.study
        self._canvas = canvas
        self._autosave = autosave
        self._model_controller = model_controller
        self.needs_replace_confirmation = False
        """Whether a requested prediction is ready for a protected mask."""
        self._active_future: Future[Any] | None = None
        self._is_explicit_request = self._apply_next_result = False
        self._previous_case_id = ""
        state.active_case_changed.connect(self._on_active_case_changed)
        state.model_changed.connect(self._clear_request)
        state.custom_pixels_changed.connect(self._on_custom_pixels_changed)
        model_controller.model_selected.connect(self._request_missing_outputs)
        state.overlays.events.connect(self._request_missing_outputs)
        state.settings.events.predict_ahead.connect(self._request_missing_outputs)

    @property
    def is_running(self) -> bool:
        return self._active_future is not None

    def segment_active_case(self) -> None:
        """Run the model, and apply its mask or ask for confirmation."""
        if self._state.active_case is None:
            self._state.show_error("Open an image first.", self)
        elif self._state.model is None:
            self._state.show_error("Select a model, or New task, first.", self)
        else:
            self._is_explicit_request = True
            self._request_prediction(
                self._state.active_case, self._state.model, self._get_enabled_maps()
            )

    def cancel_prediction(self) -> None:
        if self._active_future:
            self._model_controller.cancel_task(self._active_future)
        self._clear_request()
        self._state.show_message("Stopped.")

    def resolve_replace_confirmation(self, is_confirmed: bool) -> None:
        active_case = self._state.active_case
        if is_confirmed and self.needs_replace_confirmation and active_case:
            self._apply_prediction(active_case, self._state.threshold)
            self._state.show_message("Your mask is in the history, and one undo away.")
        self.needs_replace_confirmation = False
        self.activity_changed.emit()

    def set_threshold(self, threshold: float, is_final: bool = True) -> None:
        """Threshold the prediction again, unless the mask is protected. Preview until final."""
        self._state.threshold = threshold
        self._autosave.flush_edits()
        self._canvas.end_preview()
        active_case = self._state.active_case
        if active_case and active_case.is_protected:
            self._state.show_message(
                "This mask is edited or reviewed. Press Segment to use the new threshold."
            )
        elif active_case and active_case.prediction and active_case.head_id:
            if not is_final:
                mask = LabelledMask(active_case.prediction.result.mask_at(threshold))
                self._canvas.show_preview(active_case.convert_mask(mask).labels)
            elif threshold != active_case.threshold:
                self._apply_prediction(active_case, threshold)

    def is_automatic(self, active_case: ActiveCase) -> bool:
        """User layers, slide regions and second readings are segmented only on request."""
        is_whole_file = active_case.layer is None and not active_case.case.location.region
        return self._state.settings.predict_ahead and is_whole_file and active_case.reading == 1

    def accept_prediction(
        self,
        active_case: ActiveCase,
        model: SelectedModel,
        assessment: Assessment,
        is_from_job: bool = False,
    ) -> None:
        """Store `assessment`. If `is_from_job`, it replaces an unprotected mask."""
        if is_from_job and self._active_future:
            self._apply_next_result = True
            return
        is_explicit, is_requested = (
            self._is_explicit_request,
            is_from_job or self._apply_next_result,
        )
        self._active_future = None
        self._is_explicit_request = self._apply_next_result = False
        study, case, result = active_case.study, active_case.case, assessment.result
        self._autosave.enqueue_write(
            study, lambda: save_prediction(study, case, model.card, assessment)
        )
        active_case.set_prediction(Prediction(model.card.identity, result, assessment.ood_score))
        self._state.prediction_changed.emit()
        self._state.clear_error(self)
        if result.notice:
            self._state.show_error(result.notice)

        def update_mask() -> None:
            if active_case is not self._state.active_case:
                return
            if not is_explicit:
                self._apply_if_allowed(active_case, is_requested)
            elif not active_case.is_protected:
                self._apply_prediction(active_case, self._state.threshold)
            elif _has_labels(active_case, result.mask_at(self._state.threshold)):
                self._state.show_message("The prediction equals the current mask.")
            else:
                self.needs_replace_confirmation = True
            self.activity_changed.emit()

        self._canvas.call_after_stroke(update_mask)
        if is_explicit and not set(self._get_enabled_maps()) <= result.maps.keys():
            self._request_missing_outputs()

    def _on_active_case_changed(self) -> None:
        self._clear_request()
        if active_case := self._state.active_case:
            if active_case.case.id != self._previous_case_id:
                self._previous_case_id = active_case.case.id
                self._state.threshold = active_case.threshold or DEFAULT_THRESHOLD
                self._state.clear_error(self)
            self._request_missing_outputs()

    def _on_custom_pixels_changed(self) -> None:
        if not self._state.view.changes_model_input or self.is_running:
            return
        if self._is_explicit_request:
            self.segment_active_case()
        else:
            self._request_missing_outputs()

    def _request_missing_outputs(self) -> None:
        """Request what the active case lacks: a prediction, or enabled maps."""
        active_case, model = self._state.active_case, self._state.model
        if active_case is None or model is None:
            return
        if self._is_explicit_request or active_case.case.location.region:
            return
        map_names = self._get_enabled_maps()
        if active_case.prediction:
            self._apply_if_allowed(active_case)
            if not set(map_names) <= active_case.prediction.result.maps.keys():
                self._request_prediction(active_case, model, map_names)
        elif map_names or self._state.overlays.probability or self._needs_mask(active_case):
            self._request_prediction(active_case, model, map_names)

    def _needs_mask(self, active_case: ActiveCase) -> bool:
        """Return whether the selected model should provide the mask without a request."""
        model = self._state.model
        # A stack must not mix the frames of two models.
        is_stale_frame = (
            active_case.case.stack_frame is not None
            and active_case.kind == RevisionKind.PREDICTION
            and model is not None
            and not model.is_source_of(active_case.model_identity)
        )
        return is_stale_frame or self.is_automatic(active_case)

    def _get_enabled_maps(self) -> list[str]:
        declared_maps = self._state.model.card.maps if self._state.model else {}
        return [name for name, is_on in self._state.overlays if is_on and name in declared_maps]

    def _clear_request(self) -> None:
        if self._active_future:
            self._active_future.cancel()
        self._active_future = None
        self._is_explicit_request = self._apply_next_result = False
        self.needs_replace_confirmation = False
        self.activity_changed.emit()

    def _request_prediction(
        self, active_case: ActiveCase, model: SelectedModel, map_names: Collection[str]
    ) -> None:
        def on_error(error: BaseException) -> None:
            self._clear_request()
            self._state.show_error(error, self)

        if self._active_future:
            self._active_future.cancel()
        view = self._state.view
        pixels = active_case.custom_pixels if view.changes_model_input else active_case.pixels
        if pixels is None:
            self._active_future = None
            return  # `_on_custom_pixels_changed` repeats the request.
        future = self._active_future = self._model_controller.submit_task(
            ASSESS_IMAGE_TASK, model, pixels, map_names, False
        )
        future.add_done_callback(_precompute_probability)
        self._executor.add_gui_callback(
            future,
            lambda assessment: self.accept_prediction(active_case, model, assessment),
            on_error,
            is_current=lambda: self._active_future is future,
        )
        self.activity_changed.emit()

    def _apply_if_allowed(self, active_case: ActiveCase, is_requested: bool = False) -> None:
        prediction = active_case.prediction
        if prediction is None or prediction.model == active_case.model_identity:
            return
        if active_case.tool == RevisionOrigin.PROPAGATION:
            return  # It derives from the user's keyframes; only the Segment button replaces it.
        if (is_requested or self._needs_mask(active_case)) and not active_case.is_protected:
            self._apply_prediction(active_case, DEFAULT_THRESHOLD)

    def _apply_prediction(self, active_case: ActiveCase, threshold: float) -> None:
        if prediction := active_case.prediction:
            provenance = (RevisionKind.PREDICTION, prediction.model, threshold)
            current_provenance = (
                active_case.kind,
                active_case.model_identity,
                active_case.threshold,
            )
            labels = prediction.result.mask_at(threshold)
            if provenance != current_provenance or not _has_labels(active_case, labels):
                self._state.threshold = threshold
                self._autosave.replace_mask(LabelledMask(labels), "", *provenance)


def _has_labels(active_case: ActiveCase, class_labels: np.ndarray) -> bool:
    mask = LabelledMask(active_case.labels, active_case.object_classes)
    return np.array_equal(mask.class_labels, class_labels)


def _precompute_probability(future: Future[Assessment]) -> None:
    """Fill the result's cache of the full-size probability outside the GUI thread."""
    if not future.cancelled() and not future.exception():
        _ = future.result().result.probability
