"""The Probe page: filter a band of the spectrum, and see the image and the model's mask change."""

import math
from functools import partial

from qtpy.QtCore import QRectF
from qtpy.QtWidgets import QAbstractSpinBox
from superqt.utils import signals_blocked

from freqseg.inspection import ModelInput
from freqseg.plotting import FigurePanel, HeatmapPanel
from freqseg.reports import create_energy_panel, create_spectrum_panel
from freqseg.spectra import Band, Filter, FilterAction, FrequencyScale, compute_band_energy
from napari_freqseg.features.frequency.coalescing import CoalescingRunner
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.probe import Intervention, ProbeController
from napari_freqseg.features.frequency.widgets.band_plot import BandPlot
from napari_freqseg.features.frequency.widgets.page import Page, create_readout_label
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.widgets.controls import (
    DecimalSpinBox,
    create_checkbox,
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.plots import ColourBar

_FILTER_OPTIONS: list[tuple[str, FilterAction, float]] = [
    ("Remove", "remove", 2),
    ("Keep only", "keep", 2),
    ("Boost 2 times", "boost", 2),
    ("Boost 4 times", "boost", 4),
]
"""The title, the action and the boost factor."""


class ProbePage(Page):
    title = "Probe"
    tooltip = "Filter the image and see how the prediction changes. The mask is not changed."

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context)
        self.band = Band()
        self.controller = ProbeController(context)
        self.action_box = create_combo_box("The filter for the selected band.", self.refresh_page)
        self.action_box.addItems([title for title, *_ in _FILTER_OPTIONS])
        self.shape_box = create_combo_box(
            "A ring is a range of frequencies, and a wedge of directions.", self._set_wedge_mode
        )
        self.shape_box.addItem("a ring", False)
        self.shape_box.addItem("a wedge", True)
        self.plot = BandPlot(context.viewer, 195)
        self.plot.setToolTip(
            "Drag outwards for a ring, or around the centre for a wedge. The wheel zooms.\n"
            "The model's input has no frequencies outside the dashed box."
        )
        self.start_box, self.end_box = (DecimalSpinBox(keyboardTracking=False) for _ in range(2))
        for box in (self.start_box, self.end_box):
            box.setStepType(QAbstractSpinBox.StepType.AdaptiveDecimalStepType)
            box.setToolTip("A limit of the band, in the plot's unit or in degrees.")
            box.valueChanged.connect(self._on_limit_edited)
        self.score_label = create_readout_label()
        self.energy_checkbox = create_checkbox(
            "Show band energy", "Overlay the band's local energy on the image.", self.refresh_page
        )
        self._energy_bar = ColourBar(context.viewer)
        self.add_widgets(
            create_row(self.action_box, self.shape_box),
            create_label("Drag on the spectrum to select frequencies."),
        )
        self.column_layout.addWidget(self.plot, stretch=1)
        self.add_widgets(create_row("From", self.start_box, "to", self.end_box), self.score_label)
        self.add_widgets(self.energy_checkbox, self._energy_bar)
        self.plot.band_selected.connect(self.select_band)
        self.connect_signals(self._show_result, self.controller.changed)
        self.connect_signals(self._on_overlay_deleted, context.overlay.deleted)
        self._energy_runner = CoalescingRunner(context.view_executor, self.state.show_error)
        self._band_unit = ""
        self._nyquist_frequency = 0.5
        self.clear_results()

    def get_unavailable_reason(self) -> str:
        return ""  # Band energy needs no network.

    def clear_results(self) -> None:
        self.on_deactivated()
        self.controller.clear_results()
        self.plot.set_panel(None)
        self._scale: FrequencyScale | None = None
        self._energy_panel: HeatmapPanel | None = None

    def on_deactivated(self) -> None:
        self.controller.cancel_requests()
        self._energy_runner.cancel_requests()
        self._energy_key: object = None

    def select_band(self, band: Band) -> None:
        self.band = band
        self._update_band_widgets()
        self.refresh_page()

    def show_case(self, active_case: ActiveCase) -> None:
        scale = self.context.get_scale(active_case)
        if scale != self._scale:
            self._set_scale(active_case, scale)
        self._update_energy_overlay(active_case, scale)
        if reason := self.context.get_unavailable_reason():
            self.context.side_panels.remove_layers()
            set_label_text(self.unavailable_label, reason)
            self.score_label.clear()
        elif model := self.context.model:
            if self.controller.result is None and not self.controller.is_busy:
                self.score_label.setText("Running the model…")
            _, action, boost_factor = _FILTER_OPTIONS[self.action_box.currentIndex()]
            band_filter = Filter(self.band, scale, action, boost_factor)
            self.controller.request_probe(active_case, model, Intervention(band_filter))

    def get_figure_panels(self) -> list[FigurePanel]:
        result = self.controller.result
        panels: list[FigurePanel] = [result.mask_panel, result.difference_panel] if result else []
        return [*panels, self._energy_panel] if self._energy_panel else panels

    def _set_scale(self, active_case: ActiveCase, scale: FrequencyScale) -> None:
        self._scale = scale
        input_shape = active_case.labels.shape
        if (model := self.context.model) and not self.context.get_unavailable_reason():
            model_input = ModelInput.from_image(active_case.pixels, model.card.preprocessing)
            input_shape = model_input.whole_image_shape
        self._nyquist_frequency = scale.get_nyquist_frequency(input_shape)
        self.plot.default_range = QRectF()
        input_range = QRectF(*scale.get_spectrum_extent(input_shape))

        def on_spectrum(panel: HeatmapPanel) -> None:
            if self._scale is scale:
                self.plot.set_panel(panel, input_range)
                self.plot.show_band(self.band)

        compute_spectrum = partial(create_spectrum_panel, active_case.pixels, scale)
        self.context.view_executor.submit(compute_spectrum, on_spectrum, supersede_key=self)
        if scale.unit != self._band_unit and not self.plot.is_wedge_mode:
            self.band = self._get_default_band()
        self._band_unit = scale.unit
        self._update_band_widgets()

    def _get_default_band(self) -> Band:
        if self.plot.is_wedge_mode:
            return Band(start_angle=60, angular_width=60)
        return Band(*(float(f"{self._nyquist_frequency / divisor:.2g}") for divisor in (4, 2)))

    def _set_wedge_mode(self, is_wedge: bool) -> None:
        self.plot.is_wedge_mode = is_wedge
        self.select_band(self._get_default_band())

    def _update_band_widgets(self) -> None:
        band = self.band
        if self.plot.is_wedge_mode:
            limits = (band.start_angle, band.start_angle + band.angular_width)
            decimals, max_value, suffix = 0, 360.0, "°"
        else:
            limits = (band.low, band.high)
            decimals = max(0, 3 - math.floor(math.log10(self._nyquist_frequency)))
            max_value, suffix = max(100 * self._nyquist_frequency, band.high), ""
        for box, value in zip((self.start_box, self.end_box), limits, strict=True):
            with signals_blocked(box):
                box.setDecimals(decimals)
                box.setMaximum(max_value)
                box.setSuffix(suffix)
                box.setValue(value)
        self.plot.show_band(band)

    def _on_limit_edited(self, value: float) -> None:
        lower_bound, upper_bound = sorted((self.start_box.value(), self.end_box.value()))
        if self.plot.is_wedge_mode:
            self.band = Band(
                start_angle=lower_bound % 180, angular_width=min(upper_bound - lower_bound, 180)
            )
        else:
            self.band = Band(lower_bound, upper_bound)
        self.plot.show_band(self.band)
        self.refresh_page()

    def _show_result(self) -> None:
        self.show_probe_result(self.controller.result, self.score_label, "Filtered", "unfiltered")

    def _update_energy_overlay(self, active_case: ActiveCase, scale: FrequencyScale) -> None:
        band, pixels, is_enabled = self.band, active_case.pixels, self.energy_checkbox.isChecked()
        self._energy_bar.setVisible(is_enabled and self._energy_panel is not None)

        def compute_panel() -> HeatmapPanel:
            energy = compute_band_energy(pixels, band, scale)
            return create_energy_panel(energy, pixels.shape, band.format_range(scale))

        def on_result(panel: HeatmapPanel) -> None:
            self._energy_panel = panel
            self._energy_bar.set_panel(panel)
            self._energy_bar.show()
            self.context.overlay.show_heatmap(panel, "Band energy")

        if not is_enabled:
            self._energy_runner.cancel_requests()
            self._energy_panel = self._energy_key = None
            self.context.overlay.remove_layer()
        elif self._energy_key != (band, scale):
            self._energy_key = (band, scale)
            self._energy_runner.submit_function(compute_panel, on_result)

    def _on_overlay_deleted(self) -> None:
        if self.is_active:
            self.energy_checkbox.setChecked(False)
            self.context.overlay.hide_heatmap()
            self.context.post_to_gui(self.refresh_page)
