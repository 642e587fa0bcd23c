"""Tools that send prompts to the refiner."""

import numpy as np

from freqseg.correction import Box, Click, Stroke, get_pixel_index
from freqseg.errors import FreqsegError
from napari_freqseg.features.correct.refiner import PROMPT_REVISION_NAMES
from napari_freqseg.features.correct.tools.base import Gesture, Tool

_MAX_INSTANCE_DISTANCE_PX = 20
"""A prompt within this many screen pixels of an instance applies to that instance."""


class SmartClick(Tool):
    id = "smart"
    key = "Shift+S"
    title = "Smart click"
    tooltip = "Click or stroke what is wrong. The left button adds, the right removes."
    revision_name = PROMPT_REVISION_NAMES[Click]
    uses_refiner = True
    accepts_double_click = True

    def apply_gesture(self, gesture: Gesture) -> None:
        points = gesture.points[:1] if gesture.is_click else gesture.points
        points = [
            point for point in points if get_pixel_index(point, self.active_case.labels.shape)
        ]
        if points:
            is_positive = gesture.is_positive
            self.context.refiner.submit_prompt(
                Click(*points[0], is_positive) if gesture.is_click else Stroke(points, is_positive),
                _MAX_INSTANCE_DISTANCE_PX * gesture.screen_pixel_size,
            )


class SmartBox(Tool):
    id = "box"
    key = "Shift+B"
    title = "Box"
    tooltip = "Drag a box around an object to outline it. The right button clears the box."
    revision_name = PROMPT_REVISION_NAMES[Box]
    uses_refiner = True

    def on_drag(self, gesture: Gesture) -> None:
        (top, left), (bottom, right) = gesture.points[0], gesture.points[-1]
        corners = [(top, left), (top, right), (bottom, right), (bottom, left), (top, left)]
        self.context.overlay.set_polyline(corners, is_positive=gesture.is_positive)

    def apply_gesture(self, gesture: Gesture) -> None:
        max_point = np.subtract(self.active_case.labels.shape, 1)
        start, end = np.clip([gesture.points[0], gesture.points[-1]], 0, max_point)
        if gesture.is_click or (start == end).any():
            raise FreqsegError("Drag a box around the object.")
        box = Box(tuple(start), tuple(end), gesture.is_positive)
        self.context.refiner.submit_prompt(box, max_distance=0)
