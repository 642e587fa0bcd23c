"""The Review dock: navigate the cases and record a decision on each, by keyboard."""

from collections.abc import Mapping
from typing import Any

from qtpy.QtWidgets import QLineEdit, QWidget

from napari_freqseg.compat import focus_canvas
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.keys import KeyAction
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.controllers.stacks import StackController
from napari_freqseg.controllers.status_counts import StatusCounter
from napari_freqseg.executors import Executors
from napari_freqseg.features.review.widgets.calibration_panel import CalibrationPanel
from napari_freqseg.features.review.widgets.case_list import CaseList
from napari_freqseg.features.review.widgets.history_panel import HistoryPanel
from napari_freqseg.features.review.widgets.measurements_panel import MeasurementsPanel
from napari_freqseg.features.review.widgets.report_button import ReportButton
from napari_freqseg.features.review.widgets.second_reading_panel import SecondReadingPanel
from napari_freqseg.features.review.widgets.study_panel import StudyPanel
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.maps import MapOverlays
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_collapsible,
    create_row,
)
from napari_freqseg.widgets.ood_warning import OutOfDistributionWarning
from napari_freqseg.widgets.open_buttons import OpenButtons
from napari_freqseg.widgets.panels import Dock


class ReviewDock(Dock):
    def __init__(
        self,
        *,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        maps: MapOverlays,
        autosave: AutosaveController,
        navigator: NavigationController,
        open_controller: OpenController,
        review_controller: ReviewController,
        status_counter: StatusCounter,
        stacks: StackController,
        actions: Mapping[str, KeyAction],
    ) -> None:
        super().__init__(state)
        self._navigator = navigator
        self.name_field = QLineEdit(state.reviewer, placeholderText="Your name")
        self.name_field.textChanged.connect(review_controller.set_reviewer_name)
        self.case_list = CaseList(viewer, state, executors.thumbnails, navigator, status_counter)
        self.buttons = {
            name: create_button(
                f"{action.title} ({action.key})", action.tooltip, action.callback, name == "approve"
            )
            for name, action in actions.items()
        }
        self.comment_field = QLineEdit(placeholderText="Comment on this case", maxLength=10_000)
        self.comment_field.textEdited.connect(review_controller.set_unsaved_comment)
        self.comment_field.editingFinished.connect(review_controller.save_comment)
        for field in (self.name_field, self.comment_field):
            field.returnPressed.connect(lambda: focus_canvas(viewer))
        self.calibration_panel = CalibrationPanel(viewer, state, canvas, autosave, open_controller)
        self.measurements_panel = MeasurementsPanel(
            viewer, state, executors, canvas, navigator, stacks, self.calibration_panel
        )
        self.history_panel = HistoryPanel(state, executors, maps, review_controller)
        self.second_reading_panel = SecondReadingPanel(
            state, executors, maps, open_controller, review_controller
        )
        self.study_panel = StudyPanel(state, open_controller)
        self.report_button = ReportButton(state, executors.post_to_gui, open_controller)
        self.open_buttons = OpenButtons(state, open_controller)
        self.relink_button = create_button(
            "Find images…", "Locate images that have moved.", self.study_panel.find_images
        )
        # Widgets whose height varies by case are below the buttons, so that one verdict never
        # moves under the cursor in place of another.
        self.add_widgets(
            self.open_buttons,
            create_row("Reviewer", self.name_field, self.report_button),
            self._create_button_row("approve", "no finding"),
            self._create_button_row("needs correction", "unreadable"),
            self._create_button_row("undo decision", "previous", "next"),
        )
        self.column_layout.addWidget(self.case_list, stretch=1)
        self.add_widgets(
            self.relink_button,
            OutOfDistributionWarning(state),
            self.comment_field,
            self.measurements_panel,
            create_collapsible("History", self.history_panel),
            create_collapsible("Second reading", self.second_reading_panel),
            create_collapsible("Study", self.study_panel),
        )
        self.connect_signals(self._update_comment, state.active_case_changed)
        self.connect_signals(self._update_buttons, state.study_changed, state.active_case_changed)
        self.connect_signals(self._update_name, review_controller.name_changed)
        self._update_comment()
        self._update_buttons()

    def _create_button_row(self, *action_names: str) -> QWidget:
        return create_row(*(self.buttons[name] for name in action_names))

    def _update_comment(self) -> None:
        active_case = self.state.active_case
        self.comment_field.setEnabled(active_case is not None)
        self.comment_field.setText(active_case.comment if active_case else "")

    def _update_buttons(self) -> None:
        self.open_buttons.setVisible(self.state.study is None)
        self.relink_button.setVisible(self._navigator.is_image_missing)

    def _update_name(self) -> None:
        if self.name_field.text().strip() != self.state.reviewer:
            self.name_field.setText(self.state.reviewer)
