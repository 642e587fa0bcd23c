"""Propagation through a stack in a worker process, and its update after a correction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.inference import STOP_FILE, MonitoredWorker, write_worker_progress
from freqseg.progress import Progress
from freqseg.study import (
    Case,
    RevisionKind,
    Study,
    StudyPropagationResult,
    find_frames_to_update,
    get_case,
    load_proposals,
)
from freqseg.tasks import PROPAGATION_TASK
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.executors import Executors
from napari_freqseg.state.app_state import AppState


@dataclass(eq=False)
class _Job:
    study: Study
    path: Path
    is_cancelled: bool = False
    published_revisions: set[str] = field(default_factory=set)
    """Used on the study executor only."""


class PropagationController:
    changed = Signal()

    def __init__(
        self,
        state: AppState,
        executors: Executors,
        autosave: AutosaveController,
        navigator: NavigationController,
    ) -> None:
        self._state = state
        self._executor = executors.study
        self._autosave = autosave
        self._navigator = navigator
        self.progress = Progress(0)
        self._job: _Job | None = None
        self._worker: MonitoredWorker | None = None
        """Kept between jobs, since starting it takes longer than updating a few frames."""
        self._requested_frames: dict[tuple[Study, Path], range] = {}
        self._corrected_frames: dict[tuple[Study, Path, int], str] = {}
        """The case ids of corrected frames whose neighbours have not been updated yet."""
        state.mask_changed.connect(self._record_correction)
        state.active_case_changed.connect(self._on_active_case_changed)

    @property
    def is_running(self) -> bool:
        return self._job is not None

    def propagate_frames(self, frames: range) -> None:
        """Propagate the keyframes among `frames` of the active stack."""
        active_case = self._state.active_case
        if active_case is None or active_case.case.stack_frame is None:
            raise FreqsegError("Propagation requires a video or a stack.")
        if active_case.reading != 1:
            raise FreqsegError("Propagation is not available in a blind second reading.")
        if self.is_running:
            raise FreqsegError("A propagation is still running. Wait for it, or press Cancel.")
        self._autosave.flush_edits()
        self._corrected_frames.clear()
        job = _Job(active_case.study, active_case.case.stack_path)
        self._requested_frames[job.study, job.path] = frames
        self._start_job(job, lambda: frames)

    def cancel_job(self) -> None:
        self._corrected_frames.clear()
        if self._job:
            self._job.is_cancelled = True
            if self._worker:
                self._worker.request_cancellation()

    def poll_progress(self) -> None:
        progress = self._worker.read_progress() if self._job and self._worker else None
        if self._job and progress and progress != self.progress:
            self.progress = progress
            self._publish_proposals(self._job, self.changed.emit)

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _start_job(self, job: _Job, find_frames: Callable[[], range]) -> None:
        self._job, self.progress = job, Progress(0)
        if self._worker:
            (self._worker.ipc_directory / STOP_FILE).unlink(missing_ok=True)
            write_worker_progress(self._worker.ipc_directory, self.progress)

        def prepare_job() -> range:
            # The worker reads the keyframes from the study, so queued edits must be written first.
            self._autosave.write_queue.flush_writes()
            job.published_revisions.update(load_proposals(job.study, job.path))
            return find_frames()

        def on_result(result: StudyPropagationResult) -> None:
            self._state.show_message(_format_result(result), is_error=bool(result.stopped_frames))
            self._publish_proposals(job, self._finish_job)

        def on_error(error: BaseException) -> None:
            self._state.show_error(error)
            self._publish_proposals(job, self._finish_job)

        def submit_task(frames: range) -> None:
            if job.is_cancelled or not frames:
                self._finish_job()
                return
            model, worker = self._state.model, self._worker or MonitoredWorker()
            self._worker = worker
            model_key = model and self._state.get_model_key(model)
            arguments = (model_key, job.study.directory, job.path, frames, worker.ipc_directory)
            future = worker.submit(PROPAGATION_TASK, *arguments)
            self._executor.add_gui_callback(future, on_result, on_error)
            self._state.show_message(f"Propagating in frames {frames.start} to {frames.stop - 1}…")
            self.changed.emit()

        self._executor.submit(prepare_job, submit_task, on_error)

    def _finish_job(self) -> None:
        self._job = None
        self.changed.emit()
        self._on_active_case_changed()

    def _publish_proposals(self, job: _Job, on_finished: Callable[[], object]) -> None:
        """Announce the cases that the worker has changed since the last call."""

        def load_changed_cases() -> list[Case]:
            proposals = load_proposals(job.study, job.path)
            revision_ids = proposals.keys() - job.published_revisions
            job.published_revisions |= revision_ids
            return [get_case(job.study, proposals[key].case_id) for key in revision_ids]

        def on_result(cases: list[Case]) -> None:
            for case in cases if job.study is self._state.study else ():
                self._state.update_case(case)
                active_case = self._state.active_case
                if active_case and active_case.case.id == case.id:
                    is_edited = active_case.is_protected or active_case.has_pending_edit
                    if not (is_edited or self._navigator.is_loading):
                        self._navigator.reload_case()
            on_finished()

        self._executor.submit(load_changed_cases, on_result, lambda _: on_finished())

    def _record_correction(self) -> None:
        active_case = self._state.active_case
        if active_case and active_case.reading == 1 and active_case.kind == RevisionKind.EDIT:
            location = active_case.case.stack_location
            if location and location.frame is not None:
                key = (active_case.study, location.path, location.frame)
                self._corrected_frames[key] = active_case.case.id

    def _on_active_case_changed(self) -> None:
        if self.is_running:
            return
        active_case = self._state.active_case
        for (study, path, frame), case_id in list(self._corrected_frames.items()):
            if active_case is None or active_case.case.id != case_id:
                del self._corrected_frames[study, path, frame]
                if study is self._state.study:
                    self._update_neighbours(study, path, frame)
                    return
        if active_case and active_case.case.stack_frame is None:
            self.close()

    def _update_neighbours(self, study: Study, path: Path, frame: int) -> None:
        """Propagate again around the corrected `frame`, which the user has left."""
        requested_frames = self._requested_frames.get((study, path), range(0))
        self._start_job(
            _Job(study, path), lambda: find_frames_to_update(study, path, frame, requested_frames)
        )


def _format_result(result: StudyPropagationResult) -> str:
    count = f"{result.frame_count} {'frame' if result.frame_count == 1 else 'frames'}"
    if result.is_cancelled:
        return f"Cancelled after propagating to {count}."
    if not result.frame_count:
        return "Nothing was propagated: no pending frame is next to a keyframe with an object."
    if not result.stopped_frames:
        return f"Propagated to {count}."
    indices = " and ".join(f"frame {frame}" for frame in result.stopped_frames[:2])
    omitted_count = len(result.stopped_frames) - 2
    return (
        f"Propagated to {count}, and stopped at {indices}"
        f"{f' and {omitted_count} more' if omitted_count > 0 else ''}: the object is lost or gone. "
        "To continue, correct a frame that shows it."
    )
