"""The choice of the label that a click, a stroke or a box applies to."""

import numpy as np

from freqseg.correction import Box, Click, Prompt, find_nearest_label, get_label_at
from freqseg.images import IGNORE_LABEL
from napari_freqseg.features.correct.classes import ClassController


class PromptLabel:
    """Created on the GUI thread with the prompt, and resolved once the input mask is known."""

    def __init__(self, classes: ClassController, prompt: Prompt, max_distance: float) -> None:
        self._classes = classes
        self._prompt = prompt
        self._max_distance = max_distance
        self._selected_label = classes.selected_label
        self._selected_class = classes.selected_class
        self._is_requested = classes.requested_label == classes.selected_label
        self._is_new_object = False
        self.label: int | None = None

    def resolve_label(self, mask: np.ndarray) -> int:
        """Return the label for `mask`. Later calls, which adjust the same edit, return it too.

        A negative prompt applies to the label under it. A positive prompt applies to the selected
        class: in an instance mask to its object within `max_distance` pixels, else to a new one.
        """
        if self.label is None:
            self.label = self._select_label(mask)
        return self.label

    def on_applied(self, changed_count: int) -> None:
        """Select the edited object, so that the brush continues it."""
        if self.label and changed_count and self._classes.has_instances:
            if self._is_new_object:
                self._classes.register_objects({self.label: self._selected_class})
            self._classes.select_label(self.label)

    def _select_label(self, mask: np.ndarray) -> int:
        prompt, max_distance, selected_label = (
            self._prompt,
            self._max_distance,
            self._selected_label,
        )
        if isinstance(prompt, Box):
            points, max_distance = np.mean([prompt[:2]], axis=1), 0
        else:
            points = np.array([prompt[:2]] if isinstance(prompt, Click) else prompt.points)
        next_label = self._classes.get_next_label(mask)
        if next_label is None and (prompt.adds or isinstance(prompt, Box)):
            return selected_label
        if next_label is None or not prompt.adds:
            if any(get_label_at(mask, point) == selected_label for point in points):
                return selected_label
            return find_nearest_label(mask, points, 0) or selected_label
        if self._selected_class == IGNORE_LABEL or (
            self._is_requested and selected_label > mask.max()
        ):
            return selected_label
        nearest_label = find_nearest_label(mask, points, max_distance)
        if nearest_label and self._classes.get_class(nearest_label) == self._selected_class:
            return nearest_label
        self._is_new_object = True
        return next_label
