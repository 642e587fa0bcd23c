"""The toolbar's selector of the active tool."""

from typing import Any

from napari_freqseg.features.correct.toolbox import Toolbox
from napari_freqseg.features.correct.tools import TOOLS
from napari_freqseg.features.correct.widgets.dock import NAPARI_MODES
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_combo_box
from napari_freqseg.widgets.icons import create_tool_icon
from napari_freqseg.widgets.panels import Panel

_ACTIVE_STYLE = "QComboBox { border: 2px solid #e69f00; }"


class ToolSelector(Panel):
    def __init__(self, viewer: Any, state: AppState, toolbox: Toolbox) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._toolbox = toolbox
        self.tool_box = create_combo_box("The active tool.", toolbox.activate_tool)
        self.tool_box.setPlaceholderText("No tool")
        self.tool_box.setStyleSheet(_ACTIVE_STYLE)
        self.tool_box.setMinimumContentsLength(14)
        self.tool_box.setMaxVisibleItems(len(TOOLS) + len(NAPARI_MODES))
        for tool in TOOLS:
            self.tool_box.addItem(f"{tool.title} ({tool.key})", tool.id)
        for mode, (key, title, _) in NAPARI_MODES.items():
            self.tool_box.addItem(f"{title} ({key})", mode)
        self.add_widgets(self.tool_box)
        self.connect_signals(
            self._update_selection, toolbox.tool_changed, state.active_case_changed
        )
        self.connect_signals(self._update_icons, viewer.events.theme)
        self._update_icons()
        self._update_selection()

    def _update_icons(self) -> None:
        for index in range(self.tool_box.count()):
            icon = create_tool_icon(self.tool_box.itemData(index), self._viewer.theme)
            self.tool_box.setItemIcon(index, icon)

    def _update_selection(self) -> None:
        self.tool_box.setCurrentIndex(self.tool_box.findData(self._toolbox.active_tool_id))
