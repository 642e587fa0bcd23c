"""The number of cases of each status in the open study."""

from psygnal import Signal

from freqseg.study import Status, count_cases_by_status
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.state.app_state import AppState


class StatusCounter:
    changed = Signal()

    def __init__(self, state: AppState, executors: Executors) -> None:
        self._state = state
        self._executor = executors.study
        self.counts: dict[Status, int] = {}
        """For the current reading. Empty until a study is open."""
        for signal in (state.study_changed, state.query_changed, state.case_updated):
            signal.connect(self._request_counts)

    def _request_counts(self) -> None:
        study, reading = self._state.study, self._state.query.reading
        if study:
            self._executor.submit(
                lambda: count_cases_by_status(study, reading),
                self._set_counts,
                ignore_error,
                supersede_key=self,
            )

    def _set_counts(self, counts: dict[Status, int]) -> None:
        if counts != self.counts:
            self.counts = counts
            self.changed.emit()
