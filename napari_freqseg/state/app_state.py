"""The state that all docks of one viewer share."""

from collections.abc import Callable

from psygnal import Signal

from freqseg.errors import FreqsegError, format_error
from freqseg.inference import DEFAULT_THRESHOLD
from freqseg.preferences import Preferences
from freqseg.study import Case, CaseQuery, Study
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.image_view import ImageView
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.state.settings import InferenceSettings, OverlaySettings


class AppState:
    study_changed = Signal()
    """Another study is open, or many cases of the open study changed at once."""
    query_changed = Signal()
    active_case_changed = Signal()
    case_updated = Signal(Case)
    """The study has stored a change to one case, active or not."""
    mask_changed = Signal()
    custom_pixels_changed = Signal()
    """The active case has been read in a `view` that is not the default."""
    model_changed = Signal()
    prediction_changed = Signal()
    message_changed = Signal()

    def __init__(self) -> None:
        self.study: Study | None = None
        self.active_case: ActiveCase | None = None
        self.query = CaseQuery()
        self.model: SelectedModel | None = None
        self.threshold = DEFAULT_THRESHOLD
        self.reviewer = Preferences.load_settings().reviewer
        self.view = ImageView()
        self.overlays = OverlaySettings()
        self.settings = InferenceSettings()
        self.message = ""
        self.is_error = False
        self.save_error = ""
        """Why writes are queued. Displayed instead of `message` until they succeed."""
        self._error_source: object = None

    def get_model_key(self, model: SelectedModel) -> tuple[str, str, str]:
        """Return the directory, identity and device by which the worker loads `model`."""
        return str(model.directory), model.card.identity, self.settings.device

    def set_query(self, query: CaseQuery) -> None:
        self.query = query
        self.query_changed.emit()

    def show_message(self, message: str, is_error: bool = False) -> None:
        self.message, self.is_error, self._error_source = message, is_error, None
        self.message_changed.emit()

    def show_error(self, error: BaseException | str, source: object = None) -> None:
        """Display `error` until the next message, or until `clear_error(source)`."""
        self.show_message(error if isinstance(error, str) else format_error(error), is_error=True)
        self._error_source = source

    def clear_error(self, source: object) -> None:
        """Remove the displayed error if it came from `source`, which has now succeeded."""
        if source is not None and source == self._error_source:
            self.show_message("")

    def run_with_error_handling(self, action: Callable[[], object], source: object = None) -> None:
        """Run `action` and display its expected errors. It replaces any error from `source`."""
        self.clear_error(source)
        try:
            action()
        except (FreqsegError, OSError) as error:
            self.show_error(error, source)

    def update_case(self, case: Case) -> None:
        """Publish `case` as the study now stores it."""
        if self.active_case and self.active_case.case.id == case.id:
            if case.has_conflict and not self.active_case.case.has_conflict:
                self.show_error(
                    f"{case.name} was also edited in another window. Both masks are in its history."
                )
            self.active_case.set_case(case)
        self.case_updated.emit(case)
