"""The toolbar: the top-level actions, and what reviewing needs beside any dock."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QPushButton, QToolBar, QWidget

from napari_freqseg.compat import focus_canvas, get_layer_docks, get_main_window
from napari_freqseg.contributions.import_action import show_import_dialog
from napari_freqseg.contributions.overviews import Overviews
from napari_freqseg.features.correct.widgets.class_panel import ClassPanel
from napari_freqseg.features.correct.widgets.tool_selector import ToolSelector
from napari_freqseg.features.review.widgets.report_button import ReportButton
from napari_freqseg.features.toolbar.scale_bar import ScaleBar
from napari_freqseg.features.toolbar.status_panel import CaseStatusPanel
from napari_freqseg.widgets.controls import create_button
from napari_freqseg.workspace import Workspace


class MainToolbar(QToolBar):
    def __init__(self, workspace: Workspace, show_dock: Callable[[str], Any]) -> None:
        """`show_dock` raises the dock of that name and returns its widget."""
        super().__init__("FreqSeg", objectName="FreqSeg toolbar", movable=False)
        self._viewer = viewer = workspace.viewer
        self._show_dock = show_dock
        self.setStyleSheet("QToolBar { spacing: 4px; padding: 3px; }")
        state, toolbox = workspace.state, workspace.toolbox
        self.buttons: dict[str, QPushButton] = {}
        self.report_button = ReportButton(
            state, workspace.executors.post_to_gui, workspace.open_controller
        )
        self.status_panel = CaseStatusPanel(state, workspace.status_counter, workspace.predictor)
        self.tool_selector = ToolSelector(workspace.viewer, state, toolbox)
        self._class_panel = ClassPanel(viewer, state, toolbox.classes, toolbox.objects)
        self._class_panel.setParent(self)
        self._class_panel.hide()  # Only its class box is displayed.
        self.class_box = self._class_panel.class_box
        self.scale_bar = ScaleBar(viewer, state, workspace.canvas)
        overviews = self.overviews = Overviews(workspace)

        self._add_button(
            "Open", "Images, recent studies and samples.", lambda: overviews.start_page.show_page()
        )
        self._add_button(
            "Import", "Open a dataset, or add masks.", lambda: show_import_dialog(workspace)
        )
        self._add_button("Export", "Write the signed-off masks for other tools.", self._show_export)
        self.addWidget(self.report_button)
        self.addSeparator()
        self._add_button(
            "Gallery", "Review a page of cases at once.", lambda: overviews.gallery.show_gallery()
        )
        self._add_button("Table", "Show or hide all cases' results.", overviews.toggle_table)
        self._add_button(
            "Layers", "Show or hide napari's layer controls.", self._toggle_layer_docks
        )
        self.addWidget(self.status_panel)
        self._add_fixed_widget(self.class_box, 150)
        self._add_fixed_widget(self.tool_selector, 220)
        self._add_button("Undo", "Undo the last edit (Ctrl+Z).", toolbox.undo_edit)
        for name in ("approve", "next"):
            action = workspace.review_actions[name]
            title = f"{action.title} ({action.key})"
            self._add_button(title, action.tooltip, action.callback, is_primary=name == "approve")
        get_main_window(viewer).addToolBar(self)

    def _add_button(
        self, title: str, tooltip: str, callback: Callable[[], object], is_primary: bool = False
    ) -> None:
        def on_clicked() -> None:
            focus_canvas(self._viewer)
            callback()

        self.buttons[title] = create_button(title, tooltip, on_clicked, is_primary)
        self.addWidget(self.buttons[title])

    def _add_fixed_widget(self, widget: QWidget, width: int) -> None:
        widget.setFixedWidth(width)
        self.addWidget(widget)

    def _show_export(self) -> None:
        dock = self._show_dock("Train")
        dock.tabs.setCurrentWidget(dock.export_page)

    def _toggle_layer_docks(self) -> None:
        docks = get_layer_docks(self._viewer)
        is_visible = any(dock.isVisible() for dock in docks)
        for dock in docks:
            dock.setVisible(not is_visible)
