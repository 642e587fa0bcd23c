"""Widgets of the pages that run an experiment on the image or the study."""

from qtpy.QtWidgets import QComboBox, QProgressBar

from napari_freqseg.features.frequency.experiment_runner import ExperimentController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_combo_box, create_row
from napari_freqseg.widgets.panels import Panel


class ExperimentProgress(Panel):
    """Visible only during a run."""

    def __init__(self, state: AppState, controller: ExperimentController) -> None:
        super().__init__(state)
        self._controller = controller
        self._bar = QProgressBar(format="%v of %m")
        self.stop_button = create_button(
            "Stop", "Stop, and keep the finished cases.", controller.stop_run
        )
        self.add_widgets(create_row(self._bar, self.stop_button))
        self.connect_signals(self._update_bar, controller.changed)
        self.hide()

    def _update_bar(self) -> None:
        self.setVisible(self._controller.is_running)
        if run := self._controller.run:
            # A maximum of 0 would make the bar a busy indicator.
            self._bar.setMaximum(max(1, len(run.jobs)))
            self._bar.setValue(run.finished_count)


def create_scope_box() -> QComboBox:
    """Return a combo box whose data is whether to run on the whole study."""
    box = create_combo_box("The images to test.", lambda _: None)
    box.addItem("This image", False)
    box.addItem("Whole study", True)
    return box
