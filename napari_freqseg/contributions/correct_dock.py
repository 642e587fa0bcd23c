"""The Correct dock, as napari instantiates it."""

from typing import Any

from napari_freqseg.features.correct.widgets.dock import CorrectDock
from napari_freqseg.workspace import Workspace


class CorrectWidget(CorrectDock):
    def __init__(self, napari_viewer: Any) -> None:
        workspace = Workspace.get_or_create(napari_viewer)
        super().__init__(
            viewer=workspace.viewer,
            state=workspace.state,
            toolbox=workspace.toolbox,
            open_controller=workspace.open_controller,
        )
