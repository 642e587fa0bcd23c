"""The base class of the Frequency dock's pages."""

from typing import ClassVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from freqseg.plotting import FigurePanel
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.figure_export import DataWriter
from napari_freqseg.features.frequency.probe import ProbeResult
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.widgets.controls import create_label, set_label_text
from napari_freqseg.widgets.panels import Panel


class Page(Panel):
    """Computes only while `is_active`: it is the current page of an exposed dock."""

    title: ClassVar[str]
    tooltip: ClassVar[str]

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context.state)
        self.context = context
        self.is_active = False
        self.unavailable_label = create_label()
        self._body = QWidget()
        self.add_widgets(self.unavailable_label)
        self.column_layout.addWidget(self._body, stretch=1)
        self.column_layout.addStretch()
        self.column_layout.setContentsMargins(0, 4, 0, 0)
        self.column_layout = QVBoxLayout(self._body)
        self.column_layout.setContentsMargins(0, 0, 0, 0)
        self.column_layout.setSpacing(3)

    def refresh_page(self, *_: object) -> None:
        """Update the page for the active case. Computes nothing if it is up to date."""
        if self.is_active and (active_case := self.state.active_case):
            reason = self.get_unavailable_reason()
            set_label_text(self.unavailable_label, reason)
            self._body.setVisible(not reason)
            if reason:
                self.context.remove_layers()
            else:
                self.show_case(active_case)

    def get_unavailable_reason(self) -> str:
        """Return why the page has nothing to show; empty if it has."""
        return self.context.get_unavailable_reason()

    def show_case(self, active_case: ActiveCase) -> None:
        raise NotImplementedError

    def clear_results(self) -> None:
        """Called when the image or the model has changed."""

    def on_deactivated(self) -> None:
        """Called when the page is no longer active, before its layers are removed."""

    def get_figure_panels(self) -> list[FigurePanel]:
        """Return the page's results for the active case, for the exported figure."""
        raise NotImplementedError

    def get_data_writer(self) -> DataWriter | None:
        return None

    def show_probe_result(
        self, result: ProbeResult | None, label: QLabel, caption: str, baseline_name: str
    ) -> None:
        """Show the panels of `result` beside the image, and its scores in `label`."""
        if result is None:
            self.context.side_panels.hide_panels()
            label.setText("The model failed to run. Change a setting to try again.")
            return
        self.context.side_panels.show_panels(
            {caption: result.mask_panel, "Change": result.difference_panel}
        )
        label.setText(result.format_scores(baseline_name))


def create_readout_label() -> QLabel:
    """Return a label of two lines' fixed height, so that a plot above it does not move."""
    label = create_label()
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.setFixedHeight(2 * label.fontMetrics().lineSpacing() + 8)
    return label
