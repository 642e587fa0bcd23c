"""The view of an echo loop, and its end-diastolic and end-systolic frames."""

from functools import partial

from freqseg.evaluation import PHASES, VIEWS, ProtocolFrame
from freqseg.study import ImageLocation
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.features.review.measurements import MeasurementController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_combo_box, create_row
from napari_freqseg.widgets.panels import Panel

_PHASE_NAMES = {"ED": "end-diastole", "ES": "end-systole"}


class EchoPanel(Panel):
    def __init__(
        self, state: AppState, controller: MeasurementController, navigator: NavigationController
    ) -> None:
        super().__init__(state)
        self._controller, self._navigator = controller, navigator
        self._phase_frames: dict[str, ProtocolFrame] = {}
        self.view_box = create_combo_box(
            "A 4CH and a 2CH view of one patient, in one directory, give the biplane result.",
            partial(controller.set_echo_mark, "view"),
        )
        self.view_box.addItem("From the file name", "")
        for view in VIEWS:
            self.view_box.addItem(view, view)
        self.show_buttons, self.set_buttons = {}, {}
        for phase, name in _PHASE_NAMES.items():
            self.show_buttons[phase] = create_button(
                phase, f"Go to {name}.", partial(self._show_phase, phase)
            )
            self.set_buttons[phase] = create_button(
                f"Set {phase}",
                f"Use this frame as {name}.",
                partial(controller.set_echo_mark, "phase", phase),
            )
        self.reset_button = create_button(
            "Auto",
            "Take ED and ES from the area curve.",
            partial(controller.set_echo_mark, "phase", ""),
        )
        self.add_widgets(
            create_row("View", self.view_box, *self.show_buttons.values()),
            create_row(*self.set_buttons.values(), self.reset_button),
        )

    def update_controls(self) -> None:
        measurements = self._controller.measurements
        if measurements is None:
            return
        pairs = [pair for result in self._controller.results for pair in result.phase_pairs]
        # Prefer the displayed view.
        pairs.sort(key=lambda pair: all(frame.path != measurements.path for frame in pair))
        self._phase_frames = dict(zip(PHASES, pairs[0], strict=True)) if pairs else {}
        for phase, button in self.show_buttons.items():
            frame = self._phase_frames.get(phase)
            frame_index = frame.frame if frame else None
            button.setText(phase if frame_index is None else f"{phase}: frame {frame_index}")
            button.setEnabled(frame is not None)
        self.view_box.setCurrentIndex(self.view_box.findData(self._controller.marked_view))

    def _show_phase(self, phase: str) -> None:
        frame = self._phase_frames[phase]
        self._navigator.show_location(ImageLocation(frame.path, frame.frame))
