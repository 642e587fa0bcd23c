"""Automatic saving of the active case's mask."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from psygnal import Signal

from freqseg.correction import Window, find_bounding_window
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.study import Case, Edit, RevisionKind, Study, WriteQueue
from napari_freqseg.executors import Executors
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


class AutosaveController:
    """napari's paint event misses undo, redo and direct writes to the array. The mask is
    therefore compared with the saved labels: periodically, after each observed edit, and before
    any other operation on it."""

    before_flush = Signal()
    """Other unsaved input, such as a partly typed comment, must be queued now."""

    def __init__(self, state: AppState, executors: Executors, canvas: MaskCanvas) -> None:
        self._state = state
        self._executors = executors
        self._canvas = canvas
        self.write_queue = WriteQueue()
        canvas.layer_removing.connect(self.flush_edits)
        canvas.edit_finished.connect(self._save_if_dirty)

    def poll_changes(self) -> None:
        """Save changes that emitted no event, and retry failed writes."""
        if not self._canvas.is_stroking:
            self._save_mask()
        if self._state.save_error:
            self._submit_flush(supersede_key="retry")

    def flush_edits(self) -> None:
        """Queue all unsaved input."""
        self.before_flush.emit()
        self._save_mask()

    def replace_mask(
        self,
        mask: LabelledMask,
        tool: str,
        kind: str = RevisionKind.EDIT,
        model: str = "",
        threshold: float | None = None,
    ) -> None:
        """Replace the mask with `mask` as one undo step and one revision."""
        self.flush_edits()
        if active_case := self._state.active_case:
            # Undoing the first prediction of a case would only leave an empty mask.
            is_first_prediction = active_case.head_id is None and kind == RevisionKind.PREDICTION
            mask = active_case.convert_mask(mask)
            if mask.has_instances:
                mask = _avoid_class_conflicts(mask, active_case)
                active_case.update_object_classes(mask.list_objects())
            self._canvas.replace_labels(mask.labels, undoable=not is_first_prediction)
            self._record_revision(active_case, kind, tool, model, threshold)

    def set_object_classes(self, class_by_label: Mapping[int, int], tool: str = "") -> None:
        """Set the classes of objects. With a `tool`, save that as a revision of its own."""
        if active_case := self._state.active_case:
            if tool:
                self._canvas.end_preview()
                self.flush_edits()
            active_case.update_object_classes(class_by_label)
            if tool:
                self._record_revision(active_case, RevisionKind.EDIT, tool)

    def enqueue_write(
        self,
        study: Study,
        write: Callable[[], Case],
        on_finished: Callable[[Case], object] | None = None,
    ) -> None:
        """Queue `write`, which returns the case that it changed, after all earlier edits."""
        self.write_queue.enqueue_write(study, write, partial(self._post_result, on_finished))
        self._submit_flush()

    def _save_if_dirty(self) -> None:
        if self._canvas.is_dirty and not self._canvas.is_stroking:
            self._save_mask()

    def _save_mask(self) -> None:
        active_case = self._state.active_case
        if active_case is None or self._canvas.is_previewing:
            return
        tool = self._canvas.pop_last_tool()
        if window := find_bounding_window(active_case.labels != active_case.saved_labels):
            self._record_revision(active_case, RevisionKind.EDIT, tool)
            # Deferred: napari may be in the middle of removing layers.
            self._executors.post_to_gui(lambda: self._update_overlays(active_case.labels, window))

    def _update_overlays(self, labels: np.ndarray, window: Window) -> None:
        if self._state.active_case and self._state.active_case.labels is labels:
            self._canvas.update_overlays(window)

    def _record_revision(
        self,
        active_case: ActiveCase,
        kind: str,
        tool: str,
        model: str = "",
        threshold: float | None = None,
    ) -> None:
        edit = Edit(
            active_case.case.id,
            active_case.labels.copy(),
            active_case.head_id,
            author=self._state.reviewer,
            tool=tool,
            kind=kind,
            model=model,
            threshold=threshold,
            reading=active_case.reading,
            object_classes=active_case.object_classes,
        )
        active_case.set_head(edit)
        self.write_queue.enqueue_edit(active_case.study, edit, partial(self._post_result, None))
        self._submit_flush()
        self._state.mask_changed.emit()

    def _submit_flush(self, supersede_key: object = None) -> None:
        self._executors.study.submit(
            self.write_queue.flush_writes, self._on_queue_flushed, supersede_key=supersede_key
        )

    def _post_result(
        self, on_finished: Callable[[Case], object] | None, result: Case | Exception
    ) -> None:
        def deliver_result() -> None:
            if isinstance(result, Exception):
                self._state.show_error(result)
                return
            self._state.update_case(result)
            if on_finished:
                on_finished(result)

        self._executors.post_to_gui(deliver_result)

    def _on_queue_flushed(self, error: Exception | None) -> None:
        message = f"Not saved: {error}. Your edits are kept, and saved as soon as possible."
        save_error = message if error else ""
        if save_error != self._state.save_error:
            self._state.save_error = save_error
            self._state.show_message("" if error else "Saving works again; everything is saved.")


def _avoid_class_conflicts(mask: LabelledMask, active_case: ActiveCase) -> LabelledMask:
    """Renumber the objects of `mask` whose ids have another class in `active_case`.

    An undo restores labels but not classes, so an id must keep its class.
    """
    objects = mask.list_objects()
    used_ids = {**(active_case.object_classes or {}), **active_case.saved_mask.list_objects()}
    conflicts = [
        label for label in objects if used_ids.get(label, objects[label]) != objects[label]
    ]
    first_free_id = max((0, *objects, *used_ids)) + 1
    if not conflicts or first_free_id + len(conflicts) > IGNORE_LABEL:
        return mask
    lookup = np.arange(IGNORE_LABEL + 1, dtype=np.uint16)
    lookup[conflicts] = np.arange(len(conflicts)) + first_free_id
    object_classes = {int(lookup[label]): number for label, number in objects.items()}
    return LabelledMask(lookup[mask.labels], object_classes)
