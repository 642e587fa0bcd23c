"""The Network page: declared maps by stage, and any layer's activations and Seg-Grad-CAM."""

from dataclasses import replace
from typing import NamedTuple

from qtpy.QtWidgets import QSpinBox
from superqt.utils import signals_blocked

import freqseg.inference
from freqseg.inference import Map
from freqseg.inspection import ACTIVATIONS_MAP, GRAD_CAM_MAP, LayerInfo, select_default_layer
from freqseg.networks import MapSpec
from freqseg.plotting import FigurePanel
from freqseg.reports import create_map_panel, format_map_title, is_amplitude_spectrum
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.figure_export import DataWriter
from napari_freqseg.features.frequency.network_maps import MapSelection, NetworkMapController
from napari_freqseg.features.frequency.widgets.page import Page, create_readout_label
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.widgets.controls import (
    create_checkbox,
    create_combo_box,
    create_label,
    create_row,
)
from napari_freqseg.widgets.plots import HeatmapPlot, HeatmapSample

_CHANNEL_MEAN = -1


class _MapOption(NamedTuple):
    spec: MapSpec
    needs_layer: bool = False
    grad_cam_class: str | None = None


class NetworkPage(Page):
    title = "Network"
    tooltip = "The intermediate results of the network."

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context)
        self.controller = NetworkMapController(context)
        self.map_box = create_combo_box("The map to show.", self._on_map_selected)
        self.layer_box = create_combo_box("The layers, in order of execution.", self.refresh_page)
        self.stage_box = create_combo_box("Stage 1 is the finest.", self.refresh_page)
        self.channel_box = QSpinBox(minimum=_CHANNEL_MEAN, value=_CHANNEL_MEAN, prefix="Channel ")
        self.channel_box.setSpecialValueText("Channel mean")
        self.channel_box.setStyleSheet("min-width: 130px;")
        self.channel_box.setToolTip("One channel, or the mean of all.")
        self.channel_box.valueChanged.connect(self.refresh_page)
        self.meaning_label = create_label()
        self.plot = HeatmapPlot(context.viewer, 185)
        self.readout_label = create_readout_label()
        self.log_checkbox = create_checkbox(
            "Log", "Show the logarithm of the values.", self.refresh_page
        )
        self.lock_checkbox = create_checkbox(
            "Lock scale", "Keep these colour limits for other cases.", self._on_lock_toggled
        )
        self.overlay_checkbox = create_checkbox(
            "On image", "Overlay the map on the image.", self.refresh_page, is_checked=True
        )
        self.add_widgets(
            self.map_box,
            self.layer_box,
            create_row(self.stage_box, self.channel_box),
            self.meaning_label,
        )
        self.column_layout.addWidget(self.plot, stretch=1)
        self.add_widgets(
            self.readout_label,
            create_row(self.log_checkbox, self.lock_checkbox, self.overlay_checkbox),
        )
        self.plot.hovered.connect(self._update_readout)
        self.connect_signals(self.refresh_page, self.controller.changed)
        self.connect_signals(self._on_overlay_deleted, context.overlay.deleted)
        self._locked_limits: dict[object, tuple[float, float]] = {}
        self._options: list[_MapOption] = []
        self._layers: list[LayerInfo] = []
        self._model_identity = ""
        self._view_key: object = None
        self._clear_plot()

    def clear_results(self) -> None:
        self.controller.clear_results()
        self._clear_plot()

    def on_deactivated(self) -> None:
        self._view_key = None

    def show_case(self, active_case: ActiveCase) -> None:
        if (model := self.context.model) is None:
            return
        if self._model_identity != model.card.identity:
            self._list_options(model)
        if network_map := self._request_map(active_case, model):
            self._show_map(active_case, network_map)
            return
        self._clear_plot()
        self.context.overlay.hide_heatmap()
        self.readout_label.setText(
            "Running the network…"
            if self.controller.is_busy
            else "This map is not available. Select a map to try again."
        )

    def get_figure_panels(self) -> list[FigurePanel]:
        return [self.plot.panel] if self.plot.panel else []

    def get_map_selection(self) -> MapSelection | None:
        """Return the settings of the displayed map."""
        if self._displayed_map is None:
            return None
        spec, needs_layer, class_name = self._options[self.map_box.currentIndex()]
        if not needs_layer:
            return MapSelection(spec.name, self.stage_box.currentData())
        layer_name = self._layers[self.layer_box.currentIndex()].name
        return MapSelection(spec.name, None, layer_name, class_name)

    def get_data_writer(self) -> DataWriter | None:
        if not (self.controller.maps and (active_case := self.state.active_case)):
            return None
        maps, case = dict(self.controller.maps), active_case.case
        attributes = {"model": self._model_identity, "case": case.name, "spacing_mm": case.spacing}
        # Resolved in the call, because it imports zarr.
        return lambda directory: freqseg.inference.write_maps(
            directory / "maps.zarr", maps, attributes
        )

    def _clear_plot(self) -> None:
        self._view_key = None
        self._displayed_map: Map | None = None
        self.plot.set_panel(None)

    def _list_options(self, model: SelectedModel) -> None:
        card = model.card
        self._model_identity, self._layers = card.identity, []
        self._options = [
            *map(_MapOption, card.maps.values()),
            *(_MapOption(GRAD_CAM_MAP, True, class_name) for class_name in card.classes),
            _MapOption(ACTIVATIONS_MAP, needs_layer=True),
        ]
        self.layer_box.clear()
        self.map_box.clear()
        for spec, _, class_name in self._options:
            self.map_box.addItem(f"{spec.title}: {class_name}" if class_name else spec.title)
        self._update_map_options()

    def _request_map(self, active_case: ActiveCase, model: SelectedModel) -> Map | None:
        option, pixels = self._options[self.map_box.currentIndex()], active_case.pixels
        if not option.needs_layer:
            return self.controller.request_declared_map(model, pixels, option.spec.name)
        if not self._layers and (layers := self.controller.request_layers(model)):
            self._list_layers(layers)
        if not self._layers:
            return None
        layer = self._layers[self.layer_box.currentIndex()]
        return self.controller.request_layer_map(model, pixels, layer, option.grad_cam_class)

    def _list_layers(self, layers: list[LayerInfo]) -> None:
        self._layers = layers
        self.layer_box.addItems(
            ["{} ({} x {} x {})".format(layer.name, *layer.shape) for layer in layers]
        )
        self.layer_box.setCurrentIndex(layers.index(select_default_layer(layers)))
        view = self.layer_box.view()
        view.setMinimumWidth(view.sizeHintForColumn(0))

    def _on_map_selected(self, _: object) -> None:
        self.controller.allow_retry()
        self._update_map_options()
        self.refresh_page()

    def _update_map_options(self) -> None:
        spec, needs_layer, _ = self._options[self.map_box.currentIndex()]
        self.layer_box.setVisible(needs_layer)
        self.stage_box.setVisible(not needs_layer)
        self.meaning_label.setText(spec.meaning)
        self.log_checkbox.setEnabled(spec.range[0] is not None and spec.range[0] >= 0)
        self.log_checkbox.setChecked(is_amplitude_spectrum(spec))

    def _show_map(self, active_case: ActiveCase, network_map: Map) -> None:
        spec = network_map.spec
        scale = self.context.get_scale(active_case, network_map.image_shape)
        stage, channel = self._update_stage_and_channel(network_map)
        is_log = self.log_checkbox.isChecked()
        self.overlay_checkbox.setEnabled(spec.space == "image")
        is_overlaid = self.overlay_checkbox.isChecked() and spec.space == "image"
        limits_key = (self._model_identity, spec, stage, channel, is_log)
        if (view_key := (limits_key, scale, is_overlaid)) == self._view_key:
            return
        self._view_key, self._displayed_map = view_key, network_map
        panel = create_map_panel(network_map, stage, channel, scale, is_log)
        if self.lock_checkbox.isChecked():
            panel = replace(panel, limits=self._locked_limits.setdefault(limits_key, panel.limits))
        self.plot.set_panel(panel)
        self._update_readout(None)
        if is_overlaid:
            self.context.overlay.show_heatmap(panel, format_map_title(network_map, stage))
        else:
            self.context.overlay.remove_layer()

    def _update_stage_and_channel(self, network_map: Map) -> tuple[int, int | None]:
        """List the stages and channels of `network_map`, and return the selected ones."""
        box, stages = self.stage_box, list(network_map.stages)
        selected_stage = box.currentData() if box.currentData() in stages else min(stages)
        if [box.itemData(index) for index in range(box.count())] != stages:
            box.clear()
            for stage in stages:
                box.addItem(f"Stage {stage}", stage)
            box.setCurrentIndex(box.findData(selected_stage))
        channel_count = len(network_map.stages[selected_stage])
        with signals_blocked(self.channel_box):
            self.channel_box.setMaximum(channel_count - 1 if channel_count > 1 else _CHANNEL_MEAN)
        self.channel_box.setVisible(channel_count > 1)
        channel = self.channel_box.value()
        return selected_stage, None if channel == _CHANNEL_MEAN else channel

    def _on_lock_toggled(self, is_locked: bool) -> None:
        self._locked_limits, self._view_key = {}, None
        self.refresh_page()

    def _on_overlay_deleted(self) -> None:
        if self.is_active:
            self.context.overlay.hide_heatmap()
            self.overlay_checkbox.setChecked(False)
            self._view_key = None

    def _update_readout(self, sample: HeatmapSample | None) -> None:
        panel, network_map, active_case = (
            self.plot.panel,
            self._displayed_map,
            self.state.active_case,
        )
        if panel is None or network_map is None or active_case is None:
            return
        if sample is None:
            height, width = panel.values.shape
            self.readout_label.setText(f"{width} x {height} values. Point at one to read it.")
            return
        position = f"x {sample.x:.0f}, y {sample.y:.0f}"
        if network_map.spec.space == "frequency":
            scale = self.context.get_scale(active_case, network_map.image_shape)
            position = scale.format_frequency(sample.y, sample.x)
        value = 10**sample.value if self.log_checkbox.isChecked() else sample.value
        self.readout_label.setText(f"{position}\nValue: {value:.4g}")
