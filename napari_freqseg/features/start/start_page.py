"""The start page, which covers the canvas until the user opens something."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QLabel, QListWidgetItem

from freqseg.preferences import Preferences
from napari_freqseg.compat import get_main_window
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_label,
    create_list_widget,
    create_row,
)
from napari_freqseg.widgets.open_buttons import OpenButtons
from napari_freqseg.widgets.panels import Panel

_CONTENT_WIDTH = 560
_MIN_MARGIN = 12


class StartPage(Panel):
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        open_controller: OpenController,
        on_import: Callable[[], object],
    ) -> None:
        super().__init__(state)
        self._open_controller = open_controller
        central_widget = get_main_window(viewer).centralWidget()
        self.setParent(central_widget)
        central_widget.installEventFilter(self)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        title = QLabel("FreqSeg", styleSheet="font-size: 24pt; font-weight: bold;", indent=0)
        self.import_button = create_button(
            "Import annotations…", "Masks or annotations from another tool.", on_import
        )
        self.samples_button = create_button(
            "Open the samples", "Three built-in images.", open_controller.open_samples
        )
        self.recent_title = QLabel("Recent studies", styleSheet="font-weight: bold;", indent=0)
        self.recent_list = create_list_widget("Click to continue where you stopped.", 200)
        self.recent_list.itemClicked.connect(self._on_recent_study_clicked)
        self.back_button = create_button("Back to the open case", "", self.hide)
        self.column_layout.setSpacing(10)
        self.column_layout.addStretch(1)
        self.add_widgets(
            title,
            create_label("A model proposes a mask, you correct it, and it learns from you."),
            OpenButtons(state, open_controller),
            create_row(self.import_button, self.samples_button),
            self.recent_title,
            self.recent_list,
            self.back_button,
        )
        self.column_layout.addStretch(2)
        self.hide()
        self.connect_signals(self._hide_page, state.study_changed, state.active_case_changed)

    def show_page(self) -> None:
        self.recent_list.clear()
        # Entries are not checked here, because an unreachable network share would block the GUI.
        for recent_study in Preferences.load_settings().recent_studies:
            path = recent_study.source_path
            item = QListWidgetItem(f"{path.name}   —   {path.parent}", self.recent_list)
            item.setData(Qt.ItemDataRole.UserRole, recent_study.directory)
        for widget in (self.recent_title, self.recent_list):
            widget.setVisible(self.recent_list.count() > 0)
        self.back_button.setVisible(self.state.active_case is not None)
        self._cover_canvas()
        self.show()
        self.raise_()
        self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Consume all keys, so that none acts on the covered case."""
        if event.key() == Qt.Key.Key_Escape and self.state.active_case:
            self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._cover_canvas()
        return False

    def _cover_canvas(self) -> None:
        self.setGeometry(self.parentWidget().rect())
        margin = max(_MIN_MARGIN, (self.width() - _CONTENT_WIDTH) // 2)
        self.column_layout.setContentsMargins(margin, _MIN_MARGIN, margin, _MIN_MARGIN)

    def _hide_page(self) -> None:
        self.hide()

    def _on_recent_study_clicked(self, item: QListWidgetItem) -> None:
        self._open_controller.open_paths([item.data(Qt.ItemDataRole.UserRole)])
