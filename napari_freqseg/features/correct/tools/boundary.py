"""Tools that move a part of the boundary."""

import numpy as np

from freqseg.correction import Box, Patch, drag_boundary, is_loop, snap_to_edge
from freqseg.errors import FreqsegError
from napari_freqseg.features.correct.edit_queue import PatchFunction
from napari_freqseg.features.correct.prompt_labels import PromptLabel
from napari_freqseg.features.correct.tools.base import Gesture, RadiusTool, Tool, ToolParameter


class DragBoundary(RadiusTool):
    id = "drag"
    key = "Shift+D"
    title = "Drag"
    tooltip = "Pull the boundary to where it belongs. The outline in the circle follows."
    revision_name = "boundary drag"
    parameter = ToolParameter(
        "Radius",
        "How much of the outline follows, in screen pixels: zoom in for finer work.",
        default_value=70,
        min_value=10,
        max_value=250,
    )

    def apply_gesture(self, gesture: Gesture) -> None:
        compute_patch = self.create_patch_function(gesture)
        self.context.edit_queue.submit_edit(self.revision_name, compute_patch)

    def create_patch_function(self, gesture: Gesture) -> PatchFunction:
        start, end = gesture.points[0], gesture.points[-1]
        label = self.context.classes.selected_label
        radius = self.get_image_radius(gesture)
        return lambda mask: drag_boundary.compute_patch(mask, start, end, radius, label)


class SnapToEdge(Tool):
    id = "snap"
    key = "Shift+T"
    title = "Trace"
    tooltip = "Draw roughly along an edge, or around an object. The line snaps to the edge."
    revision_name = "edge snap"
    parameter = ToolParameter(
        "Radius",
        "The maximum distance from the line to the edge, in screen pixels.",
        default_value=14,
        min_value=2,
        max_value=60,
    )

    def apply_gesture(self, gesture: Gesture) -> None:
        if gesture.is_click:
            raise FreqsegError("Draw a line along the edge.")
        points, is_positive, pixels = (
            gesture.points,
            gesture.is_positive,
            self.active_case.displayed_pixels,
        )
        radius = max(self.parameter_value * gesture.screen_pixel_size, 1)
        box = Box(tuple(np.min(points, axis=0)), tuple(np.max(points, axis=0)), is_positive)
        prompt_label = PromptLabel(self.context.classes, box, 0)
        uses_nearest_object = self.context.classes.has_instances and not is_loop(points)

        def compute_patch(mask: np.ndarray) -> Patch:
            label = None if uses_nearest_object else prompt_label.resolve_label(mask)
            return snap_to_edge.compute_patch(mask, pixels, points, radius, label, is_positive)

        self.context.edit_queue.submit_edit(
            self.revision_name, compute_patch, prompt_label.on_applied
        )
