"""The tool that segments the whole image from a few scribbles."""

import numpy as np

from freqseg.correction import Patch, create_empty_patch, draw_line, get_full_window
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, LabelledMask
from napari_freqseg.features.correct.guides import Scribble
from napari_freqseg.features.correct.tools.base import Gesture, Tool, ToolContext

_BACKGROUND_COLOUR = (255, 255, 255)


class ScribbleTool(Tool):
    """Its scribbles last until the case changes, and are displayed while the tool is active."""

    id = "scribble"
    key = "Shift+J"
    title = "Scribble"
    tooltip = (
        "Stroke the class (left) and the background (right); the whole image is segmented "
        "from them. A click drops the last stroke."
    )
    revision_name = "scribbles"

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        self._scribbles: tuple[Scribble, ...] = ()
        context.state.active_case_changed.connect(self._clear_scribbles)

    def on_hover(self, point: object) -> None:
        self.context.overlay.set_scribbles(self._scribbles)

    def apply_gesture(self, gesture: Gesture) -> None:
        if gesture.is_click:
            self._scribbles = self._scribbles[:-1]
        else:
            self._scribbles = (*self._scribbles, self._create_scribble(gesture))
        self.context.overlay.set_scribbles(self._scribbles)
        if {scribble.class_number > 0 for scribble in self._scribbles} == {False, True}:
            self._submit_segmentation(self._scribbles)
        else:
            self.context.state.show_message(
                "Draw at least one stroke with the left button and one with the right."
            )

    def reset_state(self) -> None:
        super().reset_state()
        self.context.overlay.set_scribbles(())

    def _clear_scribbles(self) -> None:
        self._scribbles = ()

    def _create_scribble(self, gesture: Gesture) -> Scribble:
        if not gesture.is_positive:
            return Scribble(gesture.points, 0, _BACKGROUND_COLOUR)
        mask_classes, number = (
            self.context.classes.mask_classes,
            self.context.classes.selected_class,
        )
        if number > len(mask_classes):
            raise FreqsegError("Select a class to scribble with.")
        return Scribble(gesture.points, number, mask_classes[number - 1].colour)

    def _submit_segmentation(self, scribbles: tuple[Scribble, ...]) -> None:
        classes, refiner, active_case = self.context.classes, self.context.refiner, self.active_case
        tracker_future = refiner.request_tracker(active_case)
        class_numbers = sorted({scribble.class_number for scribble in scribbles} - {0})
        new_objects: dict[int, int] = {}

        def compute_patch(mask: np.ndarray) -> Patch:
            # Strokes that were drawn during the previous run are learned from together.
            if scribbles is not self._scribbles:
                return create_empty_patch(mask)
            window = get_full_window(mask.shape)
            targets = np.full(mask.shape, IGNORE_LABEL, np.uint16)
            for points, class_number, _ in scribbles:
                targets[draw_line(np.asarray(points), window)] = class_number
            labels = refiner.segment_from_scribbles(active_case.displayed_pixels, targets)
            # Classes without a scribble, and manual edits, stay as they are.
            old_classes = LabelledMask(mask, active_case.object_classes).class_labels
            is_kept = ~np.isin(old_classes, [0, *class_numbers])
            if (manual_pixels := tracker_future.result().manual_pixels) is not None:
                is_kept |= manual_pixels
            labels = labels * ~is_kept
            if next_label := classes.get_next_label(mask):
                labels = _number_objects(labels, next_label, new_objects)
            return Patch(window, np.where(is_kept, mask, labels))

        self.context.edit_queue.submit_edit(
            self.revision_name, compute_patch, lambda _: classes.register_objects(new_objects)
        )
        self.context.state.show_message("Learning from the scribbles…")


def _number_objects(
    class_labels: np.ndarray, first_label: int, class_by_label: dict[int, int]
) -> np.ndarray:
    """Return the components of `class_labels`, numbered from `first_label`, and add their classes
    to `class_by_label`."""
    objects, offset = LabelledMask(class_labels).to_instances(), first_label - 1
    if objects.max_label + offset >= IGNORE_LABEL:
        raise FreqsegError(f"A mask has at most {IGNORE_LABEL - 1} object ids.")
    class_by_label.update(
        (label + offset, number) for label, number in objects.list_objects().items()
    )
    return np.where(objects.labels > 0, objects.labels + offset, 0).astype(np.uint16)
