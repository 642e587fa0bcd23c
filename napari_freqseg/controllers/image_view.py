"""The intensity window and the channels with which the cases of the open study are displayed."""

from functools import partial
from typing import Any

import numpy as np
from psygnal import Signal

from freqseg.errors import FreqsegError
from napari_freqseg.executors import Executors
from napari_freqseg.layers.base_image import create_image_layer
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.managed import LayerRole, ManagedLayer
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.image_view import ImageView


class ImageViewController:
    """The view is a layer above the case's image, whose default pixels still identify the case."""

    changed = Signal()

    def __init__(
        self, viewer: Any, state: AppState, executors: Executors, canvas: MaskCanvas
    ) -> None:
        self._state = state
        self._executors = executors
        self._canvas = canvas
        self.managed = ManagedLayer(
            viewer, LayerRole.CUSTOM_VIEW, partial(create_image_layer, name="Windowed image")
        )
        self._study_path: object = None
        self.managed.deleted.connect(lambda: executors.post_to_gui(self.reset_view))
        canvas.transform_changed.connect(lambda: self.managed.set_affine(canvas.pixel_to_world))
        state.study_changed.connect(self._on_study_changed)
        state.active_case_changed.connect(self._on_active_case_changed)

    def update_view(self, **changes: Any) -> None:
        """Change fields of `state.view`, and store it in the open study."""
        view = self._state.view.model_copy(update=changes)
        if study := self._state.study:
            display = view.model_dump(mode="json")
            self._executors.study.submit(
                lambda: study.save_settings(display=display), supersede_key=self
            )
        self._set_view(view)

    def reset_view(self) -> None:
        self.update_view(window=None, channels=None)

    def _set_view(self, view: ImageView) -> None:
        self._state.view = view
        self._request_pixels()
        self.changed.emit()

    def _on_study_changed(self) -> None:
        if (study := self._state.study) and study.database_path != self._study_path:
            self._study_path = study.database_path
            self._set_view(ImageView.model_validate(study.settings.display))

    def _on_active_case_changed(self) -> None:
        self.managed.set_visible(False)  # It still shows the previous case.
        self._request_pixels()

    def _request_pixels(self) -> None:
        active_case, view = self._state.active_case, self._state.view
        if active_case:
            active_case.set_custom_pixels(None)
        if active_case is None or view.is_default:
            self.managed.remove_layer()
            return
        self._executors.view.submit(
            lambda: view.read_pixels(active_case.case.location),
            partial(self._show_pixels, active_case),
            lambda error: self._state.show_error(error, self),
            supersede_key=self,
            is_current=lambda: view == self._state.view and active_case is self._state.active_case,
        )

    def _show_pixels(self, active_case: ActiveCase, pixels: np.ndarray) -> None:
        if pixels.shape[:2] != active_case.labels.shape:
            raise FreqsegError(f"{active_case.case.name}: the file's shape differs from the case's")
        if self.managed.layer is not None and self.managed.layer.data.ndim != pixels.ndim:
            self.managed.remove_layer()
        active_case.set_custom_pixels(pixels)
        self.managed.set_data(pixels, self._canvas.pixel_to_world)
        self.managed.set_visible(True)
        self._state.clear_error(self)
        self._state.custom_pixels_changed.emit()
