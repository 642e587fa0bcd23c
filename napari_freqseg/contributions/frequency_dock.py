"""The Frequency dock, as napari instantiates it."""

from typing import Any

from napari_freqseg.features.frequency.widgets.dock import FrequencyDock
from napari_freqseg.workspace import Workspace


class FrequencyWidget(FrequencyDock):
    def __init__(self, napari_viewer: Any) -> None:
        workspace = Workspace.get_or_create(napari_viewer)
        super().__init__(
            viewer=workspace.viewer,
            state=workspace.state,
            executors=workspace.executors,
            canvas=workspace.canvas,
            model_controller=workspace.model_controller,
            open_controller=workspace.open_controller,
        )
