"""The study's classes, the class of each object, and the label that the tools paint with."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari.settings import get_settings
from psygnal import Signal

from freqseg.correction import Patch, preserve_pixels
from freqseg.images import IGNORE_LABEL, LABEL_COLOURS, LabelledMask
from freqseg.study import DEFAULT_CLASS_NAME, MaskClass, RevisionKind, Study, list_classes
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.features.correct.edit_queue import PatchFunction
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.app_state import AppState


class ClassController:
    """In a semantic mask a label is a class. In an instance mask it is an object id, and an id is
    not reused while its case is open, because an undo may restore its object."""

    changed = Signal()

    def __init__(
        self,
        state: AppState,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        study_executor: SerialExecutor,
    ) -> None:
        self._state = state
        self._canvas = canvas
        self._autosave = autosave
        self._study_executor = study_executor
        self._mask_layer: Any = None
        self._max_object_id = 0
        self._last_class = 1
        self.requested_label: int | None = None
        """The id of the latest `start_new_object`, which the next prompt uses wherever it is."""
        self.mask_classes = [MaskClass(DEFAULT_CLASS_NAME, LABEL_COLOURS[0])]
        for signal in (state.study_changed, state.active_case_changed, state.prediction_changed):
            signal.connect(self._reload_classes)
        state.active_case_changed.connect(self._on_active_case_changed)
        state.mask_changed.connect(self._on_mask_changed)
        state.overlays.events.mask.connect(self._connect_mask_layer)

    @property
    def has_instances(self) -> bool:
        active_case = self._state.active_case
        return active_case is not None and active_case.object_classes is not None

    @property
    def selected_label(self) -> int:
        """napari's selected label, so that its picker and its - and = keys apply to all tools."""
        layer = self._canvas.mask.layer
        return 1 if layer is None else max(int(layer.selected_label), 1)

    @property
    def selected_class(self) -> int:
        """The 1-based class of `selected_label`, or `IGNORE_LABEL`."""
        return self.get_class(self.selected_label)

    def get_class(self, label: int) -> int:
        active_case = self._state.active_case
        if active_case is None or active_case.object_classes is None or label == IGNORE_LABEL:
            return label
        return active_case.object_classes.get(label, 1)

    def get_next_label(self, mask: np.ndarray) -> int | None:
        """Return the id for a new object in `mask`; None if labels are classes. For any thread."""
        if not self.has_instances:
            return None
        next_label = max(LabelledMask(mask).max_label, self._max_object_id) + 1
        return min(next_label, IGNORE_LABEL - 1)

    def select_label(self, label: int) -> None:
        if self._canvas.mask.layer is not None:
            self._canvas.mask.layer.selected_label = label

    def select_class(self, class_number: int) -> None:
        """Paint with `class_number` from now on; in an instance mask, as a new object."""
        if self.has_instances and class_number != IGNORE_LABEL:
            self._last_class = class_number
            self._select_next_label()
        else:
            self.select_label(class_number)

    def start_new_object(self) -> None:
        if not self.has_instances:
            self._state.show_error('New objects need "Separate objects", in the Correct dock.')
            return
        self._select_next_label()
        self.requested_label = self.selected_label

    def register_objects(self, class_by_label: Mapping[int, int]) -> None:
        """Set the classes of objects that the current edit creates."""
        if self.has_instances and class_by_label:
            self._max_object_id = max(self._max_object_id, *class_by_label)
            self._autosave.set_object_classes(class_by_label)

    def restrict_to_selected_class(
        self, compute_patch: Callable[[np.ndarray, int | None], Patch]
    ) -> PatchFunction:
        """Bind the second argument of `compute_patch`: one label, or None for all that it sees."""
        active_case, class_number = self._state.active_case, self.selected_class
        if active_case is None or len(self.mask_classes) == 1:
            return lambda mask: compute_patch(mask, None)
        if active_case.object_classes is None:
            return lambda mask: compute_patch(mask, class_number)

        def compute_for_class(mask: np.ndarray) -> Patch:
            class_labels = LabelledMask(mask, active_case.object_classes).class_labels
            is_other_class = (class_labels != class_number) & (mask > 0)
            return preserve_pixels(lambda rest: compute_patch(rest, None), mask, is_other_class)

        return compute_for_class

    def update_classes(self, update: Callable[[Study], int | None]) -> None:
        """Run `update` on the open study, and select the class that it returns, if any."""

        def on_result(class_number: int | None) -> None:
            if class_number:
                self.select_class(class_number)

        if study := self._state.study:
            self._autosave.flush_edits()
            self._study_executor.submit(lambda: update(study), on_result)
            # Emitted also if `update` raises, so that the widgets discard a rejected name.
            self._study_executor.submit(lambda: None, lambda _: self.changed.emit())
            self._reload_classes()

    def _select_next_label(self) -> None:
        active_case = self._state.active_case
        if active_case and (next_label := self.get_next_label(active_case.labels)):
            self.select_label(next_label)
            self.refresh_selection()  # napari emits nothing if the label was already selected.

    def _reload_classes(self) -> None:
        if study := self._state.study:
            self._study_executor.submit(
                lambda: list_classes(study),
                self._set_classes,
                on_error=lambda error: None,
                supersede_key=self,
            )

    def _set_classes(self, mask_classes: list[MaskClass]) -> None:
        if mask_classes != self.mask_classes:
            self.mask_classes = mask_classes
            if len(mask_classes) < self.selected_class < IGNORE_LABEL:
                self.select_class(1)
            self.changed.emit()

    def _on_active_case_changed(self) -> None:
        self._connect_mask_layer()
        self._max_object_id, self.requested_label = 0, None
        self._update_max_object_id()
        # An object id is valid in one case only.
        if self._state.active_case:
            class_number = self._last_class if self._last_class <= len(self.mask_classes) else 1
            self.select_class(class_number)
            self.changed.emit()

    def _on_mask_changed(self) -> None:
        active_case, was_unused = self._state.active_case, self.selected_label > self._max_object_id
        self._update_max_object_id()
        if self.requested_label and self.requested_label <= self._max_object_id:
            self.requested_label = None
        # A prediction may contain the selected id, and the brush would then extend its object.
        is_prediction = active_case is not None and active_case.kind == RevisionKind.PREDICTION
        if is_prediction and was_unused and self.selected_label != IGNORE_LABEL:
            self._select_next_label()

    def _update_max_object_id(self) -> None:
        if (active_case := self._state.active_case) and active_case.object_classes is not None:
            max_label = active_case.saved_mask.max_label
            self._max_object_id = max(self._max_object_id, max_label)

    def _connect_mask_layer(self) -> None:
        layer = self._canvas.mask.layer
        if layer is None or layer is self._mask_layer:
            return
        self._mask_layer = layer
        layer.events.selected_label.connect(self.refresh_selection)
        # napari's own action takes the maximum label plus 1, which has no class.
        for key in get_settings().shortcuts.shortcuts["napari:new_label"]:
            layer.bind_key(key, lambda _: self.start_new_object(), overwrite=True)
        self.changed.emit()

    def refresh_selection(self) -> None:
        """Give an unused selected id the current class, or take the class of a used one."""
        label = self.selected_label
        if self.has_instances and self._max_object_id < label < IGNORE_LABEL:
            self._autosave.set_object_classes({label: self._last_class})
        if label != IGNORE_LABEL:
            self._last_class = self.selected_class
        self.changed.emit()
