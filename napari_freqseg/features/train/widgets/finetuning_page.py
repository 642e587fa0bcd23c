"""The Fine-tune page: configure a run, monitor it, and accept or reject its model."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QProgressBar

from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.features.train.widgets.finetuning_form import FineTuningForm
from napari_freqseg.features.train.widgets.finetuning_result import FineTuningResultView
from napari_freqseg.widgets.controls import (
    create_button,
    create_collapsible,
    create_label,
    create_row,
)
from napari_freqseg.widgets.panels import Panel

if TYPE_CHECKING:
    from napari_freqseg.features.train.widgets.training_curves import TrainingCurves


class FineTuningPage(Panel):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(context.state)
        self._context = context
        self._controller = controller = context.finetuning
        self.form = FineTuningForm(context)
        self.status_label = create_label()
        self._progress_bar = QProgressBar()
        self.stop_button = create_button(
            "Stop", "The run can be resumed later, even after closing.", controller.stop_run
        )
        self.resume_button = create_button(
            "Resume",
            "Continue with the masks that the run started with.",
            lambda: self.run_with_error_handling(controller.resume_run),
            is_primary=True,
        )
        self.discard_button = create_button(
            "Discard", "Delete this unfinished run.", self._discard_run
        )
        self.result_view = FineTuningResultView(context)
        self.curves: TrainingCurves | None = None
        self._are_curves_requested = False
        self._running_row = create_row(self._progress_bar, self.stop_button)
        self._stopped_row = create_row(self.resume_button, self.discard_button)
        self._curves_section = create_collapsible("Training curves")
        self.add_widgets(self.form, self.status_label, self._running_row, self._stopped_row)
        self.add_widgets(self.result_view, self._curves_section)
        self.column_layout.addStretch()
        self.connect_signals(self._update_widgets, controller.changed)
        self.connect_signals(self._show_progress, controller.progress_changed)
        self._update_widgets()

    def _update_widgets(self) -> None:
        run, is_running = self._controller.run, self._controller.is_running
        is_finished = bool(run and run.result)
        self.form.setVisible(run is None)
        self.status_label.setVisible(run is not None and not is_finished)
        self._running_row.setVisible(is_running)
        self.stop_button.setEnabled(not self._controller.is_stopping)
        self._stopped_row.setVisible(run is not None and not is_running and not is_finished)
        self.result_view.setVisible(is_finished)
        if run and is_finished:
            self.result_view.show_run(run)
        self._show_progress()
        if self.curves and is_finished:
            self._curves_section.collapse(animate=False)
        elif self.curves:
            self._curves_section.expand(animate=False)
        elif run and not self._are_curves_requested:
            self._are_curves_requested = True
            self._context.executors.slow.submit(_import_curves_class, self._create_curves)

    def _show_progress(self) -> None:
        run, progress = self._controller.run, self._controller.progress
        if not self._controller.is_running:
            self.status_label.setText("A run on this study was stopped before it finished.")
        elif self._controller.is_stopping:
            self.status_label.setText("Stopping…")
        elif progress:
            self._progress_bar.setValue(round(100 * progress.fraction))
            remaining_time = _format_remaining_time(progress.remaining_seconds)
            self.status_label.setText(f"{progress.stage}{remaining_time}. Reviewing can continue.")
        curve_source = (run.result or progress) if run else None
        self._curves_section.setVisible(bool(curve_source and curve_source.curve))
        if self.curves and curve_source and curve_source.curve:
            self.curves.set_curve(curve_source.curve, curve_source.baseline_dice)

    def _create_curves(self, curves_class: type[TrainingCurves]) -> None:
        viewer, post_to_gui = self._context.viewer, self._context.executors.post_to_gui
        curves_class.create_incrementally(viewer, self.state, post_to_gui, self._add_curves)

    def _add_curves(self, curves: TrainingCurves) -> None:
        self.curves = curves
        self._curves_section.addWidget(curves)
        self._update_widgets()

    def _discard_run(self) -> None:
        if self.prompt_confirmation("Delete this unfinished run? Your masks are not affected."):
            self._controller.dismiss_run()


def _import_curves_class() -> type[TrainingCurves]:
    """Called on demand and off the GUI thread, because pyqtgraph is slow to import."""
    from napari_freqseg.features.train.widgets.training_curves import TrainingCurves

    return TrainingCurves


def _format_remaining_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds > 90:
        return f": about {round(seconds / 60)} min left"
    return f": about {max(5, 5 * round(seconds / 5))} s left"
