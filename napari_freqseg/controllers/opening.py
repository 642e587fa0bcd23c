"""Opening files, directories and studies, and tracking the user's image layers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer
from psygnal import Signal

from freqseg.errors import FreqsegError
from freqseg.images import check_image_size, find_stack_path, is_zarr_directory, probe
from freqseg.models import find_model, read_card
from freqseg.preferences import Preferences
from freqseg.study import (
    Case,
    CaseQuery,
    ImageLocation,
    OpenResult,
    Study,
    get_adjacent_case,
    get_case,
    get_remote_directory,
    open_paths,
    open_pixels,
    purge_case,
    push_snapshot,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.executors import Executors, ignore_error
from napari_freqseg.layers import user_images
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.file_data import read_layer_data
from napari_freqseg.samples import SAMPLES, ensure_sample_directory, get_sample_model_name
from napari_freqseg.state.app_state import AppState

_MAX_DISPLAYED_ERROR_COUNT = 3


class OpenController:
    slide_requested = Signal(Path)

    def __init__(
        self,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        autosave: AutosaveController,
        navigator: NavigationController,
    ) -> None:
        self._viewer = viewer
        self._state = state
        self._executors = executors
        self._canvas = canvas
        self._autosave = autosave
        self._navigator = navigator
        self.tracked_layer: Any = None
        """The user's layer that is, or is about to become, the active case."""
        self._has_open_request = False
        self._plane_index: tuple[int, ...] = ()
        self._added_stack_layer: Any = None
        state.active_case_changed.connect(self._on_active_case_changed)
        canvas.image_replaced.connect(self.track_layer)
        viewer.layers.events.inserted.connect(self._on_layer_added)
        viewer.dims.events.point.connect(lambda: executors.post_to_gui(self._sync_with_slider))
        executors.post_to_gui(self._track_existing_layer)

    def open_paths(self, paths: Sequence[Path], save_as_last_study: bool = True) -> None:
        """Open a study, a slide, or images and directories in their implicit study."""
        self._state.show_message("Opening…")
        self.tracked_layer = None
        self._autosave.flush_edits()

        def open_study() -> tuple[bool, OpenResult | None]:
            self._executors.study.wait_until_idle()
            result = None if _is_slide(paths) else open_paths(paths)
            return result is not None and _is_one_stack(paths, result.case), result

        def on_opened(is_stack: bool, result: OpenResult | None) -> None:
            self._remove_added_stack()
            if result is None:
                self.slide_requested.emit(paths[0].resolve())
                return
            self.activate_study(result.study, result.case, result.errors, keep_layers=not is_stack)
            if save_as_last_study:
                directory = get_remote_directory(result.study) or result.study.directory
                Preferences.add_recent_study(directory, paths[0].resolve())
            if is_stack:
                self._ensure_stack_layer(result.case)
            self._navigator.show_case(result.case)

        self.submit_open_request(open_study, lambda values: on_opened(*values))

    def open_samples(self) -> None:
        self.submit_open_request(
            ensure_sample_directory,
            lambda directory: self.open_paths([directory], save_as_last_study=False),
        )

    def submit_open_request(
        self, function: Callable[[], Any], on_result: Callable[[Any], object]
    ) -> None:
        """Run `function`, which opens a study, in the background. It supersedes earlier ones."""
        self._has_open_request = True
        self._executors.slow.submit(function, on_result, supersede_key=self)

    def track_layer(self, layer: Any, on_shown: Callable[[], object] | None = None) -> None:
        """Make the displayed plane of the user's image `layer` the active case."""
        self._has_open_request = True
        if slide_path := layer.metadata.get(user_images.SLIDE_PATH_KEY):
            # A managed layer with the same pyramid replaces it, below the slide's mask.
            self._viewer.layers.remove(layer)
            self.slide_requested.emit(slide_path)
            return
        index = user_images.get_plane_index(self._viewer, layer)
        location, name = user_images.get_layer_location(layer, index), layer.name
        data = layer.data[0] if layer.multiscale else layer.data
        check_image_size(Path(name), *data.shape[len(index) : len(index) + 2])
        self.tracked_layer, self._plane_index = layer, index
        if location and user_images.is_unmodified_stack(layer):
            self._show_stack_frame(location, on_shown)
            return

        def on_opened(result: OpenResult, pixels: np.ndarray) -> None:
            if layer in self._viewer.layers:
                self.activate_study(result.study, result.case, result.errors)
                self._navigator.show_case(result.case, layer, pixels, on_shown)

        self.submit_open_request(
            lambda: open_pixels(np.asarray(data[index]), name, location),
            lambda values: on_opened(*values),
        )

    def activate_study(
        self, study: Study, case: Case | None, errors: Sequence[str] = (), keep_layers: bool = False
    ) -> None:
        """Make `study` the open study, with the case list positioned at `case`."""
        previous_study = self._state.study
        if previous_study is None or previous_study.database_path != study.database_path:
            self._navigator.close_case(keep_layers)
            if previous_study:
                self._executors.study.submit(lambda: push_snapshot(previous_study))
            self._state.study = study
            self._state.set_query(CaseQuery(order=self._state.query.order))
        self._navigator.requested_case = case
        self._state.study_changed.emit()
        messages = list(errors[:_MAX_DISPLAYED_ERROR_COUNT])
        if omitted_count := len(errors) - len(messages):
            messages.append(f"…and {omitted_count} more.")
        if study.merge_report and study is not previous_study:
            messages.append(study.merge_report)
        if remote_directory := get_remote_directory(study):
            messages.append(
                f"{remote_directory} is on a network drive and belongs to another computer. You "
                "work on a local copy, which is sent back for merging when you close it."
            )
        self._state.show_message("\n".join(messages), is_error=bool(messages))

    def run_study_operation(self, operation: Callable[[Study], str], busy_message: str) -> None:
        """Run `operation` after the queued writes, display its text, and reload the case."""
        study = self._state.study
        if study is None:
            return
        self._autosave.flush_edits()
        self._state.show_message(busy_message)

        def run_operation() -> str:
            self._executors.study.wait_until_idle()
            return operation(study)

        def on_finished(summary: str) -> None:
            self._state.show_message(summary)
            if study is self._state.study:
                self._state.study_changed.emit()
                case = self._navigator.requested_case
                self._navigator.requested_case = case and get_case(study, case.id)
                self._navigator.reload_case()

        self._executors.slow.submit(run_operation, on_finished)

    def purge_active_case(self) -> None:
        if active_case := self._state.active_case:
            case = active_case.case
            self._navigator.close_case()

            def purge_from_study(study: Study) -> str:
                purge_case(study, case.id)
                return f"{case.name} and its history are erased."

            self._navigator.requested_case = get_adjacent_case(
                active_case.study, self._state.query, case, wrap=True
            )
            self.run_study_operation(purge_from_study, "Erasing…")

    def _ensure_stack_layer(self, case: Case) -> None:
        if user_images.find_stack_layer(self._viewer, case) is None:
            layer = self._added_stack_layer = Layer.create(*read_layer_data(case.stack_path))
            self.tracked_layer, self._plane_index = layer, (case.stack_frame or 0,)
            self._viewer.add_layer(layer)
            user_images.show_frame(self._viewer, layer, self._plane_index[0])
            self._viewer.reset_view()

    def _remove_added_stack(self) -> None:
        """Otherwise the stack and its slider would remain behind the next image."""
        layer, self._added_stack_layer = self._added_stack_layer, None
        if layer in self._viewer.layers:
            self._navigator.close_case()
            self._viewer.layers.remove(layer)

    def _show_stack_frame(
        self, location: ImageLocation, on_shown: Callable[[], object] | None
    ) -> None:
        def on_opened(result: OpenResult) -> None:
            self.activate_study(result.study, result.case, result.errors)
            if self.tracked_layer in self._viewer.layers:
                current_location = replace(location, frame=self._plane_index[0])
                self._navigator.show_location(current_location, on_shown)

        if not self._navigator.show_location(location, on_shown):
            self.submit_open_request(lambda: open_paths([location.path]), on_opened)

    def _sync_with_slider(self) -> None:
        """Each plane of a stack is a separate case."""
        layer = self.tracked_layer
        if layer not in self._viewer.layers:
            return
        if user_images.get_plane_index(self._viewer, layer) != self._plane_index:
            self._canvas.set_mask_stale(True)
            self.track_layer(layer)

    def _track_existing_layer(self) -> None:
        layers = [layer for layer in self._viewer.layers if user_images.is_trackable(layer)]
        if layers and not self._has_open_request:
            active_layer = self._viewer.layers.selection.active
            self.track_layer(active_layer if active_layer in layers else layers[-1])

    def _on_layer_added(self, event: Any) -> None:
        """An image that the user opens becomes the case; one that a plugin derives does not."""
        layer = event.value

        def track_new_layer() -> None:
            if layer in self._viewer.layers and layer is not self.tracked_layer:
                self.track_layer(layer)

        is_opened_by_user = layer.source.path or layer.source.sample
        if user_images.is_trackable(layer) and (is_opened_by_user or not self._state.active_case):
            self._executors.post_to_gui(track_new_layer)

    def _on_active_case_changed(self) -> None:
        if active_case := self._state.active_case:
            self.tracked_layer = active_case.layer
            if (frame := active_case.layer_frame) is not None:
                self._plane_index = (frame,)
            if active_case.layer is None:
                study, path = active_case.study, active_case.case.location.path
                if model_name := get_sample_model_name(path):
                    self._executors.study.submit(
                        lambda: _set_sample_classes(study, model_name), on_error=ignore_error
                    )


def _set_sample_classes(study: Study, model_name: str) -> None:
    """The samples share a study, whose class follows the displayed sample unless it was edited."""
    classes_by_model = {
        sample.model_name: tuple(read_card(find_model(sample.model_name)).classes)
        for sample in SAMPLES
    }
    if study.classes in set(classes_by_model.values()) - {classes_by_model[model_name]}:
        study.save_settings(classes=list(classes_by_model[model_name]))


def _is_slide(paths: Sequence[Path]) -> bool:
    if len(paths) == 1 and (paths[0].is_file() or is_zarr_directory(paths[0])):
        with suppress(FreqsegError):
            return probe(paths[0]).kind == "slide"
    return False


def _is_one_stack(paths: Sequence[Path], case: Case) -> bool:
    """Return whether `paths` are the stack of `case`, or slices of it."""
    stack_paths = (find_stack_path(path.expanduser().resolve()) for path in paths)
    return case.stack_location is not None and set(stack_paths) == {case.stack_path}
