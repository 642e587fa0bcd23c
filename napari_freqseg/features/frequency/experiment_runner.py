"""An experiment on one image or a study, run one case at a time at background priority."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from psygnal import Signal

from freqseg.errors import FreqsegError, format_error
from freqseg.evaluation import (
    CaseSensitivity,
    SensitivityPoint,
    compute_sensitivity_curves,
    deduplicate_model_names,
    describe_excluded_cases,
    score_sweep,
)
from freqseg.inference import Priority
from freqseg.inspection import Experiment, ExperimentOutput, InspectionImage
from freqseg.study import Case, list_all_cases
from freqseg.tasks import EXPERIMENT_TASK
from napari_freqseg.features.frequency.context import FrequencyContext, load_inspection_image
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel

_CURVE_UPDATE_GROWTH = 1.5
"""Curves are recomputed when the result count has grown by this factor, as their cost grows too."""


class _Job(NamedTuple):
    model_name: str
    model: SelectedModel
    case: Case


@dataclass(eq=False)
class ExperimentRun[ExperimentType: Experiment]:
    experiment: ExperimentType
    initial_case: ActiveCase
    """The active case at the start of the run."""
    covers_study: bool
    jobs: list[_Job] = field(default_factory=list)
    finished_count: int = 0
    results: list[CaseSensitivity] = field(default_factory=list)
    skip_reason_by_case_id: dict[str, str] = field(default_factory=dict)
    curves: dict[str, list[SensitivityPoint]] = field(default_factory=dict)
    curve_result_count: int = 0
    """The number of `results` that `curves` were computed from."""

    @property
    def subject(self) -> str:
        return "The study" if self.covers_study else self.initial_case.case.name

    def format_omissions(self) -> list[str]:
        """Return one sentence for each reason why `curves` lack some cases."""
        sentences = []
        if self.finished_count < len(self.jobs) or not self.jobs:
            sentences.append(f"Stopped after {self.finished_count} of {len(self.jobs)}.")
        if reasons := self.skip_reason_by_case_id.values():
            sentences.append(f"{len(reasons)} skipped, such as {min(reasons)}.")
        return [*sentences, *describe_excluded_cases(self.results)]


class ExperimentController[ExperimentType: Experiment]:
    changed = Signal()

    def __init__(self, context: FrequencyContext) -> None:
        self._context = context
        self.run: ExperimentRun[ExperimentType] | None = None
        self._step_future: Future[Any] | None = None

    @property
    def is_running(self) -> bool:
        return self._step_future is not None

    def get_exportable_run(self) -> ExperimentRun[ExperimentType] | None:
        """Return the latest run if it has ended with results and covers the active case."""
        run, active_case = self.run, self._context.state.active_case
        if run is None or active_case is None or self.is_running or not run.results:
            return None
        is_same_study = run.covers_study and run.initial_case.study is active_case.study
        return run if is_same_study or run.initial_case.case.id == active_case.case.id else None

    def start_run(
        self, run: ExperimentRun[ExperimentType], models: Sequence[SelectedModel]
    ) -> None:
        def list_cases() -> list[Case]:
            initial_case = run.initial_case
            return list_all_cases(initial_case.study) if run.covers_study else [initial_case.case]

        def on_cases(cases: list[Case]) -> None:
            names = deduplicate_model_names(model.card.name for model in models)
            # Ordered by model, because the worker caches only two.
            run.jobs = [
                _Job(name, model, case)
                for name, model in zip(names, models, strict=True)
                for case in cases
            ]
            self._run_next_step(run)

        self.run = run
        self._submit_step(list_cases, on_cases)
        self.changed.emit()

    def stop_run(self) -> None:
        """Cancel the remaining jobs, and keep the finished results."""
        if self._step_future and self.run:
            self._step_future.cancel()
            self._update_curves(self.run, self._finish_run)

    def _run_next_step(self, run: ExperimentRun) -> None:
        self.changed.emit()
        if run.finished_count == len(run.jobs):
            self._update_curves(run, self._finish_run)
        elif len(run.results) > _CURVE_UPDATE_GROWTH * run.curve_result_count:
            self._update_curves(run, lambda: self._run_next_step(run))
        else:
            self._run_job(run, run.jobs[run.finished_count])

    def _run_job(self, run: ExperimentRun, job: _Job) -> None:
        def load_image() -> InspectionImage | str:
            try:
                return load_inspection_image(job.case, run.initial_case)
            except (FreqsegError, OSError) as error:
                return format_error(error)

        def on_loaded(image: InspectionImage | str) -> None:
            if isinstance(image, str):
                run.skip_reason_by_case_id[job.case.id] = image
                on_finished(None)
                return
            future = self._context.model_controller.submit_task(
                EXPERIMENT_TASK,
                job.model,
                image.pixels,
                run.experiment,
                priority=Priority.BACKGROUND,
            )
            self._await_step(
                future,
                lambda output: self._submit_step(lambda: score_output(image, output), on_finished),
            )

        def score_output(image: InspectionImage, output: ExperimentOutput) -> CaseSensitivity:
            classes = job.model.card.classes
            return score_sweep(
                job.model_name, job.case.name, image.group, output, image.ground_truth, classes
            )

        def on_finished(result: CaseSensitivity | None) -> None:
            if result:
                run.results.append(result)
            run.finished_count += 1
            self._run_next_step(run)

        self._submit_step(load_image, on_loaded)

    def _update_curves(self, run: ExperimentRun, on_finished: Callable[[], object]) -> None:
        results = list(run.results)

        def on_curves(curves: dict[str, list[SensitivityPoint]]) -> None:
            run.curves, run.curve_result_count = curves, len(results)
            on_finished()

        self._submit_step(lambda: compute_sensitivity_curves(results), on_curves)

    def _finish_run(self) -> None:
        self._step_future = None
        self.changed.emit()

    def _submit_step(self, function: Callable[[], Any], on_result: Callable[[Any], object]) -> None:
        future = self._context.slow_executor.submit(function, on_error=lambda error: None)
        self._await_step(future, on_result)

    def _await_step(self, future: Future[Any], on_result: Callable[[Any], object]) -> None:
        def on_error(error: BaseException) -> None:
            self._context.state.show_error(error)
            self._finish_run()

        self._step_future = future
        self._context.slow_executor.add_gui_callback(
            future, on_result, on_error, is_current=lambda: self._step_future is future
        )
