"""The Train dock, as napari instantiates it."""

from typing import Any

from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.features.train.widgets.dock import TrainDock
from napari_freqseg.workspace import Workspace


class TrainWidget(TrainDock):
    def __init__(self, napari_viewer: Any) -> None:
        workspace = Workspace.get_or_create(napari_viewer)
        context = TrainContext(
            viewer=workspace.viewer,
            state=workspace.state,
            executors=workspace.executors,
            autosave=workspace.autosave,
            navigator=workspace.navigator,
            open_controller=workspace.open_controller,
            model_controller=workspace.model_controller,
            finetuning=workspace.finetuning,
        )
        super().__init__(context)
