"""The interface of a mouse tool, and what a tool receives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from freqseg.correction import Point
from freqseg.errors import FreqsegError
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.edit_queue import AdjustableEdit, EditQueue, PatchFunction
from napari_freqseg.features.correct.guides import GuideOverlay
from napari_freqseg.features.correct.objects import ObjectController
from napari_freqseg.features.correct.refiner import RefinerController
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.app_state import AppState


@dataclass
class Gesture:
    """The mouse input from a button press to its release."""

    points: list[Point]
    """(row, column) in image pixels, starting with the press."""
    is_positive: bool
    """True for the left button, which adds; False for the right one, which removes."""
    screen_pixel_size: float
    """The size of one screen pixel in image pixels."""
    is_click: bool = True


@dataclass(frozen=True)
class ToolParameter:
    """The specification of a tool's slider."""

    title: str
    tooltip: str
    default_value: int
    min_value: int
    max_value: int


@dataclass(frozen=True)
class ToolContext:
    state: AppState
    edit_queue: EditQueue
    classes: ClassController
    objects: ObjectController
    refiner: RefinerController
    overlay: GuideOverlay
    study_executor: SerialExecutor


class Tool(ABC):
    """Converts gestures to mask edits. By default a drag draws its path."""

    id: ClassVar[str]
    key: ClassVar[str]
    title: ClassVar[str]
    tooltip: ClassVar[str]
    revision_name: ClassVar[str]
    """Stored with each revision that the tool creates; empty if it edits nothing."""
    parameter: ClassVar[ToolParameter | None] = None
    is_manual: ClassVar[bool] = False
    """Whether the refiner must preserve the pixels that the tool changes."""
    is_destructive: ClassVar[bool] = False
    """Whether a stray click discards work. Such a tool is deactivated when the case changes."""
    uses_refiner: ClassVar[bool] = False
    accepts_double_click: ClassVar[bool] = False

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.parameter_value = self.parameter.default_value if self.parameter else 0

    @property
    def active_case(self) -> ActiveCase:
        if self.context.state.active_case is None:
            raise FreqsegError("Open an image first.")
        return self.context.state.active_case

    @abstractmethod
    def apply_gesture(self, gesture: Gesture) -> None:
        """Submit the edit for a finished `gesture`. Raise FreqsegError if it is not usable."""

    def on_hover(self, point: Point) -> None:  # noqa: B027
        """Called when the mouse moves with no button down."""

    def on_press(self, gesture: Gesture) -> None:  # noqa: B027
        """Called at the start of `gesture`."""

    def on_drag(self, gesture: Gesture) -> None:
        """Called for each mouse move, once `gesture` is no longer a click."""
        self.context.overlay.set_polyline(gesture.points, is_positive=gesture.is_positive)

    def on_release(self, gesture: Gesture) -> None:
        self.context.overlay.set_polyline()
        self.apply_gesture(gesture)

    def on_parameter_changed(self, is_final: bool) -> None:  # noqa: B027
        """Called after `parameter_value` changes. `is_final` is False during a slider drag."""

    def reset_state(self) -> None:
        """Discard the guides, the preview and any unfinished edit."""
        self.context.overlay.set_polyline()
        self.context.overlay.set_circle(None)
        self.context.edit_queue.end_preview()


class RadiusTool(Tool):
    """Its parameter is a radius in screen pixels. A drag shows a preview of the edit."""

    _cursor_position: Point | None = None

    @abstractmethod
    def create_patch_function(self, gesture: Gesture) -> PatchFunction: ...

    def get_image_radius(self, gesture: Gesture) -> float:
        return max(self.parameter_value * gesture.screen_pixel_size, 2)

    def on_hover(self, point: Point) -> None:
        self._cursor_position = point
        self.context.overlay.set_circle(point, self.parameter_value)

    def on_parameter_changed(self, is_final: bool) -> None:
        self.context.overlay.set_circle(self._cursor_position, self.parameter_value)

    def on_drag(self, gesture: Gesture) -> None:
        self.on_hover(gesture.points[-1])
        self.context.edit_queue.submit_preview(self.create_patch_function(gesture))


class AdjustableTool(Tool):
    """Its latest edit can be adjusted until anything else changes the mask."""

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context)
        self._edit = AdjustableEdit()
        context.state.mask_changed.connect(self._on_mask_changed)

    def submit_adjustment(
        self,
        compute_patch: PatchFunction,
        is_final: bool = True,
        on_applied: Callable[[int], object] | None = None,
    ) -> None:
        """Replace the latest edit with `compute_patch`; only as a preview unless `is_final`."""
        compute_from_base = self._edit.wrap_patch_function(compute_patch)
        if is_final:
            self.context.edit_queue.submit_edit(self.revision_name, compute_from_base, on_applied)
        else:
            self.context.edit_queue.submit_preview(compute_from_base)

    def reset_state(self) -> None:
        super().reset_state()
        self._edit = AdjustableEdit()

    def _on_mask_changed(self) -> None:
        if self._edit.base_mask is not None and self.active_case.tool != self.revision_name:
            self._edit.is_finished = True
            self.reset_state()
