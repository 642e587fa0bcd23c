"""The base classes of docks and of their sections."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QFileDialog,
    QFrame,
    QMessageBox,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import WARNING_STYLE, create_label, set_label_text


class Panel(QWidget):
    """A column of widgets."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self.state = state
        self.column_layout = QVBoxLayout(self)
        self.column_layout.setContentsMargins(0, 0, 0, 0)
        self.column_layout.setSpacing(4)

    def add_widgets(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.column_layout.addWidget(widget)

    def connect_signals(self, slot: Callable[..., object], *signals: Any) -> None:
        """Connect `slot` to each of `signals` until this panel is destroyed."""
        for signal in signals:
            signal.connect(slot)
            self.call_on_destroy(lambda signal=signal: signal.disconnect(slot))

    def call_on_destroy(self, callback: Callable[..., object]) -> None:
        """Call `callback`, which releases a collaborator, when Qt destroys this panel."""

        def run_callback() -> None:
            # If the garbage collector destroys the panel, it may have cleared the collaborator.
            with suppress(AttributeError):
                callback()

        self.destroyed.connect(run_callback)

    def run_with_error_handling(self, action: Callable[[], object], source: object = None) -> None:
        self.state.run_with_error_handling(action, source)

    def prompt_directory(self, title: str) -> Path | None:
        name = QFileDialog.getExistingDirectory(self, title)
        return Path(name) if name else None

    def prompt_open_path(self, title: str, name_filter: str = "") -> Path | None:
        name, _ = QFileDialog.getOpenFileName(self, title, "", name_filter)
        return Path(name) if name else None

    def prompt_save_path(self, title: str, default_name: str, name_filter: str) -> Path | None:
        name, _ = QFileDialog.getSaveFileName(self, title, default_name, name_filter)
        return Path(name) if name else None

    def prompt_confirmation(self, question: str) -> bool:
        buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
        box = QMessageBox(QMessageBox.Icon.Question, "FreqSeg", question, buttons, self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(QMessageBox.StandardButton.No)
        return box.exec() == QMessageBox.StandardButton.Yes


class Dock(Panel):
    """A scrolling panel above the message line."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        content = QWidget()
        scroll_area = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll_area.setWidget(content)
        self.message_label = create_label()
        self.add_widgets(scroll_area, self.message_label)
        # napari's title bar is taller than its size hint, and would cover the first row.
        self.column_layout.setContentsMargins(4, 6, 4, 2)
        self.column_layout = QVBoxLayout(content)
        self.column_layout.setContentsMargins(0, 2, 2, 0)
        self.column_layout.setSpacing(4)
        self.setMinimumWidth(330)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.connect_signals(self._update_message, state.message_changed)
        self._update_message()

    def sizeHint(self) -> QSize:
        return QSize(340, 600)

    def _update_message(self) -> None:
        style = WARNING_STYLE if self.state.save_error or self.state.is_error else ""
        if style != self.message_label.styleSheet():
            self.message_label.setStyleSheet(style)
        set_label_text(self.message_label, self.state.save_error or self.state.message)
