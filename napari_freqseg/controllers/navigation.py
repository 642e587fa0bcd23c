"""Changing the active case."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from freqseg.networks import LEARNED_NETWORKS
from freqseg.study import (
    Case,
    CaseOrder,
    ImageLocation,
    Status,
    StorageError,
    find_case_id,
    get_adjacent_case,
    get_case,
    list_cases,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.case_loading import LoadRequest, load_active_case
from napari_freqseg.controllers.prefetch import PrefetchCache, PreparedImage
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.user_images import find_stack_layer, is_unmodified_stack, show_frame
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState

_RENDER_TIMEOUT_SECONDS = 0.5
"""A hidden canvas never renders."""


class NavigationController:
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        autosave: AutosaveController,
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._executor = executors.study
        self._display_executors = (executors.view, executors.thumbnails)
        self._canvas = canvas
        self._autosave = autosave
        self.requested_case: Case | None = None
        """The position in the case list, even if that case failed to load."""
        self._cache = PrefetchCache()
        self._request: LoadRequest | None = None
        canvas.image_removed.connect(self.close_case)

    @property
    def is_loading(self) -> bool:
        return self._request is not None

    @property
    def is_image_missing(self) -> bool:
        """Whether `requested_case` is not displayed because its file does not exist."""
        if self._state.active_case or self.is_loading or self.requested_case is None:
            return False
        return not self.requested_case.location.path.exists()

    def show_adjacent_case(self, backwards: bool = False) -> None:
        if study := self._state.study:
            if case := get_adjacent_case(study, self._state.query, self.requested_case, backwards):
                self.show_case(case)
            else:
                position = "first" if backwards else "last"
                self._state.show_message(f"This is the {position} case of the list.")

    def find_next_pending_case(self) -> Case | None:
        if self._state.study is None:
            return None
        query = replace(self._state.query, status=self._state.query.status or Status.WAITING)
        model, case = self._state.model, self.requested_case
        # Each update of a learned model ranks the cases anew, so the position in the list is moot.
        if (
            query.order == CaseOrder.UNCERTAINTY
            and model
            and model.card.network in LEARNED_NETWORKS
        ):
            first_cases = list_cases(self._state.study, query, 2)
            return next((other for other in first_cases if not case or other.id != case.id), None)
        return get_adjacent_case(self._state.study, query, case, wrap=True)

    def reload_case(self) -> None:
        """Load the active case again, after the queued writes."""
        active_case = self._state.active_case
        layer = active_case.layer if active_case else None
        if active_case and layer is not None and not is_unmodified_stack(layer):
            self.show_case(active_case.case, layer, active_case.pixels)
        elif self.requested_case:
            self.show_case(self.requested_case)

    def show_location(
        self, location: ImageLocation, on_shown: Callable[[], object] | None = None
    ) -> bool:
        """Activate the open study's case for `location`. Return False if there is none."""
        if (study := self._state.study) and (case_id := find_case_id(study, location)):
            self.show_case(get_case(study, case_id), on_shown=on_shown)
            return True
        return False

    def show_case(
        self,
        case: Case,
        layer: Any = None,
        pixels: np.ndarray | None = None,
        on_shown: Callable[[], object] | None = None,
    ) -> None:
        """Activate `case` of the open study: from its file, or on `layer` with `pixels`."""
        study, active_case, model = self._state.study, self._state.active_case, self._state.model
        if study is None:
            return
        self._autosave.flush_edits()
        self.requested_case = case
        request = self._request = LoadRequest(
            study,
            case,
            self._state.query.reading,
            find_stack_layer(self._viewer, case) if layer is None else layer,
            model.card.identity if model else "",
            active_case.head_id if active_case else None,
        )

        def on_image_read(image: PreparedImage) -> None:
            self._executor.submit(
                lambda: load_active_case(request, image, self._autosave.write_queue, self._cache),
                lambda loaded_case: self._canvas.call_after_stroke(
                    lambda: on_case_loaded(loaded_case)
                ),
                on_error,
                supersede_key=self,
            )

        def on_case_loaded(loaded_case: ActiveCase) -> None:
            if request is not self._request:
                return
            if request.layer is not None and request.layer not in self._viewer.layers:
                self.close_case()
                return
            self._activate_case(request, loaded_case)
            if on_shown:
                on_shown()

        def on_error(error: BaseException) -> None:
            if request is self._request:
                self.close_case()
                missing_message = (
                    f"{case.location.path} does not exist. "
                    "If it has moved, press Find images in the Review dock."
                )
                self._state.show_error(missing_message if self.is_image_missing else error, self)

        if pixels is not None:
            on_image_read(PreparedImage(pixels))
        else:
            future = self._cache.request_image(case)
            self._executor.add_gui_callback(
                future, on_image_read, on_error, is_current=lambda: request is self._request
            )

    def close_case(self, keep_layers: bool = False) -> None:
        """`keep_layers` is for a caller that shows another case next: new layers are slow."""
        self._autosave.flush_edits()
        self._request = self._state.active_case = None
        if keep_layers:
            self._canvas.set_mask_stale(True)
        else:
            self._canvas.show_case(None)
        self._state.active_case_changed.emit()

    def _activate_case(self, request: LoadRequest, loaded_case: ActiveCase) -> None:
        self._request = None
        self._state.clear_error(self)
        self._autosave.flush_edits()
        previous_case, model = self._state.active_case, self._state.model
        if model is None or model.card.identity != request.model_identity:
            loaded_case.set_prediction(None)  # Another model was selected during the load.
        if (frame := loaded_case.layer_frame) is not None:
            show_frame(self._viewer, loaded_case.layer, frame)
        self._canvas.set_mask_stale(False)
        if previous_case and _is_same_view(previous_case, loaded_case):
            if previous_case.head_id != request.previous_head_id:
                return  # A stroke made during the load is newer than `loaded`.
            self._canvas.replace_labels(loaded_case.saved_labels, undoable=True)
            if previous_case.object_classes is not None:
                previous_case.update_object_classes(loaded_case.saved_mask.list_objects())
            loaded_case = self._state.active_case = replace(
                loaded_case,
                labels=previous_case.labels,
                object_classes=previous_case.object_classes,
                is_rendered=previous_case.is_rendered,
                initial_boundary=None,
            )
        else:
            # Their threads would compete with the first render for the GIL and the CPU.
            for executor in self._display_executors:
                executor.pause_queue(_RENDER_TIMEOUT_SECONDS)
            self._state.active_case = loaded_case
            self._canvas.show_case(loaded_case)
        self._state.active_case_changed.emit()
        self._state.update_case(loaded_case.case)
        self._canvas.call_after_render(lambda: self._on_case_rendered(loaded_case))

    def _on_case_rendered(self, active_case: ActiveCase) -> None:
        """Store the position and prefetch the next cases, which must not delay the render."""
        for executor in self._display_executors:
            executor.resume_queue()
        if active_case is not self._state.active_case:
            return
        study = active_case.study
        self._executor.submit(
            lambda: study.save_settings(last_case=active_case.case.id),
            on_error=ignore_error,
            supersede_key="last case",
        )
        if not active_case.is_listed:
            return
        with suppress(StorageError):
            next_case = get_adjacent_case(study, self._state.query, active_case.case)
            for case in filter(None, (self.find_next_pending_case(), next_case)):
                self._cache.request_image(case)
                if head_id := case.heads[active_case.reading]:
                    self._cache.request_mask(study, head_id, active_case.saved_mask.has_instances)


def _is_same_view(first_case: ActiveCase, second_case: ActiveCase) -> bool:
    return (
        (first_case.case.id, first_case.reading) == (second_case.case.id, second_case.reading)
        and first_case.saved_mask.has_instances == second_case.saved_mask.has_instances
        and first_case.layer is second_case.layer
        and first_case.pixel_aspect_ratio == second_case.pixel_aspect_ratio
        and (
            first_case.pixels is second_case.pixels
            or np.array_equal(first_case.pixels, second_case.pixels)
        )
    )
