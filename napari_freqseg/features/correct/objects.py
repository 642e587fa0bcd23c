"""The objects of an instance mask: their list, their colours, and changing their class."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from freqseg.correction import EMPTY_WINDOW, find_bounding_window
from freqseg.images import IGNORE_LABEL, LABEL_COLOURS
from freqseg.study import RevisionOrigin
from napari_freqseg.compat import push_undo_step
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.executors import Executors
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.guides import GuideOverlay
from napari_freqseg.features.correct.settings import CorrectionSettings
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.app_state import AppState

_CLASS_CHANGE_NAME = "class change"


class ObjectRow(NamedTuple):
    label: int
    class_number: int
    area: int
    """In pixels."""


class _UndoCallback:
    """Empty pixel values that run `callback` when napari's undo or redo writes them.

    napari's history holds only pixels, and a class change has none.
    """

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        self._callback()
        return np.empty((0, 0), dtype)


class ObjectController:
    changed = Signal()

    def __init__(
        self,
        *,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        navigator: NavigationController,
        classes: ClassController,
        overlay: GuideOverlay,
        settings: CorrectionSettings,
    ) -> None:
        self._state = state
        self._executors = executors
        self._canvas = canvas
        self._autosave = autosave
        self._navigator = navigator
        self._classes = classes
        self._overlay = overlay
        self._settings = settings
        self._colours: Sequence[tuple[int, int, int]] = LABEL_COLOURS
        self.rows: list[ObjectRow] = []
        """The objects of the saved mask, by label; empty for a semantic mask."""
        for signal in (state.active_case_changed, state.mask_changed):
            signal.connect(self._reload_rows)
        for signal in (classes.changed, state.mask_changed, settings.events.colour_by_class):
            signal.connect(self._update_colours)

    def get_colour(self, label: int) -> tuple[int, int, int]:
        return self._colours[(label - 1) % len(self._colours)]

    def pick_object(self, label: int) -> None:
        """Select the object `label` for all tools, and frame it on the canvas."""
        if active_case := self._state.active_case:
            self._classes.select_label(label)
            self._overlay.set_highlight(find_bounding_window(active_case.labels == label))

    def change_class(self, labels: Collection[int], class_number: int) -> None:
        """Give the objects `labels` another class, as one undo step. Their ids do not change."""
        old_classes = {label: self._classes.get_class(label) for label in labels}
        new_classes = dict.fromkeys(labels, class_number)
        if new_classes == old_classes:
            return
        self._autosave.flush_edits()
        if (layer := self._canvas.mask.layer) is not None:
            on_undo, on_redo = (
                partial(self._post_class_change, classes) for classes in (old_classes, new_classes)
            )
            push_undo_step(layer, EMPTY_WINDOW, _UndoCallback(on_undo), _UndoCallback(on_redo))
        self._set_classes(new_classes, _CLASS_CHANGE_NAME)

    def set_instance_mode(self, has_instances: bool) -> None:
        """Store whether the study's labels are objects, and reload the case accordingly."""
        if study := self._state.study:
            self._autosave.flush_edits()
            self._executors.study.submit(
                lambda: study.save_settings(has_instances=has_instances),
                lambda _: self._navigator.reload_case(),
            )

    def _post_class_change(self, class_by_label: dict[int, int]) -> None:
        active_case = self._state.active_case

        def restore_classes() -> None:
            if active_case is self._state.active_case:
                self._set_classes(class_by_label, RevisionOrigin.UNDO_REDO)

        self._executors.post_to_gui(restore_classes)

    def _set_classes(self, class_by_label: dict[int, int], revision_name: str) -> None:
        self._autosave.set_object_classes(class_by_label, revision_name)
        self._classes.refresh_selection()

    def _reload_rows(self) -> None:
        self._overlay.set_highlight(None)
        active_case = self._state.active_case
        if active_case is None or active_case.object_classes is None:
            self._set_rows([])
            return
        mask, class_by_label = active_case.saved_labels, active_case.object_classes

        def list_rows() -> list[ObjectRow]:
            areas = np.bincount(mask[(mask > 0) & (mask != IGNORE_LABEL)])
            return [
                ObjectRow(label, class_by_label.get(label, 1), int(areas[label]))
                for label in np.flatnonzero(areas).tolist()
            ]

        def on_result(rows: list[ObjectRow]) -> None:
            if active_case is self._state.active_case:
                self._set_rows(rows)

        self._executors.view.submit(list_rows, on_result, supersede_key=self)

    def _set_rows(self, rows: list[ObjectRow]) -> None:
        if rows != self.rows:
            self.rows = rows
            self._update_colours()
            self.changed.emit()

    def _update_colours(self) -> None:
        classes, active_case = self._classes, self._state.active_case
        class_colours = [mask_class.colour for mask_class in classes.mask_classes]
        colours = (*class_colours, *LABEL_COLOURS[len(class_colours) :])
        if active_case and (class_by_label := active_case.object_classes) is not None:
            if self._settings.colour_by_class and len(class_colours) > 1:
                max_label = max([1, *class_by_label, *(row.label for row in self.rows[-1:])])
                indices = (classes.get_class(label) - 1 for label in range(1, max_label + 1))
                colours = tuple(colours[index % len(colours)] for index in indices)
            else:
                colours = tuple(LABEL_COLOURS)
        if colours != self._colours:
            self._colours = colours
            self._canvas.set_label_colours(colours)
            self.changed.emit()
