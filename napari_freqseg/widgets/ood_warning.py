"""The warning that the active case is outside the model's training distribution."""

from freqseg.inference import MAX_IN_DISTRIBUTION_SCORE
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_label, set_label_text
from napari_freqseg.widgets.panels import Panel


class OutOfDistributionWarning(Panel):
    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self.label = create_label(is_warning=True)
        self.add_widgets(self.label)
        self.connect_signals(
            self._update_label, state.active_case_changed, state.prediction_changed
        )
        self._update_label()

    def _update_label(self) -> None:
        active_case, model = self.state.active_case, self.state.model
        text = ""
        if active_case and model and active_case.prediction:
            # An imported or fully manual mask does not depend on the model.
            is_from_model = active_case.model_identity or active_case.head_id is None
            if is_from_model and active_case.prediction.ood_score > MAX_IN_DISTRIBUTION_SCORE:
                text = (
                    f"Out of distribution: unlike the training images of {model.card.name}. "
                    "Its mask may be wrong."
                )
        set_label_text(self.label, text)
