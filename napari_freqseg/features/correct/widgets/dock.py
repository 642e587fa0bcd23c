"""The Correct dock: smart clicks, contour tools, clean-up and napari's paint tools."""

from functools import partial
from itertools import batched
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QPaintEvent
from qtpy.QtWidgets import QLabel, QPushButton, QSizePolicy, QSlider, QSpinBox, QWidget
from superqt.utils import signals_blocked

from napari_freqseg.compat import focus_canvas
from napari_freqseg.controllers.keys import HIDE_KEY, KeyAction
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.features.correct.mouse_dispatcher import PAN_MODE
from napari_freqseg.features.correct.settings import CorrectionSettings
from napari_freqseg.features.correct.toolbox import Toolbox
from napari_freqseg.features.correct.tools import TOOLS
from napari_freqseg.features.correct.widgets.class_panel import ClassPanel
from napari_freqseg.features.correct.widgets.object_panel import ObjectPanel
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_collapsible,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.icons import create_tool_icon
from napari_freqseg.widgets.open_buttons import OpenButtons
from napari_freqseg.widgets.panels import Dock, Panel

NAPARI_MODES = {
    "paint": ("P", "Brush", "Paint the class. [ and ] change the brush size."),
    "erase": ("E", "Eraser", "Erase. [ and ] change the eraser size."),
    "fill": ("F", "Fill", "Click an area to fill it with the class."),
    "polygon": ("3", "Polygon", "Click each corner, and double-click to finish."),
    PAN_MODE: ("Z", "Pan", "Dragging pans the view. Choose Smart click to start correcting."),
}
"""The key, title and tooltip of each napari mode that has a button."""
_TOOL_IDS = [*(tool.id for tool in TOOLS), *NAPARI_MODES]
"""The first has a row of its own."""
_BUTTONS_PER_ROW = 3
_OTHER_KEYS = {
    "Ctrl+Z": "Undo; with Shift, redo",
    "Esc": "Cancel a drag, or deactivate the tool",
    "Space": "Pan, while held",
    HIDE_KEY: "Hide the overlays, while held",
    "- =": "Previous and next class or object",
    "M": "New object",
    "J K": "Previous and next case",
}
_CHANGES_LEGEND = "Blue: added. Orange: removed. Pink: relabelled."
# A border marks the active tool, so that colour is not the only cue.
_TOOL_BUTTON_STYLE = (
    "QPushButton { border: 2px solid transparent; padding: 3px 0; }"
    "QPushButton:checked { border-color: #e69f00; background: #60e69f00; font-weight: bold; }"
)


class CorrectDock(Dock):
    def __init__(
        self, *, viewer: Any, state: AppState, toolbox: Toolbox, open_controller: OpenController
    ) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._toolbox = toolbox
        self._actions = toolbox.actions | {
            mode: KeyAction(*texts, partial(toolbox.activate_tool, mode))
            for mode, texts in NAPARI_MODES.items()
        }
        self.buttons: dict[str, QPushButton] = {}
        self.class_panel = ClassPanel(viewer, state, toolbox.classes, toolbox.objects)
        self.object_panel = ObjectPanel(state, toolbox.objects, toolbox.classes, toolbox.settings)
        self._help_label = create_label()
        self._help_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._help_label.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 6)
        self._parameter_row = self._create_parameter_row()
        self._changes_legend = create_label()
        self._propagate_row = self._create_button_row("propagate")

        self._placeholder, self._body = Panel(state), Panel(state)
        self._placeholder.add_widgets(
            create_label("Open images to correct their masks."), OpenButtons(state, open_controller)
        )
        tool_rows = [_TOOL_IDS[:1], *batched(_TOOL_IDS[1:], _BUTTONS_PER_ROW, strict=False)]
        self._body.add_widgets(
            create_row("Class", self.class_panel.class_box),
            *(self._create_button_row(*tool_ids) for tool_ids in tool_rows),
            self._help_label,
            self._parameter_row,
            self.class_panel.instances_checkbox,
            self.object_panel,
            QLabel("<b>Clean up the class</b>"),
            self._create_button_row("fill_holes", "remove_islands"),
            self._create_button_row("keep_largest", "shrink", "grow"),
            QLabel("<b>Changes</b>"),
            self._create_changes_row(),
            self._changes_legend,
            self._propagate_row,
            self.class_panel,
            create_collapsible("All keys", create_label(self._format_key_list())),
            create_collapsible(
                "Advanced",
                self._create_size_row("morphology_step"),
                self._create_size_row("min_island_area"),
            ),
        )
        self.add_widgets(self._placeholder, self._body)
        self.column_layout.addStretch()
        for update_widgets, signal in (
            (self._update_visibility, state.active_case_changed),
            (self._update_tool_widgets, toolbox.tool_changed),
            (self._update_icons, viewer.events.theme),
            (self._update_changes_widgets, toolbox.settings.events.show_changes),
        ):
            self.connect_signals(update_widgets, signal)
            update_widgets()

    def paintEvent(self, event: QPaintEvent) -> None:
        # Not showEvent, which a dock behind another tab also receives.
        self._toolbox.refiner.preload_network()

    def _create_button_row(self, *action_ids: str) -> QWidget:
        for action_id in action_ids:
            action = self._actions[action_id]
            button = self.buttons[action_id] = create_button(
                action.title if action_id in _TOOL_IDS else _format_button_text(action),
                f"{action.title} ({action.key}): {action.tooltip}",
                partial(self._run_action, action),
            )
            if action_id in _TOOL_IDS:
                button.setCheckable(True)
                button.setStyleSheet(_TOOL_BUTTON_STYLE)
                button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        return create_row(*(self.buttons[action_id] for action_id in action_ids))

    def _create_parameter_row(self) -> QWidget:
        self.slider = QSlider(Qt.Orientation.Horizontal, focusPolicy=Qt.FocusPolicy.TabFocus)
        self.slider.valueChanged.connect(self._on_slider_changed)
        self.slider.sliderReleased.connect(self._on_slider_changed)
        self._parameter_title, self._parameter_value = QLabel(), QLabel(minimumWidth=26)
        row = create_row(self._parameter_title, self.slider, self._parameter_value)
        # The buttons below must not move when the row is hidden.
        policy = row.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        row.setSizePolicy(policy)
        return row

    def _create_changes_row(self) -> QWidget:
        action = self._actions["show_changes"]
        self._changes_checkbox = create_checkbox(
            _format_button_text(action), action.tooltip, lambda _: action.callback()
        )
        return create_row(
            self._changes_checkbox,
            create_button("Undo", "Ctrl+Z", self._toolbox.undo_edit),
            create_button("Redo", "Ctrl+Shift+Z", self._toolbox.redo_edit),
        )

    def _create_size_row(self, field_name: str) -> QWidget:
        field, settings = CorrectionSettings.model_fields[field_name], self._toolbox.settings
        spin_box = QSpinBox(maximum=1_000_000, suffix=" px", specialValueText="automatic")
        spin_box.setToolTip(field.description)
        spin_box.setValue(getattr(settings, field_name))
        spin_box.valueChanged.connect(lambda value: setattr(settings, field_name, value))
        return create_row(field.title or field_name, spin_box)

    def _format_key_list(self) -> str:
        title_by_key = {action.key: action.title for action in self._actions.values()} | _OTHER_KEYS
        return "\n".join(f"{key}\t{title}" for key, title in title_by_key.items())

    def _run_action(self, action: KeyAction) -> None:
        focus_canvas(self._viewer)
        action.callback()

    def _on_slider_changed(self) -> None:
        is_final = not self.slider.isSliderDown()
        self._toolbox.set_parameter_value(self.slider.value(), is_final)

    def _update_visibility(self) -> None:
        has_case = self.state.active_case is not None
        self._placeholder.setVisible(not has_case)
        self._body.setVisible(has_case)
        self._propagate_row.setVisible(self._toolbox.propagator.has_frames)

    def _update_tool_widgets(self) -> None:
        tool, tool_id = self._toolbox.active_tool, self._toolbox.active_tool_id
        for action_id, button in self.buttons.items():
            button.setChecked(action_id == tool_id)
        action = self._actions.get(tool_id)
        self._help_label.setText(f"{action.key}: {action.tooltip}" if action else "Choose a tool.")
        self._parameter_row.setVisible(bool(tool and tool.parameter))
        if tool and (parameter := tool.parameter):
            self._parameter_title.setText(parameter.title)
            self._parameter_value.setNum(tool.parameter_value)
            self._parameter_row.setToolTip(f"{parameter.tooltip} 9 lowers it and 0 raises it.")
            with signals_blocked(self.slider):
                self.slider.setRange(parameter.min_value, parameter.max_value)
                self.slider.setValue(tool.parameter_value)

    def _update_icons(self) -> None:
        for tool_id in _TOOL_IDS:
            self.buttons[tool_id].setIcon(create_tool_icon(tool_id, self._viewer.theme))

    def _update_changes_widgets(self) -> None:
        show_changes = self._toolbox.settings.show_changes
        self._changes_checkbox.setChecked(show_changes)
        set_label_text(self._changes_legend, _CHANGES_LEGEND if show_changes else "")


def _format_button_text(action: KeyAction) -> str:
    return f"{action.title} ({action.key.replace('Shift+', '⇧')})"
