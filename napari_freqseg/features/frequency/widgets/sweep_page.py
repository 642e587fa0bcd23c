"""The Curve page: how the prediction changes as each frequency band is removed."""

from qtpy.QtCore import Qt

from freqseg.inspection import BandRemoval
from freqseg.plotting import FigurePanel
from freqseg.reports import create_sensitivity_chart, write_sensitivity_tables
from freqseg.spectra import PER_IMAGE, REMOVAL_TITLES
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.experiment_runner import ExperimentController, ExperimentRun
from napari_freqseg.features.frequency.figure_export import DataWriter
from napari_freqseg.features.frequency.widgets.check_list import CheckList
from napari_freqseg.features.frequency.widgets.experiment_progress import (
    ExperimentProgress,
    create_scope_box,
)
from napari_freqseg.features.frequency.widgets.page import Page
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.widgets.controls import (
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.plots import LineChartPlot

_PLACEHOLDER_TEXT = (
    "The blue button removes one frequency band after another, and plots how much the model's "
    "mask changes."
)


class SweepPage(Page):
    title = "Curve"
    tooltip = "Which frequencies the model relies on, in this image or the whole study."

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context)
        self.controller = ExperimentController[BandRemoval](context)
        self._model_list_key: object = None
        self._plotted_curves: object = None
        self.scope_box = create_scope_box()
        self.removal_box = create_combo_box("What is removed at each frequency.", lambda _: None)
        for removal_mode, title in REMOVAL_TITLES.items():
            self.removal_box.addItem(title, removal_mode)
        self.model_list = CheckList("The models to test together.", 54)
        self.model_list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.model_list.setSelectionMode(CheckList.SelectionMode.NoSelection)
        self.progress = ExperimentProgress(self.state, self.controller)
        self.plot = LineChartPlot(context.viewer, 180)
        self.plot.setToolTip("Minima are frequencies that the model needs. Shade: 95% interval.")
        self.summary_label = create_label()
        options_row = create_row(self.scope_box, self.removal_box)
        options_row.layout().setStretch(0, 2)
        options_row.layout().setStretch(1, 3)
        self.add_widgets(options_row, self.model_list, self.progress)
        self.column_layout.addWidget(self.plot, stretch=1)
        self.add_widgets(self.summary_label)
        self.connect_signals(self.refresh_page, self.controller.changed)

    def get_unavailable_reason(self) -> str:
        return "" if self.controller.run else super().get_unavailable_reason()

    def start_sweep(self) -> None:
        self._fill_model_list()
        if (active_case := self.state.active_case) is None:
            self.state.show_error("Open an image first.")
        elif reason := self.context.get_unavailable_reason():
            self.state.show_error(reason)
        elif not (models := self._get_checked_models()):
            self.state.show_error("Select a model to test.")
        else:
            experiment = BandRemoval(self.removal_box.currentData())
            run = ExperimentRun(experiment, active_case, self.scope_box.currentData())
            self.controller.start_run(run, models)

    def show_case(self, active_case: ActiveCase) -> None:
        self._fill_model_list()
        if (run := self.controller.run) is None:
            set_label_text(self.summary_label, _PLACEHOLDER_TEXT)
            return
        if self._plotted_curves is not run.curves:
            self._plotted_curves = run.curves
            self.plot.set_panel(create_sensitivity_chart(run.curves, run.experiment.mode))
        set_label_text(
            self.summary_label, "" if self.controller.is_running else _format_summary(run)
        )

    def get_figure_panels(self) -> list[FigurePanel]:
        if (run := self.controller.get_exportable_run()) and run.curves:
            return [create_sensitivity_chart(run.curves, run.experiment.mode)]
        return []

    def get_data_writer(self) -> DataWriter | None:
        if (run := self.controller.get_exportable_run()) is None:
            return None
        return lambda directory: write_sensitivity_tables(directory, run.curves, run.results)

    def _get_checked_models(self) -> list[SelectedModel]:
        models = self.context.model_controller.models
        return [models[source] for source in self.model_list.get_checked_keys()]

    def _fill_model_list(self) -> None:
        if (list_key := self.context.get_model_list_key()) == self._model_list_key:
            return
        self._model_list_key = list_key
        selected_model = self.context.model
        models = self.context.find_runnable_models().values()
        sorted_models = sorted(models, key=lambda model: model != selected_model)
        self.model_list.set_items(
            [(model.source, model.card.name) for model in sorted_models],
            [selected_model.source] if selected_model else [],
        )


def _format_summary(run: ExperimentRun[BandRemoval]) -> str:
    sentences = [f"{run.subject}: {REMOVAL_TITLES[run.experiment.mode].lower()}."]
    for model_name, points in run.curves.items():
        if run.experiment.mode == "band":
            minimum = min(points, key=lambda point: point.dice)
            band = minimum.step.band.format_range(PER_IMAGE)
            sentences.append(f"{model_name} changes most without {band} (Dice {minimum.dice:.2f}).")
        if truth := points[0].truth:
            sentences.append(
                f"Unfiltered, {model_name} has {truth.baseline_dice:.2f} with ground truth."
            )
    if run.curves:
        sentences.append("Dotted: the score of an all-foreground mask.")
    return " ".join([*sentences, *run.format_omissions()])
