"""The Knock-out page: switch off parts of the network, and see the mask and its Dice change."""

from qtpy.QtWidgets import QVBoxLayout

from freqseg.evaluation import SensitivityPoint
from freqseg.inspection import KnockOut, join_selectors
from freqseg.plotting import FigurePanel
from freqseg.reports import write_knockout_tables
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.experiment_runner import ExperimentController, ExperimentRun
from napari_freqseg.features.frequency.figure_export import DataWriter
from napari_freqseg.features.frequency.probe import Intervention, ProbeController
from napari_freqseg.features.frequency.widgets.experiment_progress import (
    ExperimentProgress,
    create_scope_box,
)
from napari_freqseg.features.frequency.widgets.page import Page, create_readout_label
from napari_freqseg.features.frequency.widgets.switch_grid import SwitchGrid
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.widgets.controls import (
    LabelTable,
    create_button,
    create_label,
    create_row,
    set_label_text,
)


class KnockOutPage(Page):
    title = "Knock-out"
    tooltip = "Switch off parts of the network, and see how its prediction changes."

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context)
        self.probe = ProbeController(context)
        self.controller = ExperimentController[KnockOut](context)
        self._listed_model: SelectedModel | None = None
        self._displayed_curves: object = None
        self._title_by_switch: dict[str, str] = {}
        self.switch_grid = SwitchGrid(())
        self._grid_layout = QVBoxLayout()
        self.column_layout.addLayout(self._grid_layout)
        self.score_label = create_readout_label()
        self.scope_box = create_scope_box()
        self.run_button = create_button(
            "Test each switch",
            "Turn off each switch in turn, and also the combination that is off above.",
            self._start_run,
        )
        self.progress = ExperimentProgress(self.state, self.controller)
        self.table = LabelTable(
            "Dice: with the intact network's mask. Δ truth: the change of Dice with ground truth; "
            "a star if its 95% interval excludes 0."
        )
        self.summary_label = create_label()
        self.add_widgets(self.score_label, create_row(self.scope_box, self.run_button))
        self.add_widgets(self.progress, self.table, self.summary_label)
        self.column_layout.addStretch()
        self.connect_signals(self._show_probe_result, self.probe.changed)
        self.connect_signals(self.refresh_page, self.controller.changed)

    def get_unavailable_reason(self) -> str:
        model = self.context.model
        if model and not model.card.create_network_config().get_switches():
            return (
                f"{model.card.name} has no modules to switch off; FBNet, FreqMamba-Net and "
                "RPFeaNet have. Network shows its layers, and Probe and Curve test its frequencies."
            )
        return super().get_unavailable_reason()

    def clear_results(self) -> None:
        self.probe.clear_results()

    def on_deactivated(self) -> None:
        self.probe.cancel_requests()

    def show_case(self, active_case: ActiveCase) -> None:
        if (model := self.context.model) is None:
            return
        if model != self._listed_model:
            self._replace_switch_grid(model)
        if selectors := self.switch_grid.get_selectors():
            if self.probe.result is None and not self.probe.is_busy:
                self.score_label.setText("Running the model…")
            self.probe.request_probe(active_case, model, Intervention(knock_out=selectors))
        else:
            self.probe.clear_results()
            self.context.side_panels.remove_layers()
            self.score_label.setText("Clear a box to see the prediction without that part.")
        self._show_run()

    def get_figure_panels(self) -> list[FigurePanel]:
        result = self.probe.result
        return [result.mask_panel, result.difference_panel] if result else []

    def get_data_writer(self) -> DataWriter | None:
        if (run := self.controller.get_exportable_run()) is None:
            return None
        return lambda directory: write_knockout_tables(directory, _get_points(run), run.results)

    def _replace_switch_grid(self, model: SelectedModel) -> None:
        self._listed_model = model
        self.switch_grid.hide()
        self.switch_grid.deleteLater()
        switches = model.card.create_network_config().get_switches()
        self._title_by_switch |= {switch.name: switch.title for switch in switches}
        self.switch_grid = SwitchGrid(switches)
        self.switch_grid.changed.connect(self.refresh_page)
        self._grid_layout.addWidget(self.switch_grid)

    def _start_run(self) -> None:
        if (active_case := self.state.active_case) and (model := self.context.model):
            steps = list(KnockOut.from_card(model.card).steps)
            if selectors := self.switch_grid.get_selectors():
                steps.append(join_selectors(selectors))
            experiment = KnockOut.from_card(model.card, steps)
            run = ExperimentRun(experiment, active_case, self.scope_box.currentData())
            self.controller.start_run(run, [model])

    def _show_probe_result(self) -> None:
        self.show_probe_result(self.probe.result, self.score_label, "Knocked out", "intact")

    def _show_run(self) -> None:
        run, is_running = self.controller.run, self.controller.is_running
        self.run_button.setEnabled(not is_running)
        if run and run.curves is not self._displayed_curves:
            self._displayed_curves = run.curves
            self.table.set_rows(_format_rows(_get_points(run), self._title_by_switch))
        set_label_text(self.summary_label, _format_summary(run) if run and not is_running else "")


def _get_points(run: ExperimentRun[KnockOut]) -> list[SensitivityPoint[str]]:
    return next(iter(run.curves.values()), [])


def _format_rows(
    points: list[SensitivityPoint[str]], title_by_switch: dict[str, str]
) -> list[list[str]]:
    rows = [["Off", "Dice", *(["Δ truth"] if points[0].truth else [])]] if points else []
    for point in points:
        rows.append([title_by_switch.get(point.step, point.step), f"{point.dice:.4f}"])
        if truth := point.truth:
            lower_bound, upper_bound = truth.change_interval or (0, 0)
            marker = "*" if lower_bound * upper_bound > 0 else " "
            rows[-1].append(f"{truth.dice - truth.baseline_dice:+.4f}{marker}")
    return rows


def _format_summary(run: ExperimentRun[KnockOut]) -> str:
    sentences = [f"{run.subject}: {', '.join(run.curves) or 'no results'}."]
    points = _get_points(run)
    if points and (truth := points[0].truth):
        sentences.append(
            f"Intact, Dice with ground truth is {truth.baseline_dice:.4f} (n = {truth.case_count})."
        )
    return " ".join([*sentences, *run.format_omissions()])
