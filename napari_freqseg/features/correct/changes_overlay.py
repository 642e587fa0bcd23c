"""The overlay of the pixels in which the mask differs from the prediction."""

import numpy as np

from freqseg.study import RevisionKind
from napari_freqseg.executors import Executors
from napari_freqseg.features.correct.revision_history import read_prediction
from napari_freqseg.features.correct.settings import CorrectionSettings
from napari_freqseg.layers.maps import DifferenceOverlay
from napari_freqseg.state.app_state import AppState


class ChangesOverlay:
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        difference: DifferenceOverlay,
        settings: CorrectionSettings,
    ) -> None:
        self._state = state
        self._executors = executors
        self._difference = difference
        self._settings = settings
        difference.overlay.deleted.connect(self._on_layer_deleted)
        state.active_case_changed.connect(difference.suspend_comparison)
        for signal in (
            settings.events.show_changes,
            state.active_case_changed,
            state.prediction_changed,
        ):
            signal.connect(self._reload_prediction)
        state.mask_changed.connect(self._on_mask_changed)

    def toggle_visibility(self) -> None:
        self._settings.show_changes = not self._settings.show_changes

    def _on_layer_deleted(self) -> None:
        self._settings.show_changes = False

    def _on_mask_changed(self) -> None:
        active_case = self._state.active_case
        if active_case and active_case.kind == RevisionKind.PREDICTION:
            self._reload_prediction()

    def _reload_prediction(self) -> None:
        active_case = self._state.active_case
        if active_case is None or not self._settings.show_changes:
            self._difference.compare_with(None)
            return

        def load_prediction() -> np.ndarray:
            self._executors.study.wait_until_idle()
            prediction = read_prediction(active_case)
            return (
                np.zeros_like(active_case.saved_labels)
                if prediction is None
                else prediction.class_labels
            )

        def on_result(prediction: np.ndarray) -> None:
            if active_case is self._state.active_case and self._settings.show_changes:
                self._difference.compare_with(prediction)

        self._executors.view.submit(load_prediction, on_result, supersede_key=self)
