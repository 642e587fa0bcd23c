"""The dialog that asks for the reviewer's name before the first decision."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QInputDialog, QWidget

from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.state.app_state import AppState


def prompt_reviewer_name(
    main_window: QWidget, state: AppState, review_controller: ReviewController
) -> None:
    """Open the dialog over the active window. The decision that prompted it is not recorded."""
    dialog = QInputDialog(QApplication.activeWindow() or main_window)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Reviewer")
    dialog.setLabelText("Your name, which each of your decisions records:")

    def on_name_entered(name: str) -> None:
        review_controller.set_reviewer_name(name)
        if state.reviewer:
            state.show_message(f"Signing as {state.reviewer}. Now repeat your decision.")

    dialog.textValueSelected.connect(on_name_entered)
    dialog.open()
