"""The composition root of the correction feature: its controllers, tools and key actions."""

from functools import partial
from typing import Any

from psygnal import Signal

from freqseg.inference import Worker
from freqseg.study import RevisionOrigin
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.keys import KeyAction
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.executors import Executors
from napari_freqseg.features.correct.changes_overlay import ChangesOverlay
from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.cleanup import CleanupController
from napari_freqseg.features.correct.edit_queue import EditQueue
from napari_freqseg.features.correct.mouse_dispatcher import MouseDispatcher
from napari_freqseg.features.correct.objects import ObjectController
from napari_freqseg.features.correct.propagation import MaskPropagator
from napari_freqseg.features.correct.refiner import RefinerController
from napari_freqseg.features.correct.settings import CorrectionSettings
from napari_freqseg.features.correct.tools import TOOLS
from napari_freqseg.features.correct.tools.base import Tool, ToolContext
from napari_freqseg.features.correct.widgets.tool_overlay import ToolOverlay
from napari_freqseg.layers.canvas import NAPARI_TOOLS, MaskCanvas
from napari_freqseg.layers.maps import DifferenceOverlay
from napari_freqseg.state.app_state import AppState

_MANUAL_REVISION_NAMES = {
    *NAPARI_TOOLS.values(),
    RevisionOrigin.SCRIPT,
    *(tool.revision_name for tool in TOOLS if tool.is_manual),
}


class Toolbox:
    tool_changed = Signal()
    """The active tool or its parameter value has changed."""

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
        worker: Worker,
    ) -> None:
        self._canvas = canvas
        self._worker = worker
        edit_executor = executors.create_executor("correct")
        self.settings = CorrectionSettings()
        self._edit_queue = edit_queue = EditQueue(state, canvas, autosave, edit_executor)
        self.classes = ClassController(state, canvas, autosave, executors.study)
        self.refiner = RefinerController(
            state=state,
            edit_queue=edit_queue,
            classes=self.classes,
            worker=worker,
            edit_executor=edit_executor,
            study_executor=executors.study,
            manual_revision_names=_MANUAL_REVISION_NAMES,
        )
        self._dispatcher = MouseDispatcher(viewer, state, canvas, executors.post_to_gui)
        self._dispatcher.changed.connect(self.tool_changed.emit)
        self.overlay = ToolOverlay(viewer, state, canvas)
        self.objects = ObjectController(
            state=state,
            executors=executors,
            canvas=canvas,
            autosave=autosave,
            navigator=navigator,
            classes=self.classes,
            overlay=self.overlay,
            settings=self.settings,
        )
        difference = DifferenceOverlay(viewer, state, canvas, "Changes")
        self._changes = ChangesOverlay(state, executors, difference, self.settings)
        self._cleanup = CleanupController(state, edit_queue, self.classes, self.settings)
        self.propagator = MaskPropagator(
            viewer=viewer,
            state=state,
            canvas=canvas,
            autosave=autosave,
            navigator=navigator,
            open_controller=open_controller,
            edit_queue=edit_queue,
            classes=self.classes,
            refiner=self.refiner,
        )
        context = ToolContext(
            state,
            edit_queue,
            self.classes,
            self.objects,
            self.refiner,
            self.overlay,
            executors.study,
        )
        self._tools = {tool_class.id: tool_class(context) for tool_class in TOOLS}
        self.actions = {
            tool.id: KeyAction(
                tool.key, tool.title, tool.tooltip, partial(self.activate_tool, tool.id)
            )
            for tool in TOOLS
        } | self._create_command_actions()

    @property
    def is_busy(self) -> bool:
        return self._edit_queue.is_busy

    @property
    def active_tool(self) -> Tool | None:
        return self._dispatcher.active_tool

    @property
    def active_tool_id(self) -> str:
        """The id of the active tool, else the napari mode of the mask layer."""
        return self.active_tool.id if self.active_tool else self._dispatcher.napari_mode

    def activate_tool(self, tool_id: str) -> None:
        """Activate a tool of `TOOLS`, or the napari mode named `tool_id`."""
        if (tool := self._tools.get(tool_id)) is None:
            self._dispatcher.activate_napari_mode(tool_id)
            return
        if tool.uses_refiner:
            self.refiner.preload_network()
        self._dispatcher.activate_tool(tool)

    def set_parameter_value(self, value: int, is_final: bool = True) -> None:
        if (tool := self.active_tool) and (parameter := tool.parameter):
            tool.parameter_value = min(max(value, parameter.min_value), parameter.max_value)
            tool.on_parameter_changed(is_final)
            self.tool_changed.emit()

    def undo_edit(self) -> None:
        if (layer := self._canvas.mask.layer) is not None:
            layer.undo()

    def redo_edit(self) -> None:
        if (layer := self._canvas.mask.layer) is not None:
            layer.redo()

    def cancel_gesture(self) -> None:
        """Call while no mouse button is down: a dialog may have consumed the release event."""
        self._dispatcher.cancel_gesture()
        self._edit_queue.end_preview()

    def close(self) -> None:
        self._worker.close()

    def _step_parameter(self, direction: int) -> None:
        """Change the parameter by 20% of its value; `direction` is 1 or -1."""
        if tool := self.active_tool:
            step = max(tool.parameter_value // 5, 1)
            self.set_parameter_value(tool.parameter_value + direction * step)

    def _create_command_actions(self) -> dict[str, KeyAction]:
        cleanup, changes_field = self._cleanup, CorrectionSettings.model_fields["show_changes"]
        return {
            "fill_holes": KeyAction(
                "Shift+F", "Fill holes", "Fill what the class encloses.", cleanup.fill_holes
            ),
            "remove_islands": KeyAction(
                "Shift+Y",
                "Remove small islands",
                "Remove the small connected components of the class.",
                cleanup.remove_small_islands,
            ),
            "keep_largest": KeyAction(
                "Shift+I",
                "Keep largest",
                "Remove all but the largest object.",
                cleanup.keep_largest_object,
            ),
            "shrink": KeyAction(",", "Shrink", "Move the outline inwards.", cleanup.shrink_mask),
            "grow": KeyAction(".", "Grow", "Move the outline outwards.", cleanup.grow_mask),
            "show_changes": KeyAction(
                "Shift+C",
                changes_field.title or "",
                changes_field.description or "",
                self._changes.toggle_visibility,
            ),
            "propagate": KeyAction(
                "Shift+K",
                "Propagate to next frame",
                "Show the next frame, with this mask moved and fitted to it.",
                self.propagator.propagate_to_next_frame,
            ),
            "decrease": KeyAction(
                "9", "Decrease", "Lower the tool's slider.", partial(self._step_parameter, -1)
            ),
            "increase": KeyAction(
                "0", "Increase", "Raise the tool's slider.", partial(self._step_parameter, 1)
            ),
        }
