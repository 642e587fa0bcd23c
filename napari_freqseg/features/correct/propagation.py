"""Propagation of the mask to the next frame of a video, a cine loop or a volume."""

from functools import partial
from typing import Any

import numpy as np

from freqseg.correction import Patch, carry
from freqseg.study import ImageLocation, RevisionOrigin, Status
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.edit_queue import EditQueue
from napari_freqseg.features.correct.refiner import RefinerController
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.user_images import get_plane_index, show_frame
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


class MaskPropagator:
    def __init__(
        self,
        *,
        viewer: Any,
        state: AppState,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        navigator: NavigationController,
        open_controller: OpenController,
        edit_queue: EditQueue,
        classes: ClassController,
        refiner: RefinerController,
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._canvas = canvas
        self._autosave = autosave
        self._navigator = navigator
        self._open_controller = open_controller
        self._edit_queue = edit_queue
        self._classes = classes
        self._refiner = refiner

    @property
    def has_frames(self) -> bool:
        active_case = self._state.active_case
        return active_case is not None and (
            _has_stack_layer(active_case) or active_case.case.stack_frame is not None
        )

    def propagate_to_next_frame(self) -> None:
        self._edit_queue.call_when_idle(self._show_next_frame)

    def _show_next_frame(self) -> None:
        source = self._state.active_case
        if source is None or not self.has_frames:
            self._state.show_error("Propagation requires a video or a stack.")
            return
        if self._navigator.is_loading or self._canvas.are_overlays_hidden:
            return
        self._refiner.preload_network()
        self._autosave.flush_edits()
        on_shown = partial(self._propagate_from, source)
        if _has_stack_layer(source):
            frame_index = get_plane_index(self._viewer, source.layer)[0] + 1
            if has_next_frame := frame_index < source.layer.data.shape[0]:
                self._canvas.set_mask_stale(True)
                show_frame(self._viewer, source.layer, frame_index)
                self._open_controller.track_layer(source.layer, on_shown)
        else:
            case = source.case
            next_location = ImageLocation(case.stack_path, (case.stack_frame or 0) + 1)
            has_next_frame = self._navigator.show_location(next_location, on_shown)
        if not has_next_frame:
            self._state.show_message("This is the last frame.")

    def _propagate_from(self, source: ActiveCase) -> None:
        target = self._state.active_case
        if target is None or target.case.id == source.case.id:
            return
        is_propagated = (
            target.tool == RevisionOrigin.PROPAGATION and target.status == Status.WAITING
        )
        if target.is_protected and not is_propagated:
            self._state.show_error("This frame is edited or reviewed, so its mask is not replaced.")
            return

        def compute_patch(mask: np.ndarray) -> Patch:
            return carry.compute_patch(
                source.saved_labels, source.pixels, target.pixels, self._refiner.predict_logits
            )

        self._edit_queue.submit_edit(
            RevisionOrigin.PROPAGATION,
            compute_patch,
            lambda _: self._classes.register_objects(source.object_classes or {}),
        )


def _has_stack_layer(active_case: ActiveCase) -> bool:
    return active_case.layer is not None and active_case.layer.ndim == 3
