"""The Segment dock, as napari instantiates it."""

from typing import Any

from napari_freqseg.features.learning.panel import LearningPanel
from napari_freqseg.features.segment.widgets.dock import SegmentDock
from napari_freqseg.workspace import Workspace


class SegmentWidget(SegmentDock):
    def __init__(self, napari_viewer: Any) -> None:
        workspace = Workspace.get_or_create(napari_viewer)
        super().__init__(
            viewer=workspace.viewer,
            state=workspace.state,
            executors=workspace.executors,
            navigator=workspace.navigator,
            open_controller=workspace.open_controller,
            model_controller=workspace.model_controller,
            predictor=workspace.predictor,
            job=workspace.segmentation_job,
            stacks=workspace.stacks,
            propagation=workspace.propagation,
            playback=workspace.playback,
            slides=workspace.slides,
            image_view=workspace.image_view,
        )
        panel = LearningPanel(
            workspace.viewer,
            workspace.state,
            workspace.executors,
            workspace.model_controller,
            workspace.learning,
        )
        self.column_layout.insertWidget(self.column_layout.indexOf(self.model_selector) + 1, panel)
