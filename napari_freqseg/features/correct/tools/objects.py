"""Tools that select, split, merge, delete or revert whole objects."""

from collections.abc import Callable

import numpy as np

from freqseg.correction import (
    Patch,
    Point,
    Points,
    delete_object,
    get_label_at,
    merge,
    revert,
    split,
)
from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask
from freqseg.study import RevisionOrigin
from napari_freqseg.features.correct.revision_history import read_prediction
from napari_freqseg.features.correct.tools.base import Gesture, Tool


class Select(Tool):
    id = "select"
    key = "/"
    title = "Select"
    tooltip = "Click an object to select it, or its class, for the other tools."
    revision_name = ""

    def on_drag(self, gesture: Gesture) -> None:
        """Draw no path: only the first point is used."""

    def apply_gesture(self, gesture: Gesture) -> None:
        if label := get_label_at(self.active_case.labels, gesture.points[0]):
            self.context.objects.pick_object(label)


class _ObjectTool(Tool):
    def _submit_edit(self, compute_patch: Callable[..., Patch], position: Point | Points) -> None:
        """Submit `compute_patch(mask, position, has_instances)`."""
        has_instances = self.context.classes.has_instances
        self.context.edit_queue.submit_edit(
            self.revision_name, lambda mask: compute_patch(mask, position, has_instances)
        )


class Split(Tool):
    id = "split"
    key = "Shift+X"
    title = "Split"
    tooltip = "Draw a line right across an object to cut it."
    revision_name = RevisionOrigin.SPLIT
    is_manual = True

    def apply_gesture(self, gesture: Gesture) -> None:
        classes = self.context.classes
        new_objects: dict[int, int] = {}

        def compute_patch(mask: np.ndarray) -> Patch:
            next_label = classes.get_next_label(mask)
            window, labels = split.compute_patch(mask, gesture.points, next_label is not None)
            if next_label is not None:
                # A new part gets an id that the case has never used, and its parent's class.
                is_new = labels != mask[window]
                labels[is_new] += next_label - int(mask.max()) - 1
                pairs = np.unique([labels[is_new], mask[window][is_new]], axis=1).T.tolist()
                new_objects.update((label, classes.get_class(parent)) for label, parent in pairs)
            return Patch(window, labels)

        self.context.edit_queue.submit_edit(
            self.revision_name, compute_patch, lambda _: classes.register_objects(new_objects)
        )


class Merge(_ObjectTool):
    id = "merge"
    key = "Shift+M"
    title = "Merge"
    tooltip = "Draw a line from one object to another."
    revision_name = "merge"

    def apply_gesture(self, gesture: Gesture) -> None:
        self._submit_edit(merge.compute_patch, gesture.points)


class Delete(_ObjectTool):
    id = "delete"
    key = "Shift+Z"
    title = "Delete"
    tooltip = "Click an object to delete it."
    revision_name = "deletion"
    is_destructive = True

    def on_drag(self, gesture: Gesture) -> None:
        """Draw no path: only the first point is used."""

    def apply_gesture(self, gesture: Gesture) -> None:
        self._submit_edit(delete_object.compute_patch, gesture.points[0])


class Revert(Tool):
    id = "revert"
    key = "Shift+R"
    title = "Revert"
    tooltip = "Draw around an area, or click a change, to restore the prediction there."
    revision_name = "revert"
    is_destructive = True

    def on_drag(self, gesture: Gesture) -> None:
        self.context.overlay.set_polyline([*gesture.points, gesture.points[0]])

    def apply_gesture(self, gesture: Gesture) -> None:
        active_case = self.active_case
        restored_objects: dict[int, int] = {}
        points = gesture.points[:1] if gesture.is_click else gesture.points

        def compute_patch(mask: np.ndarray) -> Patch:
            self.context.study_executor.wait_until_idle()
            if (prediction := read_prediction(active_case)) is None:
                raise FreqsegError("This case has no prediction to revert to. Press Segment first.")
            if prediction.has_instances:
                restored_objects.update(prediction.list_objects())
                for label in LabelledMask(mask).list_objects():
                    restored_objects.pop(label, None)
            return revert.compute_patch(mask, prediction.labels, points)

        def on_applied(changed_count: int) -> None:
            self.context.classes.register_objects(restored_objects)
            if not changed_count:
                self.context.state.show_message("The mask equals the prediction there.")

        self.context.edit_queue.submit_edit(self.revision_name, compute_patch, on_applied)
