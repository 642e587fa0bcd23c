"""The revisions and decisions of the active case, to compare with the mask or to restore."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QListWidget

from freqseg.study import (
    Case,
    HistoryEvent,
    Revision,
    format_local_time,
    list_case_history,
    load_labelled_mask,
)
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.executors import Executors
from napari_freqseg.layers.maps import DIFFERENCE_LEGEND, MapOverlays
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_label, create_row, set_label_text
from napari_freqseg.widgets.panels import Panel


class HistoryPanel(Panel):
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        maps: MapOverlays,
        review_controller: ReviewController,
    ) -> None:
        super().__init__(state)
        self._executors = executors
        self._maps = maps
        self._review_controller = review_controller
        self._events: list[HistoryEvent] = []
        self.event_list = QListWidget(focusPolicy=Qt.FocusPolicy.NoFocus, wordWrap=True)
        self.event_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.event_list.setFixedHeight(130)
        self.event_list.currentRowChanged.connect(self._compare_with_selection)
        self._legend_label = create_label()
        self.restore_button = create_button(
            "Restore", "Make the selected mask the current one.", self._restore_selection
        )
        self.hide_button = create_button(
            "Hide difference", "Show only the current mask.", self._clear_selection
        )
        self.add_widgets(
            self.event_list, self._legend_label, create_row(self.restore_button, self.hide_button)
        )
        self.connect_signals(self._on_active_case_changed, state.active_case_changed)
        self.connect_signals(self._on_case_updated, state.case_updated)
        self._compare_with_selection()

    def showEvent(self, event: QShowEvent) -> None:
        self._request_events()

    def _on_active_case_changed(self) -> None:
        self._set_events([])
        self._request_events()

    def _on_case_updated(self, case: Case) -> None:
        if self.state.active_case and self.state.active_case.case.id == case.id:
            self._request_events()

    def _request_events(self) -> None:
        if (active_case := self.state.active_case) and self.isVisible():
            study, case_id, reading = active_case.study, active_case.case.id, active_case.reading
            self._executors.study.submit(
                lambda: list_case_history(study, case_id, reading)[::-1],
                self._set_events,
                is_current=lambda: active_case is self.state.active_case,
                supersede_key=self,
            )

    def _set_events(self, events: list[HistoryEvent]) -> None:
        if events != self._events:
            self.event_list.clear()
            self._events = events
            self.event_list.addItems(
                [f"{format_local_time(event.created)}  {event.description}" for event in events]
            )

    def _get_selected_revision(self) -> Revision | None:
        row = self.event_list.currentRow()
        return self._events[row].revision if 0 <= row < len(self._events) else None

    def _clear_selection(self) -> None:
        self.event_list.setCurrentRow(-1)

    def _compare_with_selection(self) -> None:
        revision, active_case = self._get_selected_revision(), self.state.active_case
        self.restore_button.setEnabled(revision is not None)
        self.hide_button.setEnabled(revision is not None)
        legend = DIFFERENCE_LEGEND.format(other="the selected mask")
        set_label_text(self._legend_label, legend if revision else "")
        if active_case and revision:
            self.run_with_error_handling(
                lambda: self._maps.compare_with(load_labelled_mask(active_case.study, revision.id))
            )
        else:
            self._maps.compare_with(None)

    def _restore_selection(self) -> None:
        if revision := self._get_selected_revision():
            self._clear_selection()
            self.run_with_error_handling(lambda: self._review_controller.restore_revision(revision))
