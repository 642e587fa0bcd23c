"""Tools that replace an outline with a smooth shape, which stays adjustable."""

import numpy as np

from freqseg.correction import (
    DEFAULT_HARMONICS,
    Ellipse,
    Patch,
    Point,
    draw_ellipse,
    fit_ellipse,
    get_label_at,
    smooth,
)
from freqseg.errors import FreqsegError
from napari_freqseg.features.correct.guides import HANDLE_RADIUS_PX
from napari_freqseg.features.correct.tools.base import (
    AdjustableTool,
    Gesture,
    ToolParameter,
)

_HANDLE_HIT_RADIUS_PX = 2.5 * HANDLE_RADIUS_PX


class FitEllipse(AdjustableTool):
    id = "ellipse"
    key = "Shift+E"
    title = "Ellipse"
    tooltip = "Click an object to make it an ellipse, or drag a new one. Then move its handles."
    revision_name = "ellipse"
    _ellipse: Ellipse | None = None
    _handle_index: int | None = None
    _object_point: Point | None = None
    """A point in the object that the ellipse replaces."""
    _label = 1

    def on_press(self, gesture: Gesture) -> None:
        self._handle_index = None
        if self._ellipse:
            distances = np.linalg.norm(self._ellipse.handles - gesture.points[0], axis=1)
            if distances.min() <= _HANDLE_HIT_RADIUS_PX * gesture.screen_pixel_size:
                self._handle_index = int(distances.argmin())

    def on_drag(self, gesture: Gesture) -> None:
        self._show_guides(self._compute_dragged_ellipse(gesture))

    def apply_gesture(self, gesture: Gesture) -> None:
        if self._handle_index is None:
            self._start_ellipse(self.active_case.labels, gesture)
        if not gesture.is_click:
            self._ellipse = self._compute_dragged_ellipse(gesture)
        if (ellipse := self._ellipse) is None:
            return
        self._show_guides(ellipse)
        classes, label, point = self.context.classes, self._label, self._object_point
        has_instances = classes.has_instances
        self.submit_adjustment(
            lambda mask: draw_ellipse.compute_patch(mask, ellipse, label, point, has_instances),
            on_applied=lambda _: None if point else classes.select_label(label),
        )

    def reset_state(self) -> None:
        super().reset_state()
        self._ellipse = self._handle_index = self._object_point = None

    def _start_ellipse(self, mask: np.ndarray, gesture: Gesture) -> None:
        self.reset_state()
        classes = self.context.classes
        self._label = classes.get_next_label(mask) or classes.selected_label
        if gesture.is_click:
            point = gesture.points[0]
            if not get_label_at(mask, point):
                raise FreqsegError("Click inside an object, or drag to draw a new ellipse.")
            self._ellipse, self._object_point = (
                fit_ellipse(mask, point, classes.has_instances),
                point,
            )

    def _compute_dragged_ellipse(self, gesture: Gesture) -> Ellipse:
        start, end = np.array(gesture.points[0]), np.array(gesture.points[-1])
        if self._ellipse and self._handle_index is not None:
            position = self._ellipse.handles[self._handle_index] + end - start
            return self._ellipse.move_handle(self._handle_index, tuple(position))
        radii = np.maximum(np.abs(end - start) / 2, 0.5)
        return Ellipse(tuple((start + end) / 2), tuple(radii))

    def _show_guides(self, ellipse: Ellipse) -> None:
        outline = ellipse.sample_outline()
        self.context.overlay.set_polyline(np.vstack([outline, outline[:1]]), ellipse.handles)


class Smooth(AdjustableTool):
    id = "smooth"
    key = "Shift+O"
    title = "Smooth"
    tooltip = "Move the slider to smooth the class. Click an object to smooth only that."
    revision_name = "smoothing"
    is_destructive = True
    parameter = ToolParameter(
        "Harmonics",
        "How many Fourier harmonics of the outline are kept. One gives an ellipse.",
        default_value=DEFAULT_HARMONICS,
        min_value=1,
        max_value=60,
    )
    _object_point: Point | None = None
    """A point in the only object to smooth."""

    def on_drag(self, gesture: Gesture) -> None:
        """Draw no path: only the first point is used."""

    def apply_gesture(self, gesture: Gesture) -> None:
        self.reset_state()
        if get_label_at(self.active_case.labels, gesture.points[0]):
            self._object_point = gesture.points[0]
        self.on_parameter_changed(is_final=True)

    def on_parameter_changed(self, is_final: bool) -> None:
        classes, harmonics, point = self.context.classes, self.parameter_value, self._object_point
        has_instances = classes.has_instances

        def compute_patch(mask: np.ndarray, label: int | None = None) -> Patch:
            return smooth.compute_patch(mask, harmonics, label, point, has_instances)

        self.submit_adjustment(
            compute_patch if point else classes.restrict_to_selected_class(compute_patch), is_final
        )

    def reset_state(self) -> None:
        super().reset_state()
        self._object_point = None
