"""The buttons that open images and studies."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog

from freqseg.preferences import Preferences
from freqseg.study import is_study
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_button, create_row
from napari_freqseg.widgets.panels import Panel


class OpenButtons(Panel):
    def __init__(self, state: AppState, open_controller: OpenController) -> None:
        super().__init__(state)
        self._open_controller = open_controller
        self.directory_button = create_button(
            "Open folder…", "A folder of images, or a study.", self._open_directory
        )
        self.files_button = create_button(
            "Open files…", "Images, DICOM files or videos.", self._open_files
        )
        last_study = Path(Preferences.load_settings().last_study)
        self.resume_button = create_button(
            "Continue",
            "Return to the case that was open last.",
            lambda: open_controller.open_paths([last_study]),
        )
        self.add_widgets(create_row(self.directory_button, self.files_button, self.resume_button))
        self.resume_button.setVisible(last_study.is_absolute() and is_study(last_study))

    def _open_directory(self) -> None:
        if directory := self.prompt_directory("Open a folder of images, or a study"):
            self._open_controller.open_paths([directory])

    def _open_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Open images")[0]:
            self._open_controller.open_paths([Path(name) for name in names])
