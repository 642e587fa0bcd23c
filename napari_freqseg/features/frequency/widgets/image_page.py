"""The Image page: the image's spectrum, and its radial power inside and outside the mask."""

from dataclasses import replace
from functools import partial

from freqseg.correction import Window
from freqseg.plotting import FigurePanel, HeatmapPanel
from freqseg.reports import create_power_chart, create_spectrum_panel, write_power_table
from freqseg.spectra import FrequencyScale, RadialPower, compute_radial_power
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.figure_export import DataWriter
from napari_freqseg.features.frequency.widgets.page import Page, create_readout_label
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.widgets.controls import create_button, create_combo_box, create_row
from napari_freqseg.widgets.plots import HeatmapPlot, HeatmapSample, LineChartPlot


class ImagePage(Page):
    title = "Image"
    tooltip = "Which frequencies the image contains, and where."

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context)
        self.component_box = create_combo_box("The part of the spectrum.", self.refresh_page)
        self.component_box.addItem("Amplitude", False)
        self.component_box.addItem("Phase", True)
        self.region_button = create_button(
            "Draw region", "Compute the spectrum of a rectangle only.", self._start_region
        )
        self.whole_image_button = create_button(
            "Whole image", "Remove the rectangle.", self._remove_region
        )
        self.spectrum_plot = HeatmapPlot(context.viewer, 195)
        self.spectrum_plot.setToolTip(
            "Coarse shapes are in the centre and fine texture is further out.\n"
            "The wheel zooms; a double click resets the view."
        )
        self.readout_label = create_readout_label()
        self.power_plot = LineChartPlot(context.viewer, 125)
        self.power_plot.setToolTip(
            "Power in the mask, along its outline, and in the rest of the field of view."
        )
        self.add_widgets(
            create_row(self.component_box, self.region_button, self.whole_image_button)
        )
        self.column_layout.addWidget(self.spectrum_plot, stretch=3)
        self.add_widgets(self.readout_label)
        self.column_layout.addWidget(self.power_plot, stretch=2)
        self.spectrum_plot.hovered.connect(self._update_readout)
        self.connect_signals(self.refresh_page, context.region.changed)
        self._spectrum_scale: FrequencyScale | None = None
        self._window: Window | None = None
        self.clear_results()

    def get_unavailable_reason(self) -> str:
        return ""

    def clear_results(self) -> None:
        self._spectrum_key: object = None
        self._power_key: object = None
        self._power: tuple[RadialPower, FrequencyScale] | None = None
        self.spectrum_plot.set_panel(None)
        self.power_plot.set_panel(None)

    def show_case(self, active_case: ActiveCase) -> None:
        window = self._window = self.context.region.get_window(active_case.pixels.shape)
        self.whole_image_button.setEnabled(self.context.region.has_layer)
        pixels = active_case.pixels[window or ...]
        scale = self.context.get_scale(active_case, pixels.shape)
        show_phase = self.component_box.currentData()
        spectrum_key, power_key = (window, scale, show_phase), (window, scale, active_case.head_id)

        def on_spectrum(panel: HeatmapPanel) -> None:
            if self._spectrum_key is spectrum_key:
                self._spectrum_scale = scale
                self.spectrum_plot.set_panel(panel)
                self._update_readout(None)

        def on_power(power: RadialPower) -> None:
            if self._power_key is power_key:
                self._power = (power, scale)
                self.power_plot.set_panel(create_power_chart(power, scale))

        executor = self.context.view_executor
        if spectrum_key != self._spectrum_key:
            self._spectrum_key = spectrum_key
            compute_spectrum = partial(create_spectrum_panel, pixels, scale, show_phase)
            executor.submit(compute_spectrum, on_spectrum, supersede_key="spectrum")
        if power_key != self._power_key:
            self._power_key = power_key
            compute_power = partial(
                compute_radial_power, active_case.pixels, active_case.saved_labels, scale, window
            )
            executor.submit(compute_power, on_power, supersede_key="power")

    def get_figure_panels(self) -> list[FigurePanel]:
        panels: list[FigurePanel] = [
            panel for panel in (self.spectrum_plot.panel, self.power_plot.panel) if panel
        ]
        if self._window is None:
            return panels
        rows, columns = self._window
        bounds = f"x {columns.start} to {columns.stop}, y {rows.start} to {rows.stop}"
        return [replace(panel, title=f"{panel.title} of {bounds}") for panel in panels]

    def get_data_writer(self) -> DataWriter | None:
        if power := self._power:
            return lambda directory: write_power_table(directory / "radial-power.csv", *power)
        return None

    def _start_region(self) -> None:
        self.context.region.start_drawing()
        self.state.show_message("Drag a rectangle on the image.")
        self.refresh_page()

    def _remove_region(self) -> None:
        self.context.region.remove_layer()
        self.refresh_page()

    def _update_readout(self, sample: HeatmapSample | None) -> None:
        panel, scale = self.spectrum_plot.panel, self._spectrum_scale
        if sample and panel and scale:
            frequency = scale.format_frequency(sample.y, sample.x)
            self.readout_label.setText(f"{frequency}\n{panel.colorbar_label}: {sample.value:.3g}")
        else:
            subject = "region" if self._window else "image"
            self.readout_label.setText(f"Point at the {subject}'s spectrum to read a value.")
