"""Live measurements of the active case, and the protocol results of its exam or volume."""

from collections.abc import Callable
from pathlib import Path

from psygnal import Signal

from freqseg import reports
from freqseg.evaluation import ProtocolResult, suggest_protocol
from freqseg.reports import CaseMeasurements
from freqseg.study import Case, Study, list_cases_in_file
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


class MeasurementController:
    changed = Signal()

    def __init__(self, state: AppState, executors: Executors) -> None:
        self._state, self._executors = state, executors
        self._results_executor = executors.create_executor("exam")
        self.measurements: CaseMeasurements | None = None
        """Of the active case's saved mask; None until they are computed."""
        self.results: list[ProtocolResult] = []
        """Of the exam or the volume that contains the active case."""
        self.protocol = suggest_protocol(())
        self.is_protocol_chosen = False
        """False while the protocol follows the classes."""
        self._live_results: reports.LiveResults | None = None
        self._related_paths: frozenset[Path] = frozenset()
        self._displayed_case: ActiveCase | None = None

    @property
    def marked_view(self) -> str:
        return self.measurements.echo_marks["view"] if self.measurements else ""

    def on_study_changed(self) -> None:
        self._live_results = None
        self.request_update()

    def on_case_updated(self, case: Case) -> None:
        """A mask, a sign-off or a calibration anywhere in the exam changes its results."""
        if active_case := self._state.active_case:
            if case.location.path == active_case.case.location.path:
                self.request_update()
            elif self.measurements:
                self._request_results(active_case, updated_path=case.location.path)

    def request_update(self) -> None:
        active_case = self._state.active_case
        if active_case is not self._displayed_case:
            self._displayed_case, self.measurements = active_case, None
            if not (active_case and active_case.case.location.path in self._related_paths):
                self.results, self._related_paths = [], frozenset()
            self.changed.emit()
        if active_case is None:
            return
        study, case, mask = active_case.study, active_case.case, active_case.saved_mask
        model, has_mask = self._state.model, active_case.head_id is not None
        # Unrelated layers share one study, whose classes need not be those of this case's model.
        is_model_mask = model and (not has_mask or model.is_source_of(active_case.model_identity))
        model_classes = model.card.classes if model and is_model_mask else ()

        def measure_case() -> tuple[CaseMeasurements, str, bool]:
            settings = study.settings
            protocol = settings.protocol or suggest_protocol(model_classes or settings.classes)
            measurements = reports.create_case_measurements(case, case.name, study.classes)
            file_cases = (
                list_cases_in_file(study, case.location.path) if settings.echo_marks else []
            )
            views = (settings.echo_marks.get(item.id, {}).get("view") for item in file_cases)
            measurements.echo_marks = {"view": next(filter(None, views), "")}
            if has_mask:
                measurements.measure_mask(mask, active_case.pixels, protocol)
            return measurements, protocol, bool(settings.protocol)

        def on_measured(result: tuple[CaseMeasurements, str, bool]) -> None:
            if active_case is self._state.active_case:
                self.measurements, self.protocol, self.is_protocol_chosen = result
                self.changed.emit()
                self._request_results(active_case)

        self._executors.view.submit(measure_case, on_measured, ignore_error, supersede_key=self)

    def select_protocol(self, protocol: str | None) -> None:
        """Store the study's protocol. None makes it follow the classes."""
        self._update_study(lambda study, case: study.save_settings(protocol=protocol))

    def set_echo_mark(self, key: str, value: str) -> None:
        self._update_study(lambda study, case: reports.set_echo_mark(study, case, key, value))

    def _update_study(self, write: Callable[[Study, Case], object]) -> None:
        if active_case := self._state.active_case:
            self._executors.study.submit(
                lambda: write(active_case.study, active_case.case), lambda _: self.request_update()
            )

    def _request_results(self, active_case: ActiveCase, updated_path: Path | None = None) -> None:
        """Compute the results, unless the reason is an `updated_path` outside the exam."""
        # The other frames' masks are the first reader's, which a second reader must not see.
        if active_case.reading != 1:
            return
        study, case, live_results = active_case.study, active_case.case, self._live_results
        if not (live_results and live_results.study is study) or (
            live_results.protocol != self.protocol
        ):
            live_results = self._live_results = reports.LiveResults(study, self.protocol)

        def compute_results() -> tuple[frozenset[Path], list[ProtocolResult]] | None:
            paths = live_results.find_related_paths(case)
            if updated_path and updated_path not in paths:
                return None
            self._executors.study.wait_until_idle()
            return paths, next(live_results.iter_results([case]))

        def on_computed(outcome: tuple[frozenset[Path], list[ProtocolResult]] | None) -> None:
            if outcome and active_case is self._state.active_case:
                self._related_paths, self.results = outcome
                self.changed.emit()

        self._results_executor.submit(
            compute_results, on_computed, ignore_error, supersede_key=(self, updated_path)
        )
