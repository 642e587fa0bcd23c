"""Tools that select pixels by their intensity, for thin or scattered structures."""

import numpy as np

from freqseg.correction import (
    DEFAULT_WAND_TOLERANCE,
    Click,
    Patch,
    Stroke,
    magic_wand,
    threshold_brush,
)
from napari_freqseg.features.correct.edit_queue import PatchFunction
from napari_freqseg.features.correct.prompt_labels import PromptLabel
from napari_freqseg.features.correct.tools.base import (
    AdjustableTool,
    Gesture,
    RadiusTool,
    ToolParameter,
)


class ThresholdBrush(RadiusTool):
    id = "threshold"
    key = "Shift+H"
    title = "Threshold"
    tooltip = (
        "Stroke along a structure. Only the pixels in the circle that resemble it are painted."
    )
    revision_name = "threshold brush"
    is_manual = True
    parameter = ToolParameter(
        "Radius",
        "The brush radius, in screen pixels.",
        default_value=20,
        min_value=3,
        max_value=150,
    )

    def create_patch_function(self, gesture: Gesture) -> PatchFunction:
        pixels, radius = self.active_case.displayed_pixels, self.get_image_radius(gesture)
        stroke = Stroke(list(gesture.points), gesture.is_positive)
        self._prompt_label = prompt_label = PromptLabel(self.context.classes, stroke, 0)
        return lambda mask: threshold_brush.compute_patch(
            mask, pixels, stroke.points, radius, prompt_label.resolve_label(mask), stroke.adds
        )

    def apply_gesture(self, gesture: Gesture) -> None:
        compute_patch = self.create_patch_function(gesture)
        self.context.edit_queue.submit_edit(
            self.revision_name, compute_patch, self._prompt_label.on_applied
        )


class MagicWand(AdjustableTool):
    id = "wand"
    key = "8"
    title = "Magic wand"
    tooltip = "Click a region of one colour. The slider then adjusts it. The right button removes."
    revision_name = "magic wand"
    is_destructive = True
    parameter = ToolParameter(
        "Tolerance",
        "The maximum difference from the clicked pixel, in 8-bit levels.",
        default_value=DEFAULT_WAND_TOLERANCE,
        min_value=0,
        max_value=128,
    )
    _click: tuple[Click, PromptLabel] | None = None

    def on_drag(self, gesture: Gesture) -> None:
        """Draw no path: only the first point is used."""

    def apply_gesture(self, gesture: Gesture) -> None:
        self.reset_state()
        click = Click(*gesture.points[0], gesture.is_positive)
        self._click = (click, PromptLabel(self.context.classes, click, 0))
        self.on_parameter_changed(is_final=True)

    def on_parameter_changed(self, is_final: bool) -> None:
        if self._click is None:
            return
        (click, prompt_label), tolerance = self._click, self.parameter_value
        pixels = self.active_case.displayed_pixels

        def compute_patch(mask: np.ndarray) -> Patch:
            label = prompt_label.resolve_label(mask)
            return magic_wand.compute_patch(mask, pixels, click[:2], tolerance, label, click.adds)

        self.submit_adjustment(compute_patch, is_final, prompt_label.on_applied)

    def reset_state(self) -> None:
        super().reset_state()
        self._click = None
