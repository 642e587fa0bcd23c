"""Adding all docks to a viewer."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QDockWidget

from freqseg.inference import Worker
from freqseg.preferences import Preferences
from napari_freqseg.compat import get_main_window, suspend_settings_autosave
from napari_freqseg.contributions.toolbar import MainToolbar
from napari_freqseg.workspace import Workspace

PLUGIN_NAME = "napari-freqseg"
DOCK_NAMES = ("Segment", "Review", "Correct", "Frequency", "Train")
_DOCK_DELAY_MS = 200
"""After a case is displayed; enough for its mask to be predicted and drawn."""
_MAX_DOCK_DELAY_MS = 2000


def open_docks(
    viewer: Any,
    paths: Sequence[Path],
    worker: Worker | None = None,
    prefer_start_page: bool = False,
    defer_hidden_docks: bool = False,
) -> None:
    """Add the toolbar and the docks, and open `paths` or, if it is empty, the samples.

    With `prefer_start_page`, a user who has recent studies gets the start page instead. With
    `defer_hidden_docks`, the docks behind the first tab are added once the first case is displayed.
    """
    workspace = Workspace.get_or_create(viewer, worker)
    _add_docks(viewer, DOCK_NAMES[:1] if defer_hidden_docks else DOCK_NAMES)
    if defer_hidden_docks:
        timer = QTimer(workspace, singleShot=True, timeout=lambda: _add_docks(viewer, DOCK_NAMES))
        timer.start(_MAX_DOCK_DELAY_MS)
        workspace.state.active_case_changed.connect(
            lambda: timer.isActive() and timer.start(_DOCK_DELAY_MS)
        )
    toolbar = get_main_window(workspace.viewer).findChild(MainToolbar)
    toolbar = toolbar or MainToolbar(workspace, partial(show_dock, viewer))
    # Last, since reading on another thread would slow the construction of the docks.
    if paths:
        workspace.open_controller.open_paths(paths)
    elif prefer_start_page and Preferences.load_settings().recent_studies:
        toolbar.overviews.start_page.show_page()
    else:
        workspace.open_controller.open_samples()


def show_dock(viewer: Any, name: str) -> Any:
    """Raise the dock `name`, adding it if necessary, and return its widget."""
    frame, widget = _add_dock(viewer, name)
    frame.show()
    frame.raise_()
    return widget


def _add_docks(viewer: Any, names: Sequence[str]) -> None:
    """Add the docks `names` that are missing, behind the one that is in front."""
    frames = get_main_window(viewer).findChildren(QDockWidget)
    visible_names = [frame.windowTitle() for frame in frames if not frame.visibleRegion().isEmpty()]
    with suspend_settings_autosave():
        for name in names:
            _add_dock(viewer, name)
    show_dock(viewer, next((name for name in names if name in visible_names), names[0]))


def _add_dock(viewer: Any, name: str) -> tuple[Any, Any]:
    frame, widget = viewer.window.add_plugin_dock_widget(PLUGIN_NAME, name, tabify=True)
    frame.setWindowTitle(name)
    return frame, widget
