"""The dialog that chooses the cases, models and panels of a figure, and previews it."""

import tempfile
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import (
    QDialog,
    QFileDialog,
    QGridLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QWidget,
)

from freqseg import reports
from freqseg.errors import format_error
from freqseg.inference import Map, Result
from freqseg.study import EXPORTABLE_STATUSES, Case, RedactionRegion, list_all_cases
from freqseg.tasks import ASSESS_IMAGE_TASK, LAYER_MAP_TASK
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.network_maps import MapSelection
from napari_freqseg.features.frequency.widgets.check_list import KEY_ROLE, CheckList
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.widgets.controls import (
    create_button,
    create_combo_box,
    create_label,
    create_row,
)

_PREVIEW_DELAY_MS = 250
_LIST_HEIGHT = 160
_PRIVACY_MESSAGE = "The border is removed. Check for text inside the field of view, and blank it."


class FigureDialog(QDialog):
    """Redraws its preview after each change."""

    def __init__(
        self,
        parent: QWidget,
        context: FrequencyContext,
        active_case: ActiveCase,
        map_selection: MapSelection | None,
    ) -> None:
        """`map_selection` is that of the Network page, whose map is among the first panels."""
        super().__init__(parent, windowTitle="Figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._context, self._active_case, self._map_selection = context, active_case, map_selection
        self._is_open, self._request_number = True, 0
        self._models = context.find_runnable_models()
        case = active_case.case
        self._cases: dict[str, Case] = {case.id: case}
        self._checked_case_ids = [case.id]
        self._preview_timer = QTimer(self, singleShot=True, interval=_PREVIEW_DELAY_MS)
        self._preview_timer.timeout.connect(self.write_figure)
        self.case_list = self._create_list("Rows, in the order in which you tick them.")
        self.model_list = self._create_list("Each gets a column for each of its panels.")
        self.panel_list = self._create_list(
            "Drag to reorder. Stage, layer and class are those of the Network tab."
        )
        self.panel_list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.panel_list.model().rowsMoved.connect(self._schedule_preview)
        self.case_list.set_items([(case.id, case.name)], [case.id])
        self.model_list.set_items(
            [(source, model.card.name) for source, model in self._models.items()],
            [context.model.source] if context.model else [],
        )
        has_truth = case.status in EXPORTABLE_STATUSES and active_case.reading == 1
        map_names = [map_selection.name] if map_selection else []
        self._update_panels([*reports.select_default_panels(has_truth), *map_names])
        self.case_list.itemChanged.connect(self._on_case_toggled)
        self.model_list.itemChanged.connect(
            lambda _: self._update_panels(self.panel_list.get_checked_keys())
        )
        self.width_box = create_combo_box("The printed width.", self._schedule_preview)
        for name, width_mm in reversed(reports.FIGURE_WIDTHS_MM.items()):
            self.width_box.addItem(f"{name.capitalize()} column ({width_mm:g} mm)", name)
        self.blank_field = QLineEdit(placeholderText="left,top,right,bottom in %, e.g. 0,0,100,10")
        self.blank_field.setToolTip(
            "Regions to redact, separated by semicolons, in addition to the study's."
        )
        self.blank_field.textEdited.connect(self._schedule_preview)
        self.save_button = create_button(
            "Save…", "Write PDF, SVG and PNG files.", self._save_figure, is_primary=True
        )
        self.save_button.setAutoDefault(False)  # Enter in the field must not open a file dialog.
        self.preview_label = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.preview_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.message_label = create_label()
        self._arrange_widgets()
        self.finished.connect(lambda: setattr(self, "_is_open", False))
        context.slow_executor.submit(
            partial(list_all_cases, active_case.study), self._on_cases_listed
        )
        self._preview_timer.start()

    def write_figure(self, path: Path | None = None) -> None:
        """Draw the figure in the background and preview it. With `path`, also keep its files."""
        study, is_blind = self._active_case.study, self._active_case.reading != 1
        cases = [self._cases[case_id] for case_id in self._checked_case_ids]
        models = [
            self._create_figure_model(source) for source in self.model_list.get_checked_keys()
        ]
        panels = list(map(self._format_panel, self.panel_list.get_checked_keys()))
        width = self.width_box.currentData()
        region_texts = list(filter(str.strip, self.blank_field.text().split(";")))
        self._preview_timer.stop()
        request_number = self._request_number = self._request_number + 1

        def is_stale() -> bool:
            return not self._is_open or request_number != self._request_number

        def draw_figure() -> bytes:
            reports.check_case_count(len(cases))
            regions = [RedactionRegion.from_string(text.strip()) for text in region_texts]
            figure_cases = [reports.load_study_figure_case(study, case, regions) for case in cases]
            if is_blind:  # A second reader must not see the first reader's masks.
                figure_cases = [replace(case, ground_truth=None) for case in figure_cases]
            write_files = partial(
                reports.write_case_figure,
                cases=figure_cases,
                models=models,
                panels=panels,
                width=width,
            )
            if path:  # Saving goes on after a further change, and after the dialog is closed.
                return write_files(path)[-1].read_bytes()
            with tempfile.TemporaryDirectory() as directory:
                preview_path = Path(directory, "preview")
                [png_path] = write_files(preview_path, extensions=[".png"], cancelled=is_stale)
                return png_path.read_bytes()

        def show_outcome(png: bytes, message: str) -> None:
            if not is_stale():
                self._show_preview(png, message)
            elif path:
                self._context.state.show_message(message)

        success_message = _PRIVACY_MESSAGE
        if path:
            success_message = f"Saved {path.stem}.pdf, .svg and .png in {path.parent}."
        self.message_label.setText("Drawing…")
        self._context.slow_executor.submit(
            draw_figure,
            lambda png: show_outcome(png, success_message),
            lambda error: show_outcome(b"", format_error(error)),
        )

    def _create_list(self, tooltip: str) -> CheckList:
        widget = CheckList(tooltip, _LIST_HEIGHT)
        widget.itemChanged.connect(self._schedule_preview)
        return widget

    def _arrange_widgets(self) -> None:
        layout = QGridLayout(self)
        lists = {
            "Cases (rows)": self.case_list,
            "Models": self.model_list,
            "Panels (columns)": self.panel_list,
        }
        for column, (title, widget) in enumerate(lists.items()):
            layout.addWidget(QLabel(f"<b>{title}</b>"), 0, column)
            layout.addWidget(widget, 1, column)
        footer = create_row("Blank", self.blank_field, "Width", self.width_box, self.save_button)
        for row, widget in enumerate((self.preview_label, self.message_label, footer), start=2):
            layout.addWidget(widget, row, 0, 1, len(lists))
        layout.setRowStretch(2, 1)
        self.resize(780, 620)

    def _schedule_preview(self, *_: object) -> None:
        self._preview_timer.start()

    def _format_panel(self, name: str) -> str:
        selection = self._map_selection
        if selection and selection.name == name and selection.stage:
            return f"{name}:{selection.stage}"
        return name

    def _create_figure_model(self, source: str) -> reports.FigureModel:
        model, submit_task = self._models[source], self._context.model_controller.submit_task
        # Another model may lack the layer and the class.
        selection = self._map_selection if model == self._context.model else None

        def segment_image(pixels: np.ndarray, maps: Collection[str]) -> Result:
            return submit_task(ASSESS_IMAGE_TASK, model, pixels, maps, False).result().result

        def compute_layer_map(pixels: np.ndarray, layer: str | None, class_name: str | None) -> Map:
            if selection:
                layer = selection.layer_name
                class_name = class_name and (selection.grad_cam_class or class_name)
            return submit_task(LAYER_MAP_TASK, model, pixels, layer, class_name).result()

        return reports.FigureModel(model.card, segment_image, compute_layer_map)

    def _on_cases_listed(self, cases: list[Case]) -> None:
        if self._is_open:
            self._cases |= {case.id: case for case in cases}
            items = [(case.id, case.name) for case in cases]
            self.case_list.set_items(items, self._checked_case_ids)

    def _on_case_toggled(self, item: QListWidgetItem) -> None:
        case_id = item.data(KEY_ROLE)
        self._checked_case_ids = [other for other in self._checked_case_ids if other != case_id]
        if item.checkState() == Qt.CheckState.Checked:
            self._checked_case_ids.append(case_id)

    def _update_panels(self, checked_names: Collection[str]) -> None:
        """List the panels of the checked models, with `checked_names` first and in that order."""
        cards = [self._models[source].card for source in self.model_list.get_checked_keys()]
        titles = reports.list_panel_titles(cards)
        checked_titles = {name: titles[name] for name in checked_names if name in titles}
        self.panel_list.set_items((checked_titles | titles).items(), checked_names)

    def _save_figure(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save the figure", "figure.pdf", "*.pdf")
        if name:
            self.write_figure(Path(name))

    def _show_preview(self, png: bytes, message: str) -> None:
        """An empty `png` clears the preview."""
        self.message_label.setText(message)
        self.preview_label.clear()
        if (pixmap := QPixmap()).loadFromData(png):
            modes = (Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation)
            self.preview_label.setPixmap(pixmap.scaled(self.preview_label.size(), *modes))
