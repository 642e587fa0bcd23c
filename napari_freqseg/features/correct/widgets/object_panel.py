"""The table of an instance mask's objects."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_freqseg.features.correct.classes import ClassController
from napari_freqseg.features.correct.objects import ObjectController, ObjectRow
from napari_freqseg.features.correct.settings import CorrectionSettings
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_combo_box,
    create_row,
)
from napari_freqseg.widgets.panels import Panel

_COLUMN_TITLES = ("Object", "Class", "Area, px")


class _ObjectTableModel(QAbstractTableModel):
    def __init__(self, objects: ObjectController, classes: ClassController) -> None:
        super().__init__()
        self._objects, self._classes = objects, classes
        self.rows: list[ObjectRow] = []

    def set_rows(self, rows: list[ObjectRow]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(_COLUMN_TITLES)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int) -> Any:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return _COLUMN_TITLES[section] if is_title else None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        label, class_number, area = self.rows[index.row()]
        if role == Qt.ItemDataRole.DecorationRole and index.column() == 0:
            return QColor(*self._objects.get_colour(label))
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        class_names = [mask_class.name for mask_class in self._classes.mask_classes]
        class_name = class_names[class_number - 1] if class_number <= len(class_names) else "?"
        return (str(label), class_name, f"{area:,}")[index.column()]


class ObjectPanel(Panel):
    """Visible only for an instance mask."""

    def __init__(
        self,
        state: AppState,
        objects: ObjectController,
        classes: ClassController,
        settings: CorrectionSettings,
    ) -> None:
        super().__init__(state)
        self._objects, self._classes = objects, classes
        self._model = _ObjectTableModel(objects, classes)
        self.table = QTableView(toolTip="Click a row to select it; Ctrl or Shift selects several.")
        self.table.setModel(self._model)
        self.table.setFixedHeight(112)
        self.table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().lineSpacing() + 4)
        self.table.verticalHeader().hide()
        self._is_updating = False
        self.table.selectionModel().currentRowChanged.connect(self._on_row_changed)
        self.class_box = create_combo_box("The class of the selected objects.", self._change_class)
        field = CorrectionSettings.model_fields["colour_by_class"]
        self.colour_checkbox = create_checkbox(
            field.title or "",
            field.description or "",
            lambda is_checked: setattr(settings, "colour_by_class", is_checked),
            is_checked=settings.colour_by_class,
        )
        self.new_button = create_button(
            "New object", "The next stroke or click starts an object. (M)", classes.start_new_object
        )
        self.add_widgets(
            self.table,
            create_row("Change class to", self.class_box),
            create_row(self.new_button, self.colour_checkbox),
        )
        self.connect_signals(self._update_widgets, objects.changed, classes.changed)
        self._update_widgets()

    def _on_row_changed(self, current: QModelIndex) -> None:
        if current.isValid() and not self._is_updating:
            # The view is still applying the click to its selection.
            self._is_updating = True
            self._objects.pick_object(self._model.rows[current.row()].label)
            self._is_updating = False

    def _change_class(self, class_number: int) -> None:
        indices = self.table.selectionModel().selectedRows()
        labels = [self._model.rows[index.row()].label for index in indices]
        self._objects.change_class(labels, class_number)

    def _update_widgets(self) -> None:
        self.setVisible(self._classes.has_instances)
        labels = [row.label for row in self._objects.rows]
        selected_label = self._classes.selected_label
        if not self._is_updating:
            self._is_updating = True
            if self._model.rows is not self._objects.rows:
                self._model.set_rows(self._objects.rows)
            self.table.clearSelection()
            if selected_label in labels:
                self.table.selectRow(labels.index(selected_label))
            self._is_updating = False
        self.table.viewport().update()
        self.class_box.clear()
        for class_number, mask_class in enumerate(self._classes.mask_classes, start=1):
            self.class_box.addItem(mask_class.name, class_number)
        self.class_box.setEnabled(selected_label in labels)
        class_index = self.class_box.findData(self._classes.selected_class)
        self.class_box.setCurrentIndex(class_index if selected_label in labels else -1)
