"""Morphological corrections of the selected class, which need no mouse input."""

from collections.abc import Callable

import numpy as np

from freqseg.correction import Patch, drop_specks, fill_holes, grow, keep_largest, shrink
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.edit_queue import EditQueue
from napari_freqseg.features.correct.settings import IMAGE_PIXELS_PER_STEP_PIXEL, CorrectionSettings
from napari_freqseg.state.app_state import AppState


class CleanupController:
    def __init__(
        self,
        state: AppState,
        edit_queue: EditQueue,
        classes: ClassController,
        settings: CorrectionSettings,
    ) -> None:
        self._state = state
        self._edit_queue = edit_queue
        self._classes = classes
        self._settings = settings

    def fill_holes(self) -> None:
        self._submit_cleanup("hole filling", fill_holes.compute_patch)

    def remove_small_islands(self) -> None:
        min_area = self._settings.min_island_area or None
        self._submit_cleanup(
            "island removal", lambda mask, label: drop_specks.compute_patch(mask, label, min_area)
        )

    def keep_largest_object(self) -> None:
        def compute_patch(mask: np.ndarray, label: int | None) -> Patch:
            return keep_largest.compute_patch(mask, label, self._classes.has_instances)

        self._submit_cleanup("keep largest", compute_patch)

    def grow_mask(self) -> None:
        self._offset_boundary("growing", grow.compute_patch)

    def shrink_mask(self) -> None:
        self._offset_boundary("shrinking", shrink.compute_patch)

    def _offset_boundary(self, revision_name: str, compute_offset: Callable[..., Patch]) -> None:
        user_step = self._settings.morphology_step

        def compute_patch(mask: np.ndarray, label: int | None) -> Patch:
            step = user_step or max(max(mask.shape) // IMAGE_PIXELS_PER_STEP_PIXEL, 1)
            return compute_offset(mask, step, label)

        self._submit_cleanup(revision_name, compute_patch)

    def _submit_cleanup(
        self, revision_name: str, compute_patch: Callable[[np.ndarray, int | None], Patch]
    ) -> None:
        def on_applied(changed_count: int) -> None:
            unit = "pixel" if changed_count == 1 else "pixels"
            self._state.show_message(
                f"{revision_name.capitalize()} changed {changed_count:,} {unit}."
            )

        compute_for_class = self._classes.restrict_to_selected_class(compute_patch)
        self._edit_queue.submit_edit(revision_name, compute_for_class, on_applied)
