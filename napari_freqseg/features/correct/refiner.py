"""Smart clicks, strokes and boxes: the refiner's worker process and its per-case inputs."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

import numpy as np

from freqseg.correction import (
    Box,
    Click,
    ManualEditTracker,
    Patch,
    Prompt,
    Stroke,
    get_label_at,
    refine_mask,
)
from freqseg.inference import Worker
from freqseg.study import compute_pixel_digest
from freqseg.tasks import PREDICT_REFINER_TASK, PRELOAD_REFINER_TASK, SEGMENT_FROM_SCRIBBLES_TASK
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.edit_queue import EditQueue
from napari_freqseg.features.correct.prompt_labels import PromptLabel
from napari_freqseg.features.correct.revision_history import replay_manual_edits, track_revision
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState

PROMPT_REVISION_NAMES = {Click: "smart click", Stroke: "smart stroke", Box: "smart box"}


class RefinerController:
    """`worker` runs only the refiner, so that a click never waits for a background prediction."""

    def __init__(
        self,
        *,
        state: AppState,
        edit_queue: EditQueue,
        classes: ClassController,
        worker: Worker,
        edit_executor: SerialExecutor,
        study_executor: SerialExecutor,
        manual_revision_names: Collection[str],
    ) -> None:
        self._state = state
        self._edit_queue = edit_queue
        self._classes = classes
        self._worker = worker
        self._edit_executor = edit_executor
        self._study_executor = study_executor
        self._manual_names = manual_revision_names
        self._preload_future: Future[Any] | None = None
        self._tracked_case: tuple[ActiveCase, Future[ManualEditTracker]] | None = None
        self._applied_prompt: tuple[int, Prompt] | None = None
        state.active_case_changed.connect(self._on_active_case_changed)
        state.mask_changed.connect(self._on_mask_changed)

    def preload_network(self) -> None:
        """Start the worker ahead of the first prompt, which reports any failure."""
        if self._preload_future is None:
            self._preload_future = self._worker.submit(PRELOAD_REFINER_TASK)
            self._on_active_case_changed()

    def predict_logits(self, planes: np.ndarray) -> np.ndarray:
        """Run the network in the worker. Blocks, so it is not for the GUI thread."""
        return self._worker.submit(PREDICT_REFINER_TASK, planes).result()

    def segment_from_scribbles(self, pixels: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return uint16 class labels, learned from the pixels of `targets` that are not
        `IGNORE_LABEL`. Blocks for seconds."""
        arguments = (pixels, targets, self._state.settings.device)
        return self._worker.submit(SEGMENT_FROM_SCRIBBLES_TASK, *arguments).result()

    def submit_prompt(self, prompt: Prompt, max_distance: float) -> None:
        """Refine the mask. A prompt within `max_distance` pixels of an instance applies to it."""
        if (active_case := self._state.active_case) is None:
            return
        self.preload_network()
        tracker_future = self.request_tracker(active_case)
        prompt_label = PromptLabel(self._classes, prompt, max_distance)
        is_on_manual_edit = False

        def compute_patch(mask: np.ndarray) -> Patch:
            nonlocal is_on_manual_edit
            label = prompt_label.resolve_label(mask)
            tracker = tracker_future.result()
            manual_pixels = tracker.manual_pixels
            if isinstance(prompt, Click) and manual_pixels is not None:
                is_on_manual_edit = bool(get_label_at(manual_pixels, (prompt.row, prompt.column)))
            prompts = [*tracker.get_prompts(label), prompt]
            return refine_mask(
                active_case.displayed_pixels,
                mask,
                prompts,
                label,
                manual_pixels,
                self.predict_logits,
            )

        def on_applied(changed_count: int) -> None:
            label = prompt_label.label
            self._applied_prompt = (label, prompt) if label and changed_count else None
            prompt_label.on_applied(changed_count)
            if is_on_manual_edit:
                self._state.show_message(
                    "Manually edited pixels are kept. Revert the area to let clicks change it."
                )

        self._edit_queue.submit_edit(PROMPT_REVISION_NAMES[type(prompt)], compute_patch, on_applied)
        if self._preload_future and not self._preload_future.done():
            self._state.show_message("The refiner is starting; clicks are queued.")

    def request_tracker(self, active_case: ActiveCase) -> Future[ManualEditTracker]:
        """Return the manual edits of `active_case`, which are ready for any edit queued later."""
        if self._tracked_case and self._tracked_case[0] is active_case:
            future = self._tracked_case[1]
            if not (future.done() and future.exception()):
                return future
        head_id, mask = active_case.head_id, active_case.saved_labels

        def create_tracker() -> ManualEditTracker:
            if head_id:
                self._study_executor.wait_until_idle()
            return replay_manual_edits(
                active_case,
                head_id,
                mask,
                self._manual_names,
                cancelled=lambda: active_case is not self._state.active_case,
            )

        future = self._edit_executor.submit(create_tracker, on_error=lambda error: None)
        self._tracked_case = (active_case, future)
        return future

    def _on_active_case_changed(self) -> None:
        self._applied_prompt = None
        if self._state.active_case is None:
            self._tracked_case = None
        elif self._preload_future:
            self.request_tracker(self._state.active_case)

    def _on_mask_changed(self) -> None:
        prompt, self._applied_prompt = self._applied_prompt, None
        if not (self._tracked_case and self._tracked_case[0] is self._state.active_case):
            return
        active_case, future = self._tracked_case
        mask, revision_name = active_case.saved_labels, active_case.tool

        def update_tracker() -> None:
            digest = compute_pixel_digest(mask)
            track_revision(future.result(), mask, digest, revision_name, self._manual_names, prompt)

        self._edit_executor.submit(update_tracker, on_error=lambda error: None)
