"""The Import action of the toolbar and the start page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari_freqseg.compat import get_main_window
from napari_freqseg.workspace import Workspace

if TYPE_CHECKING:
    from napari_freqseg.features.importing.dialog import ImportDialog


def show_import_dialog(workspace: Workspace) -> ImportDialog | None:
    """Open and return the dialog; return None during a second reading."""
    if workspace.state.query.reading != 1:
        workspace.state.show_error("End the second reading first: a preview would reveal masks.")
        return None
    from napari_freqseg.features.importing.dialog import ImportDialog  # Slow at start-up.

    dialog = ImportDialog(
        get_main_window(workspace.viewer),
        state=workspace.state,
        executors=workspace.executors,
        autosave=workspace.autosave,
        open_controller=workspace.open_controller,
    )
    dialog.open()
    return dialog
