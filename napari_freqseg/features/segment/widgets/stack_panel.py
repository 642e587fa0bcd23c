"""The controls for a video, cine loop or volume. Hidden unless the active case is a frame."""

from pathlib import Path

from qtpy.QtWidgets import QSpinBox

from freqseg.images import probe
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.playback import PlaybackController
from napari_freqseg.controllers.propagation import PropagationController
from napari_freqseg.controllers.stacks import StackController
from napari_freqseg.executors import Executors
from napari_freqseg.features.segment.widgets.area_plot import AreaPlotPanel
from napari_freqseg.features.segment.widgets.timeline import TimelinePanel
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_row
from napari_freqseg.widgets.panels import Panel

_MASK_FORMATS = "TIFF (*.tif);;NIfTI (*.nii.gz);;OME-Zarr (*.zarr)"


class StackPanel(Panel):
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        navigator: NavigationController,
        stacks: StackController,
        propagation: PropagationController,
        playback: PlaybackController,
    ) -> None:
        super().__init__(state)
        self._stacks = stacks
        self._path: Path | None = None
        self.first_frame_box = QSpinBox(toolTip="First frame")
        self.last_frame_box = QSpinBox(toolTip="Last frame")
        self.segment_button = create_button(
            "Segment frames", "Segment this range in the background.", self._segment_frames
        )
        self.save_button = create_button(
            "Save masks…", "The masks of all frames, with corrections.", self._save_masks
        )
        self.area_panel = AreaPlotPanel(state, executors, navigator, stacks)
        self.timeline_panel = TimelinePanel(
            state, executors, propagation, playback, self._get_frames
        )
        self.add_widgets(
            create_row("Frames", self.first_frame_box, "to", self.last_frame_box),
            create_row(self.segment_button, self.save_button),
            self.timeline_panel,
            self.area_panel,
        )
        for box in (self.first_frame_box, self.last_frame_box):
            box.valueChanged.connect(self.timeline_panel.timeline.update)
        self.connect_signals(self._update_panel, state.active_case_changed)
        self.hide()
        executors.post_to_gui(self._update_panel)

    def _update_panel(self) -> None:
        frame = self._stacks.active_frame
        self.setVisible(frame is not None)
        if frame and frame.case.stack_path != self._path:
            self._path = frame.case.stack_path
            last_index = probe(self._path).frames - 1
            for box, value in ((self.first_frame_box, 0), (self.last_frame_box, last_index)):
                box.setMaximum(last_index)
                box.setValue(value)
            self.area_panel.update_plot()
            self.timeline_panel.update_timeline()

    def _get_frames(self) -> range:
        first_frame, last_frame = sorted(
            (self.first_frame_box.value(), self.last_frame_box.value())
        )
        return range(first_frame, last_frame + 1)

    def _segment_frames(self) -> None:
        self.run_with_error_handling(lambda: self._stacks.segment_frames(self._get_frames()))

    def _save_masks(self) -> None:
        if path := self.prompt_save_path("Save the masks", "masks.tif", _MASK_FORMATS):
            self.run_with_error_handling(lambda: self._stacks.save_masks(path))
