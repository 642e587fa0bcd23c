"""The views of a whole study that the toolbar opens. Each is built on first use."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt, QTimer

from napari_freqseg.compat import get_main_window, suspend_settings_autosave
from napari_freqseg.contributions.import_action import show_import_dialog
from napari_freqseg.features.start.start_page import StartPage
from napari_freqseg.workspace import Workspace

if TYPE_CHECKING:
    from napari_freqseg.features.gallery.widgets.gallery_window import GalleryWindow

_TABLE_DOCK_NAME = "Results"
_LAYOUT_DELAY_MS = 100
"""The image is fitted to the canvas after Qt has resized that."""


class Overviews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._table_dock: Any = None

    @cached_property
    def start_page(self) -> StartPage:
        workspace = self._workspace
        on_import = partial(show_import_dialog, workspace)
        return StartPage(workspace.viewer, workspace.state, workspace.open_controller, on_import)

    @cached_property
    def gallery(self) -> GalleryWindow:
        from napari_freqseg.features.gallery.widgets.gallery_window import GalleryWindow

        workspace = self._workspace
        return GalleryWindow(
            viewer=workspace.viewer,
            state=workspace.state,
            executors=workspace.executors,
            autosave=workspace.autosave,
            navigator=workspace.navigator,
            review_controller=workspace.review_controller,
            status_counter=workspace.status_counter,
        )

    def toggle_table(self) -> None:
        from napari_freqseg.features.gallery.widgets.results_table import ResultsTable

        workspace = self._workspace
        window = workspace.viewer.window
        if _TABLE_DOCK_NAME in window.dock_widgets:
            self._table_dock.setVisible(not self._table_dock.isVisible())
        else:
            # The table takes its height from the canvas, and not from the docks beside it.
            get_main_window(workspace.viewer).setCorner(
                Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea
            )
            table = ResultsTable(workspace.state, workspace.executors, workspace.navigator)
            with suspend_settings_autosave():
                self._table_dock = window.add_dock_widget(
                    table, name=_TABLE_DOCK_NAME, area="bottom"
                )
            self._table_dock.show()
        QTimer.singleShot(
            _LAYOUT_DELAY_MS, lambda: workspace.executors.post_to_gui(workspace.viewer.reset_view)
        )
