"""The Review dock, as napari instantiates it."""

from typing import Any

from napari_freqseg.features.review.widgets.dock import ReviewDock
from napari_freqseg.workspace import Workspace


class ReviewWidget(ReviewDock):
    def __init__(self, napari_viewer: Any) -> None:
        workspace = Workspace.get_or_create(napari_viewer)
        super().__init__(
            viewer=workspace.viewer,
            state=workspace.state,
            executors=workspace.executors,
            canvas=workspace.canvas,
            maps=workspace.maps,
            autosave=workspace.autosave,
            navigator=workspace.navigator,
            open_controller=workspace.open_controller,
            review_controller=workspace.review_controller,
            status_counter=workspace.status_counter,
            stacks=workspace.stacks,
            actions=workspace.review_actions,
        )
