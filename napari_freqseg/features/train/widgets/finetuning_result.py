"""The comparison of the old and the new model, with the cases that regressed."""

import numpy as np
from qtpy.QtCore import QModelIndex, Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel

import freqseg.plotting
from freqseg.finetuning import CaseDiceScores
from freqseg.images import IGNORE_LABEL
from freqseg.inference import Assessment
from freqseg.metrics import remap_class_labels
from freqseg.study import Case
from freqseg.tasks import ASSESS_IMAGE_TASK
from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.features.train.finetuning import FineTuningRun
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.widgets.controls import (
    LabelTable,
    convert_to_qimage,
    create_button,
    create_label,
    create_list_widget,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel

_MAX_REGRESSION_COUNT = 20
_THUMBNAIL_SIZE = 140
_SECONDARY_STYLE = "QPushButton { padding: 6px; }"
_LEGEND = "Left: old. Right: new. Green: correct. Orange: false positive. Blue: false negative."


class FineTuningResultView(Panel):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(context.state)
        self._context = context
        self._run: FineTuningRun | None = None
        self._regressed_cases: list[Case] = []
        self._selected_case: Case | None = None
        self.verdict_label = create_label()
        self.verdict_label.setStyleSheet("font-weight: bold;")
        self._statistics_label = create_label()
        self._table = LabelTable()
        self.accept_button = create_button(
            "Use the new model",
            "Cases that are neither edited nor reviewed are then predicted again.",
            lambda: self.run_with_error_handling(context.finetuning.activate_new_model),
            is_primary=True,
        )
        self.reject_button = create_button(
            "Keep the old", "The new model stays in its folder.", context.finetuning.dismiss_run
        )
        self._primary_style = self.accept_button.styleSheet()
        self._heading_label = create_label()
        self.regression_list = create_list_widget("Click a case to see both models' masks.", 76)
        self.regression_list.currentRowChanged.connect(self._show_regression)
        self.regression_list.clicked.connect(self._on_row_clicked)
        self.thumbnails = [QLabel(alignment=Qt.AlignmentFlag.AlignCenter) for _ in range(2)]
        self._thumbnail_panel = Panel(self.state)
        self._thumbnail_panel.add_widgets(create_row(*self.thumbnails), create_label(_LEGEND))
        self._messages_label = create_label()
        self._messages_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.add_widgets(
            self.verdict_label,
            self._statistics_label,
            self._table,
            create_row(self.accept_button, self.reject_button),
            self._heading_label,
            self.regression_list,
            self._thumbnail_panel,
            self._messages_label,
        )

    def show_run(self, run: FineTuningRun) -> None:
        if run is self._run or (result := run.result) is None:
            return
        self._run, self._regressed_cases, self._selected_case = run, [], None
        self.verdict_label.setText(result.verdict())
        set_label_text(self._statistics_label, result.fair.statistics() if result.fair else "")
        self._table.set_rows(result.format_table() if result.subsets else [])
        for button in (self.accept_button, self.reject_button):
            is_recommended = (button is self.accept_button) == result.is_recommended
            button.setStyleSheet(self._primary_style if is_recommended else _SECONDARY_STYLE)
        messages = [*result.messages, f"The new model is in {run.directory}"]
        self._messages_label.setText("\n".join(messages))
        for widget in (self._heading_label, self.regression_list, self._thumbnail_panel):
            widget.hide()
        if result.old_model and result.scores:
            self._context.executors.study.submit(
                lambda: result.find_regressions(run.study, _MAX_REGRESSION_COUNT),
                self._list_regressions,
                supersede_key=self,
            )

    def _list_regressions(self, regressions: list[tuple[Case, CaseDiceScores]]) -> None:
        self.regression_list.clear()
        self._regressed_cases = [case for case, _ in regressions]
        self.regression_list.addItems([f"{case.name}: {scores}" for case, scores in regressions])
        self.regression_list.setVisible(bool(regressions))
        heading = "Worst regressions" if regressions else "No test case regressed noticeably."
        set_label_text(self._heading_label, heading)

    def _on_row_clicked(self, index: QModelIndex) -> None:
        """Return to the current row's case, for which `currentRowChanged` is not emitted again."""
        requested_case = self._context.navigator.requested_case
        if requested_case is None or requested_case.id != self._regressed_cases[index.row()].id:
            self._show_regression(index.row())

    def _show_regression(self, row_index: int) -> None:
        if 0 <= row_index < len(self._regressed_cases):
            self._selected_case = self._regressed_cases[row_index]
            self._thumbnail_panel.hide()
            self._context.navigator.show_case(
                self._selected_case,
                on_shown=lambda: self.run_with_error_handling(self._request_thumbnails),
            )

    def _request_thumbnails(self) -> None:
        run, active_case = self._run, self.state.active_case
        # A blind second reader must not see predictions.
        if not (run and run.old_model_source and active_case and active_case.reading == 1):
            return
        old_model = SelectedModel.from_source(run.old_model_source)
        new_model = SelectedModel.from_source(str(run.directory))
        for model, label in zip((old_model, new_model), self.thumbnails, strict=True):
            self._request_thumbnail(active_case, model, new_model.card.classes, label)

    def _request_thumbnail(
        self,
        active_case: ActiveCase,
        model: SelectedModel,
        class_names: tuple[str, ...],
        label: QLabel,
    ) -> None:
        selected_case, executor = self._selected_case, self._context.executors.view
        pixels, ground_truth = active_case.pixels, active_case.saved_mask.class_labels
        if len(class_names) == 1:
            ground_truth = np.where(ground_truth == IGNORE_LABEL, ground_truth, ground_truth > 0)

        def render_thumbnail(assessment: Assessment) -> np.ndarray:
            mask = remap_class_labels(assessment.result.mask, model.card.classes, class_names)
            # Resolved in the call, so that opening the dock does not import the plotting code.
            return freqseg.plotting.render_error_overlay(
                pixels, mask, ground_truth, _THUMBNAIL_SIZE
            )

        def show_thumbnail(thumbnail: np.ndarray) -> None:
            if selected_case is self._selected_case:
                label.setPixmap(QPixmap.fromImage(convert_to_qimage(thumbnail)))
                self._thumbnail_panel.show()

        label.clear()
        executor.add_gui_callback(
            self._context.model_controller.submit_task(ASSESS_IMAGE_TASK, model, pixels, (), False),
            lambda assessment: executor.submit(
                lambda: render_thumbnail(assessment), show_thumbnail
            ),
        )
