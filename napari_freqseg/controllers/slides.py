"""Whole slides: lazy pyramids of the image and its mask, and editable regions."""

from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from psygnal import Signal

from freqseg import images
from freqseg.errors import FreqsegError
from freqseg.images import LABEL_COLOURS, Region, clip_region, probe, save_mask
from freqseg.study import (
    Case,
    RevisionKind,
    Study,
    load_corrected_levels,
    open_region,
    open_slide_study,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.controllers.segmentation_job import SegmentationJob
from napari_freqseg.executors import Executors
from napari_freqseg.layers.camera import get_visible_corners
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.label_overlay import create_label_colormap
from napari_freqseg.layers.managed import LayerRole, ManagedLayer
from napari_freqseg.state.app_state import AppState


class SlideExtent(StrEnum):
    """The part of a slide to segment. The values are the GUI's labels."""

    DRAWN = "Drawn region"
    VIEW = "Current view"
    WHOLE = "Whole slide"


class SlideController:
    changed = Signal()

    def __init__(
        self,
        *,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        navigator: NavigationController,
        open_controller: OpenController,
        model_controller: ModelController,
        job: SegmentationJob,
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._executors = executors
        self._canvas = canvas
        self._autosave = autosave
        self._navigator = navigator
        self._open_controller = open_controller
        self._model_controller = model_controller
        self._job = job
        self.path: Path | None = None
        self.extent = SlideExtent.VIEW
        self.image = ManagedLayer(viewer, LayerRole.SLIDE, _create_slide_layer)
        self.mask = ManagedLayer(viewer, LayerRole.SLIDE_MASK, _create_mask_layer)
        self.region_box = ManagedLayer(viewer, LayerRole.RULER, _create_region_layer)
        self.image.deleted.connect(lambda: executors.post_to_gui(self._close_slide))
        open_controller.slide_requested.connect(self._open_slide)
        state.active_case_changed.connect(self._on_active_case_changed)
        state.model_changed.connect(self._refresh_mask)
        state.study_changed.connect(self._refresh_mask)
        state.overlays.events.mask.connect(self._update_mask_visibility)
        canvas.visibility_changed.connect(self._update_mask_visibility)

    def set_extent(self, extent: str) -> None:
        self.extent = SlideExtent(extent)
        self.changed.emit()

    def start_region_drawing(self) -> None:
        """Close any region, and let the user drag a rectangle on the slide."""
        self._navigator.close_case()
        self.set_extent(SlideExtent.DRAWN)
        self.region_box.set_data([]).mode = "add_rectangle"
        self._viewer.layers.selection.active = self.region_box.layer

    def segment_extent(self) -> None:
        """Segment the region that is being edited, or else `extent`."""
        study, path, active_case = self._state.study, self.path, self._state.active_case
        if study and path:
            region = active_case and active_case.case.location.region
            region = region or self._get_region(path, self.extent)
            self._job.start_job("slide", study, path, region, self._on_job_finished)

    def edit_region(self) -> None:
        """Make the drawn region, or else the view, an editable case."""
        study, path = self._state.study, self.path
        if study is None or path is None:
            return
        extent = SlideExtent.DRAWN if self._has_drawn_region() else SlideExtent.VIEW
        region = self._get_region(path, extent)
        store_path, model_identity = self._job.get_displayed_store(study, path)

        def on_opened(case: Case) -> None:
            self.region_box.remove_layer()
            self._open_controller.activate_study(study, case)
            self._navigator.show_case(case)

        self._executors.slow.submit(
            lambda: open_region(study, path, region, store_path, model_identity), on_opened
        )

    def save_mask(self, output_path: Path) -> None:
        """Write the whole slide's mask, with corrections, as an OME-Zarr pyramid."""
        if (path := self.path) is None:
            return
        self._job.check_idle()

        def write_mask(study: Study) -> str:
            labels = self._read_mask_levels(study, path)[0]
            save_mask(output_path, labels, study.classes, probe(path).spacing, path)
            return f"The mask is in {output_path}."

        self._open_controller.run_study_operation(write_mask, "Writing the mask…")

    def _open_slide(self, path: Path) -> None:
        def on_opened(study: Study) -> None:
            self._navigator.close_case()
            self._open_controller.activate_study(study, None)
            self._show_slide(path)
            self._viewer.reset_view()
            self._model_controller.select_slide_model(study)
            self._state.show_message("Segment a part of the slide, then edit a region of it.")

        self._open_controller.submit_open_request(lambda: open_slide_study(path), on_opened)

    def _close_slide(self) -> None:
        self.path = None
        for managed_layer in (self.region_box, self.mask, self.image):
            managed_layer.remove_layer()
        self.changed.emit()

    def _read_mask_levels(self, study: Study, path: Path) -> list[Any]:
        return load_corrected_levels(study, path, self._job.get_displayed_store(study, path)[0])

    def _has_drawn_region(self) -> bool:
        return self.region_box.layer is not None and len(self.region_box.layer.data) > 0

    def _get_region(self, path: Path, extent: SlideExtent) -> Region:
        shape = probe(path).shape
        if extent == SlideExtent.WHOLE:
            return (0, 0, *shape)
        if extent == SlideExtent.VIEW:
            corners = get_visible_corners(self._viewer)
        elif self._has_drawn_region():
            corners = self.region_box.layer.data[-1]
        else:
            raise FreqsegError("Draw a region first, or select the view or the whole slide.")
        corners = np.rint([self.image.layer.world_to_data(corner) for corner in corners])
        top, left = corners.min(axis=0).astype(int).tolist()
        bottom, right = corners.max(axis=0).astype(int).tolist()
        return clip_region(path, (top, left, bottom - top, right - left), shape)

    def _show_slide(self, path: Path) -> None:
        if path != self.path:
            self._close_slide()
            self.image.set_data(images.lazy_levels(path)).name = path.name
            self.path = path
            self.changed.emit()
        self._refresh_mask()

    def _on_active_case_changed(self) -> None:
        active_case = self._state.active_case
        if active_case and active_case.case.location.region:
            self._show_slide(active_case.case.location.path)
        elif active_case and self.path:
            self._close_slide()
            self._viewer.reset_view()
        else:
            self._refresh_mask()
        if self.image.layer is not None:
            # Dimming the slide marks the limits of the editable region.
            self.image.layer.opacity = 0.4 if active_case else 1

    def _refresh_mask(self) -> None:
        """Reload the slide's mask after the queued writes."""
        study, path = self._state.study, self.path
        if self._state.query.reading == 2:
            self.mask.remove_layer()
        elif study and path:
            self._executors.study.submit(
                lambda: self._read_mask_levels(study, path),
                lambda levels: path == self.path and self.mask.set_data(levels),
                supersede_key=self,
            )

    def _update_mask_visibility(self) -> None:
        self.mask.set_visible(self._state.overlays.mask and not self._canvas.are_overlays_hidden)

    def _on_job_finished(self) -> None:
        self._refresh_mask()
        active_case, model = self._state.active_case, self._state.model
        if not (active_case and model and (region := active_case.case.location.region)):
            return
        store_path = self._job.get_output_store(active_case.study, active_case.case.location.path)
        if active_case.is_protected:
            self._state.show_message("Segmented. This region keeps its edited or reviewed mask.")
        elif store_path.exists():
            mask = images.LabelledMask(images.read_region(store_path, region))
            self._autosave.replace_mask(mask, "", RevisionKind.PREDICTION, model.card.identity)


def _create_slide_layer(levels: list[Any]) -> Image:
    return Image(levels, multiscale=True, rgb=levels[0].ndim == 3, contrast_limits=(0, 255))


def _create_mask_layer(levels: list[Any]) -> Labels:
    colormap = create_label_colormap(LABEL_COLOURS)
    return Labels(levels, multiscale=True, name="Slide mask", opacity=0.4, colormap=colormap)


def _create_region_layer(boxes: Any) -> Shapes:
    return Shapes(boxes, ndim=2, name="Region", edge_color="#e69f00", face_color="#e69f0030")
