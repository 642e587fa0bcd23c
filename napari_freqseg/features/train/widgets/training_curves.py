"""Live plots of a run's training loss and validation Dice."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import pyqtgraph as pg
from qtpy.QtCore import Qt

from freqseg.finetuning import TrainingCurvePoint
from freqseg.plotting import get_line_colour
from napari_freqseg.executors import PostToGui
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.panels import Panel
from napari_freqseg.widgets.plots import Plot


class _CurvePlot(Plot):
    def __init__(self, viewer: Any, y_label: str, colour: str, tooltip: str) -> None:
        super().__init__(viewer, 110)
        self.setMaximumHeight(140)
        self.setMouseEnabled(False, False)
        self.setToolTip(tooltip)
        self.getAxis("left").setWidth(52)
        self.line = self.plot(
            pen=pg.mkPen(colour, width=2),
            antialias=True,
            symbol="o",
            symbolSize=4,
            symbolPen=None,
            symbolBrush=colour,
        )
        self.apply_theme()
        self.set_axis_labels("Minutes", y_label)


class TrainingCurves(Panel):
    @classmethod
    def create_incrementally(
        cls,
        viewer: Any,
        state: AppState,
        post_to_gui: PostToGui,
        on_created: Callable[[Self], object],
    ) -> None:
        """Build one plot per event-loop iteration, because both together stall the GUI."""
        loss_plot = _CurvePlot(
            viewer, "Loss", get_line_colour(1), "The training loss. It should fall."
        )

        def create_dice_plot() -> None:
            tooltip = "Validation Dice. It should exceed the dashed line."
            dice_plot = _CurvePlot(viewer, "Dice", get_line_colour(0), tooltip)
            post_to_gui(lambda: on_created(cls(viewer, state, loss_plot, dice_plot)))

        post_to_gui(create_dice_plot)

    def __init__(
        self, viewer: Any, state: AppState, loss_plot: _CurvePlot, dice_plot: _CurvePlot
    ) -> None:
        super().__init__(state)
        self.loss_plot, self.dice_plot = loss_plot, dice_plot
        self._baseline_line = self.dice_plot.plot()
        self._baseline_text = pg.TextItem("old model", anchor=(1, 1))
        self.dice_plot.addItem(self._baseline_text, ignoreBounds=True)
        self.add_widgets(self.loss_plot, self.dice_plot)
        self.connect_signals(self._apply_theme, viewer.events.theme)
        self._apply_theme()

    def set_curve(self, curve: Sequence[TrainingCurvePoint], baseline_dice: float | None) -> None:
        minutes = [point.seconds / 60 for point in curve]
        end_minute = max(minutes, default=1)
        self.loss_plot.line.setData(minutes, [point.loss for point in curve])
        dice_minutes = [point.seconds / 60 for point in curve if point.validation_dice is not None]
        dice_values = [
            point.validation_dice for point in curve if point.validation_dice is not None
        ]
        self.dice_plot.line.setData(dice_minutes, dice_values)
        for item in (self._baseline_line, self._baseline_text):
            item.setVisible(baseline_dice is not None)
        if baseline_dice is not None:
            self._baseline_line.setData([0, end_minute], [baseline_dice] * 2)
            self._baseline_text.setPos(end_minute, baseline_dice)
            dice_values = [*dice_values, baseline_dice]
        min_dice, max_dice = min(dice_values, default=0), max(dice_values, default=1)
        margin = max(0.02, 0.25 * (max_dice - min_dice))
        self.dice_plot.setYRange(min_dice - margin / 2, max_dice + margin, padding=0)
        for plot in (self.loss_plot, self.dice_plot):
            plot.setXRange(0, end_minute)

    def _apply_theme(self) -> None:
        for plot in (self.loss_plot, self.dice_plot):
            plot.apply_theme()
        colour = self.dice_plot.text_colour
        self._baseline_line.setPen(pg.mkPen(colour, style=Qt.PenStyle.DashLine))
        self._baseline_text.setColor(colour)
        self._baseline_text.setFont(self.dice_plot.getAxis("left").label.font())
