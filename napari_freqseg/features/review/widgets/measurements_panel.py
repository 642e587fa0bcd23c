"""The protocol's results for the active case, its calipers, and the size of each object."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from freqseg.evaluation import MEASUREMENTS, PROTOCOLS
from freqseg.reports import CaseMeasurements, get_status_title
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.stacks import StackController
from napari_freqseg.executors import Executors
from napari_freqseg.features.review.measurements import MeasurementController
from napari_freqseg.features.review.widgets.caliper_overlay import CaliperOverlay
from napari_freqseg.features.review.widgets.echo_panel import EchoPanel
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    LabelTable,
    create_checkbox,
    create_collapsible,
    create_combo_box,
    create_label,
    create_row,
)
from napari_freqseg.widgets.panels import Panel

_MAX_OBJECT_ROW_COUNT = 300
_MAX_RESULT_ROW_COUNT = 12


class MeasurementsPanel(Panel):
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        executors: Executors,
        canvas: MaskCanvas,
        navigator: NavigationController,
        stacks: StackController,
        calibration_panel: QWidget,
    ) -> None:
        super().__init__(state)
        self.controller = controller = MeasurementController(state, executors)
        self.overlay = CaliperOverlay(viewer, canvas)
        self.destroyed.connect(self.overlay.deleteLater)
        self._caliper_choice: bool | None = None
        self.result_rows: list[tuple[str, str]] = []
        self.protocol_box = create_combo_box(
            "The measurement protocol, here and in reports.", controller.select_protocol
        )
        self.protocol_box.addItem("Automatic", None)
        for name, protocol in PROTOCOLS.items():
            self.protocol_box.addItem(protocol.title, name)
        self.calipers_box = create_checkbox(
            "Calipers", "Draw the measurements on the image.", self._on_calipers_clicked
        )
        self._result_table = LabelTable()
        self.echo_panel = EchoPanel(state, controller, navigator)
        self.summary_label = create_label()
        self.table = QTableWidget(0, 1 + len(MEASUREMENTS), focusPolicy=Qt.FocusPolicy.NoFocus)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setFixedHeight(130)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.setHorizontalHeaderItem(0, QTableWidgetItem("Class"))
        for column, spec in enumerate(MEASUREMENTS.values(), start=1):
            header_item = QTableWidgetItem(spec.title.replace(" ", "\n"))
            header_item.setToolTip(spec.description)
            self.table.setHorizontalHeaderItem(column, header_item)
        self._details = create_collapsible(
            "Each object, and calibration", self.table, calibration_panel
        )
        self._details.toggled.connect(lambda: self._update_widgets())
        self.add_widgets(
            create_row(self.protocol_box, self.calipers_box),
            self._result_table,
            self.echo_panel,
            self.summary_label,
            self._details,
        )
        self.connect_signals(self._update_widgets, controller.changed, canvas.visibility_changed)
        self.connect_signals(
            controller.request_update,
            state.active_case_changed,
            state.mask_changed,
            stacks.job_finished,
        )
        self.connect_signals(controller.on_study_changed, state.study_changed)
        self.connect_signals(controller.on_case_updated, state.case_updated)
        self._update_widgets()
        controller.request_update()

    def _on_calipers_clicked(self, is_checked: bool) -> None:
        self._caliper_choice = is_checked
        self._update_widgets()

    def _update_widgets(self) -> None:
        controller, measurements = self.controller, self.controller.measurements
        # Lines across a lesion hide its texture, so they are off until they are requested.
        shows_calipers = (
            controller.protocol != "lesion"
            if self._caliper_choice is None
            else self._caliper_choice
        )
        analyses = measurements.analyses if measurements and shows_calipers else []
        rows = self._list_result_rows(measurements) if measurements else []
        self.overlay.set_calipers(
            [caliper for analysis in analyses for caliper in analysis.calipers], rows
        )
        if self.state.active_case and not measurements:
            self._result_table.setEnabled(False)  # The rows stay, so that the layout does not jump.
            return
        protocol = PROTOCOLS[controller.protocol]
        self.calipers_box.setChecked(shows_calipers)
        self.protocol_box.setItemText(
            0, "Automatic" if controller.is_protocol_chosen else f"{protocol.title} (auto)"
        )
        self.protocol_box.setCurrentIndex(
            self.protocol_box.findData(protocol.name) * controller.is_protocol_chosen
        )
        self.echo_panel.setVisible(measurements is not None and protocol.name == "echo")
        self.echo_panel.update_controls()
        self._result_table.setEnabled(True)
        if rows != self.result_rows:
            self.result_rows = rows
            self._result_table.set_rows(rows)
        self.summary_label.setText(self._format_summary(measurements) if measurements else "")
        self._update_object_table(measurements if self._details.isExpanded() else None)

    def _list_result_rows(self, measurements: CaseMeasurements) -> list[tuple[str, str]]:
        """Return the exam's or the volume's quantities, then those of the active frame."""
        quantities = [
            *measurements.list_exam_quantities(self.controller.results),
            *measurements.list_protocol_quantities(omit_absent_classes=True),
        ]
        return [(item.title, item.text) for item in quantities[:_MAX_RESULT_ROW_COUNT]]

    def _format_summary(self, measurements: CaseMeasurements) -> str:
        results, active_case = self.controller.results, self.state.active_case
        if active_case is None or (measurements.objects is None and not results):
            return "No mask yet."
        method = results[0].method if results else PROTOCOLS[self.controller.protocol].method
        remarks = [item.message for item in results[:1]] + measurements.list_remarks()
        sign_off = results[0].sign_off if results else get_status_title(active_case.status)
        source = measurements.spacing_source
        scale = (
            f"scale from {source}"
            if measurements.spacing
            else f"in pixels: {source or 'not calibrated'}"
        )
        sentences = [*remarks, method, scale, f"sign-off: {sign_off}"]
        return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)

    def _update_object_table(self, measurements: CaseMeasurements | None) -> None:
        rows = (
            [
                [
                    measurements.get_class_name(item.label),
                    *(
                        spec.format_value(item.values[name], item.unit)
                        for name, spec in MEASUREMENTS.items()
                    ),
                ]
                for item in (measurements.objects or [])[:_MAX_OBJECT_ROW_COUNT]
            ]
            if measurements
            else []
        )
        self.table.setRowCount(len(rows))
        for row, texts in enumerate(rows):
            for column, text in enumerate(texts):
                self.table.setItem(row, column, QTableWidgetItem(text))
        self.table.resizeRowsToContents()
