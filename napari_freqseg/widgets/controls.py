"""The controls that all docks use, so that they look and behave alike."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QIcon, QImage
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QPushButton,
    QSizePolicy,
    QWidget,
)
from superqt import QCollapsible

# Black on amber and white on blue are legible in both of napari's themes.
WARNING_STYLE = "background: #e69f00; color: black; padding: 4px; border-radius: 2px;"
_PRIMARY_STYLE = (
    "QPushButton:enabled { background: #0072b2; color: white; }"
    "QPushButton:hover { background: #0a85cc; }"
    "QPushButton { font-weight: bold; padding: 6px; }"
)


def create_label(text: str = "", is_warning: bool = False) -> QLabel:
    """Return a wrapping label that never interprets markup and never widens its dock."""
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    policy.setHeightForWidth(True)
    label.setSizePolicy(policy)
    if is_warning:
        label.setStyleSheet(WARNING_STYLE)
        label.setVisible(False)
    return label


def set_label_text(label: QLabel, text: str) -> None:
    """Set the text of `label`, and hide it if `text` is empty."""
    label.setText(text)
    label.setVisible(bool(text))


def create_button(
    title: str, tooltip: str, on_clicked: Callable[[], object], is_primary: bool = False
) -> QPushButton:
    # A focused button would consume the space bar, which pans in napari.
    button = QPushButton(title, toolTip=tooltip, focusPolicy=Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_clicked())
    if is_primary:
        button.setStyleSheet(_PRIMARY_STYLE)
    return button


def create_checkbox(
    title: str,
    tooltip: str,
    on_clicked: Callable[[bool], object] | None = None,
    is_checked: bool = False,
) -> QCheckBox:
    """Return a checkbox that calls `on_clicked` for user input, but not for `setChecked`."""
    checkbox = QCheckBox(
        title, toolTip=tooltip, checked=is_checked, focusPolicy=Qt.FocusPolicy.TabFocus
    )
    if on_clicked:
        checkbox.clicked.connect(lambda is_now_checked: on_clicked(is_now_checked))
    return checkbox


def disable_wheel[Widget: QWidget](widget: Widget) -> Widget:
    """Keep scrolling the dock from changing the value of `widget` under the cursor."""
    widget.wheelEvent = lambda event: event.ignore()
    return widget


class DecimalSpinBox(QDoubleSpinBox):
    """Accepts a comma or a point as the decimal separator.

    Qt ignores the one that is not the locale's, and would read 88,5 as 885.
    """

    def __init__(self, **properties: Any) -> None:
        super().__init__(**properties)
        disable_wheel(self)

    def validate(self, text: str, position: int) -> Any:
        return super().validate(re.sub("[.,]", self.locale().decimalPoint(), text), position)


def create_combo_box(tooltip: str, on_selected: Callable[[Any], object]) -> QComboBox:
    """Return a combo box that calls `on_selected` with the data of an item the user selects."""
    box = QComboBox(toolTip=tooltip, focusPolicy=Qt.FocusPolicy.TabFocus)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(3)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.activated.connect(lambda index: on_selected(box.itemData(index)))
    return disable_wheel(box)


def create_list_widget(tooltip: str, height: int) -> QListWidget:
    """Return a list that elides the middle of long items, so that trailing figures stay visible."""
    widget = QListWidget(toolTip=tooltip, uniformItemSizes=True)
    widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    widget.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    widget.setFixedHeight(height)
    return widget


def create_row(*widgets: QWidget | str) -> QWidget:
    """Return `widgets` side by side. Strings become labels."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(QLabel(widget) if isinstance(widget, str) else widget)
    return row


def create_collapsible(title: str, *widgets: QWidget) -> QCollapsible:
    # The arrows are text, since superqt's icons stay black in the dark theme.
    section = QCollapsible(f"▸ {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())
    section.toggled.connect(lambda is_open: section.setText(f"{'▾' if is_open else '▸'} {title}"))
    section.layout().setSpacing(0)
    section.toggleButton().setStyleSheet("text-align: left; background: none; padding: 2px;")
    section.setDuration(0)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(6, 2, 0, 2)
    section.toggleButton().setFocusPolicy(Qt.FocusPolicy.TabFocus)
    for widget in widgets:
        section.addWidget(widget)
    return section


def convert_to_qimage(pixels: np.ndarray) -> QImage:
    """Return a copy of uint8 `pixels`, (H, W) or (H, W, 3)."""
    is_rgb = pixels.ndim == 3
    image_format = QImage.Format.Format_RGB888 if is_rgb else QImage.Format.Format_Grayscale8
    height, width = pixels.shape[:2]
    data = pixels.tobytes()
    return QImage(data, width, height, len(data) // height, image_format).copy()


class LabelTable(QWidget):
    """A small table whose rows have a title and right-aligned values."""

    def __init__(self, tooltip: str = "") -> None:
        super().__init__(toolTip=tooltip)
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(0, 2, 4, 2)
        self.grid.setVerticalSpacing(1)
        self.grid.setColumnStretch(0, 1)

    def set_rows(self, rows: Iterable[Iterable[object]]) -> None:
        while item := self.grid.takeAt(0):
            item.widget().hide()
            item.widget().deleteLater()
        for row_index, (title, *values) in enumerate(rows):
            self.grid.addWidget(create_label(str(title)), row_index, 0)
            for column_index, value in enumerate(values, start=1):
                label = QLabel(str(value), alignment=Qt.AlignmentFlag.AlignRight, minimumWidth=44)
                self.grid.addWidget(label, row_index, column_index)
