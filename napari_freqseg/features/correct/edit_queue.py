"""The queue of mask edits, which are computed on a background thread and applied in order."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from freqseg.correction import (
    EMPTY_WINDOW,
    Patch,
    create_empty_patch,
    extend_patch,
    preserve_ignored_pixels,
    union_windows,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState

type PatchFunction = Callable[[np.ndarray], Patch]
"""Receives the saved uint16 (H, W) mask, with ignored pixels as 0. It must not modify it."""


@dataclass(eq=False)
class _EditJob:
    active_case: ActiveCase
    compute_patch: PatchFunction
    revision_name: str = ""
    """Empty for a preview."""
    on_applied: Callable[[int], object] | None = None

    @property
    def is_preview(self) -> bool:
        return not self.revision_name


class EditQueue:
    """Runs one job at a time, on the mask that results from the previous job."""

    def __init__(
        self,
        state: AppState,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        executor: SerialExecutor,
    ) -> None:
        self._state = state
        self._canvas = canvas
        self._autosave = autosave
        self._executor = executor
        self._is_previewing = False
        self._pending_jobs: deque[_EditJob] = deque()
        self._running_job: _EditJob | None = None
        self._idle_callback: Callable[[], object] | None = None
        state.active_case_changed.connect(self._discard_jobs)

    @property
    def is_busy(self) -> bool:
        return self._running_job is not None or bool(self._pending_jobs)

    def submit_edit(
        self,
        revision_name: str,
        compute_patch: PatchFunction,
        on_applied: Callable[[int], object] | None = None,
    ) -> None:
        """Edit the mask as one undo step. `on_applied` receives the changed pixel count."""
        self._is_previewing = False
        self._enqueue_job(compute_patch, revision_name, on_applied)

    def submit_preview(self, compute_patch: PatchFunction) -> None:
        """Display a patch without saving it. `submit_edit` or `end_preview` must follow."""
        self._is_previewing = True
        self._enqueue_job(compute_patch)

    def end_preview(self) -> None:
        if self._is_previewing:
            self._is_previewing = False
            self._canvas.end_preview()

    def call_when_idle(self, callback: Callable[[], object]) -> None:
        self._idle_callback = callback
        self._start_next_job()

    def _enqueue_job(
        self,
        compute_patch: PatchFunction,
        revision_name: str = "",
        on_applied: Callable[[int], object] | None = None,
    ) -> None:
        if (active_case := self._state.active_case) is None:
            self._state.show_error("Open an image first.")
            return
        if self._pending_jobs and self._pending_jobs[-1].is_preview:
            self._pending_jobs.pop()
        self._pending_jobs.append(_EditJob(active_case, compute_patch, revision_name, on_applied))
        self._start_next_job()

    def _start_next_job(self) -> None:
        if active_case := self._state.active_case:
            active_case.set_pending_edit(self.is_busy)
        if self._running_job:
            return
        if not self._pending_jobs:
            callback, self._idle_callback = self._idle_callback, None
            if callback:
                callback()
            return
        job = self._running_job = self._pending_jobs.popleft()
        self._save_previous_edit()
        input_mask = job.active_case.saved_labels

        def on_result(patch: Patch) -> None:
            if job.is_preview:
                self._finish_job(job, input_mask, patch)
            else:
                self._canvas.call_after_stroke(lambda: self._finish_job(job, input_mask, patch))

        self._executor.submit(
            lambda: preserve_ignored_pixels(job.compute_patch, input_mask),
            on_result,
            lambda error: self._on_job_error(job, error),
        )

    def _save_previous_edit(self) -> None:
        """Keep each edit a separate revision with its own name."""
        if self._canvas.is_dirty:
            self._autosave.flush_edits()

    def _finish_job(self, job: _EditJob, input_mask: np.ndarray, patch: Patch) -> None:
        if job is not self._running_job:
            return
        self._running_job = None
        is_input_current = job.active_case.saved_labels is input_mask and not self._canvas.is_dirty
        if not job.is_preview:
            self._apply_patch(job, input_mask, patch)
        elif self._is_previewing and is_input_current:
            self._canvas.show_preview(patch.labels, patch.window)
        self._start_next_job()

    def _apply_patch(self, job: _EditJob, input_mask: np.ndarray, patch: Patch) -> None:
        self._canvas.end_preview()
        self._save_previous_edit()
        if np.array_equal(job.active_case.labels[patch.window], input_mask[patch.window]):
            changed_count = self._canvas.apply_patch(patch, job.revision_name)
            if self._state.message:
                self._state.show_message("")
            if job.on_applied:
                job.on_applied(changed_count)
        elif not job.active_case.is_protected:
            # A prediction replaced the mask while the job ran, so the job runs again on it.
            self._pending_jobs.appendleft(job)
        else:
            self._pending_jobs.clear()
            self._state.show_error(
                f"The mask changed before the {job.revision_name} was computed. Try again."
            )

    def _on_job_error(self, job: _EditJob, error: BaseException) -> None:
        if job is self._running_job:
            self._running_job = None
            if not job.is_preview:
                self._canvas.end_preview()
                self._state.show_error(error)
            self._start_next_job()

    def _discard_jobs(self) -> None:
        self.end_preview()
        self._pending_jobs.clear()
        self._running_job = self._idle_callback = None


class AdjustableEdit:
    """An edit that is recomputed from the same base mask whenever its parameters change."""

    def __init__(self) -> None:
        self.base_mask: np.ndarray | None = None
        self.is_finished = False
        self._modified_window = EMPTY_WINDOW

    def wrap_patch_function(self, compute_patch: PatchFunction) -> PatchFunction:
        """Return a function whose patch also reverts the pixels of previous adjustments."""

        def compute_from_base(mask: np.ndarray) -> Patch:
            if self.is_finished:
                return create_empty_patch(mask)
            if self.base_mask is None:
                self.base_mask = mask
            patch = compute_patch(self.base_mask)
            self._modified_window = union_windows(self._modified_window, patch.window)
            return extend_patch(patch, self.base_mask, self._modified_window)

        return compute_from_base
