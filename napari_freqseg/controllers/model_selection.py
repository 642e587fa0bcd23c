"""A model selection that is local to one dock."""

from psygnal import Signal

from napari_freqseg.controllers.models import ModelController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel


class ModelSelection:
    """Follows `state.model` until the user selects another. It never changes masks or the study."""

    changed = Signal()

    def __init__(self, state: AppState, model_controller: ModelController) -> None:
        self._state = state
        self._model_controller = model_controller
        self._override: SelectedModel | None = None
        state.model_changed.connect(self._clear_override)

    @property
    def model(self) -> SelectedModel | None:
        return self._override or self._state.model

    def select_model(self, source: str) -> None:
        self._override = self._model_controller.add_model(source)
        self.changed.emit()

    def close(self) -> None:
        self._state.model_changed.disconnect(self._clear_override)

    def _clear_override(self) -> None:
        self._override = None
        self.changed.emit()
