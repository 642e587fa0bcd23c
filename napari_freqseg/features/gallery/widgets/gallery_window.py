"""The gallery: a page of tiles in a window of its own."""

from functools import partial
from typing import Any

from napari.utils.events import EmitterGroup
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeyEvent, QResizeEvent
from qtpy.QtWidgets import QGridLayout, QWidget

from freqseg.progress import Cancelled
from freqseg.study import Case, CaseOrder, Status, Study
from napari_freqseg.compat import get_main_window
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.keys import KeyRepeatDetector
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.controllers.status_counts import StatusCounter
from napari_freqseg.executors import Executors
from napari_freqseg.features.gallery.case_results import collect_titles
from napari_freqseg.features.gallery.controller import PAGE_SIZE, GalleryController
from napari_freqseg.features.gallery.widgets.tile_view import TileView
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    WARNING_STYLE,
    create_button,
    create_checkbox,
    create_combo_box,
    create_label,
    create_row,
)
from napari_freqseg.widgets.panels import Panel
from napari_freqseg.widgets.progress import CancellableProgress

_COLUMN_COUNT = 4
_ORDER_TITLES = {CaseOrder.NAME: "By name", CaseOrder.UNCERTAINTY: "By uncertainty"}


class GalleryWindow(Panel):
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        executors: Executors,
        autosave: AutosaveController,
        navigator: NavigationController,
        review_controller: ReviewController,
        status_counter: StatusCounter,
    ) -> None:
        super().__init__(state)
        self.setParent(get_main_window(viewer), Qt.WindowType.Window)
        self.setWindowTitle("Gallery")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.column_layout.setContentsMargins(6, 6, 6, 6)
        self._navigator = navigator
        self._status_counter = status_counter
        self._study: Study | None = state.study
        # A held key must not approve one page after another.
        self._key_events = EmitterGroup(auto_connect=False, key_press=None, key_release=None)
        self._key_repeat_detector = KeyRepeatDetector(self._key_events)
        self._post_to_gui = executors.post_to_gui
        controller = self.controller = GalleryController(
            state, executors, autosave, review_controller
        )
        self._sort_options: list[CaseOrder | tuple[str, bool]] = []
        """The entries of `order_box`: an order, or (quantity key, descending)."""
        self.order_box = create_combo_box(
            "Sorting by a result measures all cases first.", self._on_order_selected
        )
        self.order_box.setFixedWidth(230)
        self.pending_checkbox = create_checkbox(
            "Pending only", "Hide cases that have a decision.", controller.set_pending_only, True
        )
        self.progress = CancellableProgress(state, executors.post_to_gui, "Keep the current order.")
        self.message_label = create_label()
        self.previous_button = create_button(
            "Previous (J)",
            "Show the previous page.",
            partial(controller.show_adjacent_page, backwards=True),
        )
        self.next_button = create_button(
            "Next (K)", "Show the next page.", controller.show_adjacent_page
        )
        self.approve_button = create_button(
            "",
            "Sign off the mask of every pending case on this page that is not flagged.",
            controller.approve_page,
            is_primary=True,
        )
        self.approve_button.setMinimumWidth(200)
        self.close_button = create_button("Close", "Return to the image (Esc).", self.hide)
        self.tile_views = [TileView() for _ in range(PAGE_SIZE)]
        toolbar = create_row(
            self.order_box,
            self.pending_checkbox,
            self.progress,
            self.message_label,
            self.previous_button,
            self.next_button,
            self.approve_button,
            self.close_button,
        )
        toolbar.layout().setStretchFactor(self.message_label, 1)
        self.add_widgets(toolbar)
        self.column_layout.addWidget(self._create_grid(), stretch=1)
        self._reset_sort_options()
        self.connect_signals(self._update_page, controller.changed)
        self.connect_signals(self._update_message, state.message_changed, status_counter.changed)
        self.connect_signals(self._on_case_updated, state.case_updated)
        self.connect_signals(self._on_study_changed, state.study_changed)
        self.connect_signals(self._on_query_changed, state.query_changed)

    def show_gallery(self) -> None:
        if self.state.study is None:
            self.state.show_error("Open images or a study first.")
        elif self.state.query.reading != 1:
            self.state.show_error("The gallery would reveal the first reader's masks.")
        else:
            self.setGeometry(self.parentWidget().geometry())
            self.show()
            self.raise_()
            self.activateWindow()
            self.setFocus()
            self.controller.reload_page()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Images are rendered at their size on the screen, so that outlines are not thinned."""
        self.controller.image_shape = self.tile_views[0].get_image_shape()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        button = {
            Qt.Key.Key_G: self.approve_button,
            Qt.Key.Key_J: self.previous_button,
            Qt.Key.Key_K: self.next_button,
        }.get(event.key())
        self._key_events.key_press(native=event)
        if event.key() == Qt.Key.Key_Escape:
            self.hide()
        elif button and not self._key_repeat_detector.is_repeat:
            button.click()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._key_events.key_release(native=event)

    def _create_grid(self) -> QWidget:
        container = QWidget()
        grid = QGridLayout(container)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(6)
        for index, view in enumerate(self.tile_views):
            grid.addWidget(view, *divmod(index, _COLUMN_COUNT))
            view.clicked.connect(partial(self._flag_tile, view))
            view.double_clicked.connect(partial(self._open_tile, view))
            view.rendered.connect(lambda: self._post_to_gui(self._update_approve_button))
        return container

    def _flag_tile(self, view: TileView) -> None:
        if view.tile:
            self.controller.toggle_flag(view.tile.case)

    def _open_tile(self, view: TileView) -> None:
        if view.tile:
            self.controller.flagged_ids.add(view.tile.case.id)
            self.hide()
            self._navigator.show_case(view.tile.case)

    def _reset_sort_options(self) -> None:
        self.order_box.clear()
        self._sort_options.clear()
        for order, title in _ORDER_TITLES.items():
            self._add_sort_option(title, order)

    def _add_sort_option(self, title: str, option: CaseOrder | tuple[str, bool]) -> None:
        if option not in self._sort_options:
            self.order_box.addItem(title, len(self._sort_options))
            self._sort_options.append(option)

    def _on_order_selected(self, index: int) -> None:
        self.setFocus()
        option = self._sort_options[index]
        if isinstance(option, CaseOrder):
            self.controller.sort_by_order(option)
            return
        self.progress.set_running(True)
        self.controller.sort_by_result(
            *option, self.progress.report_progress, self.progress.cancelled, self._on_sort_error
        )

    def _on_sort_error(self, error: BaseException) -> None:
        self.order_box.setCurrentIndex(0)
        self.controller.sort_by_order(CaseOrder.NAME)
        if not isinstance(error, Cancelled):
            self.state.show_error(error)

    def _on_case_updated(self, case: Case) -> None:
        if self.isVisible():
            self.controller.reload_tile(case)

    def _on_study_changed(self) -> None:
        if self.state.study is not self._study:
            self._study = self.state.study
            self.hide()
            self._reset_sort_options()
            self.controller.clear_cases()
        elif self.isVisible():
            self.controller.reload_page()

    def _on_query_changed(self) -> None:
        if self.state.query.reading != 1:
            self.hide()

    def _update_page(self) -> None:
        controller, tiles = self.controller, self.controller.tiles
        for index, view in enumerate(self.tile_views):
            tile = tiles[index] if index < len(tiles) else None
            is_flagged = tile is not None and tile.case.id in controller.flagged_ids
            view.set_tile(tile, is_flagged, controller.sort_key)
        for key, title in collect_titles(tile.results for tile in tiles).items():
            self._add_sort_option(f"{title}, largest first", (key, True))
            self._add_sort_option(f"{title}, smallest first", (key, False))
        self.order_box.setEnabled(not controller.is_loading or self.progress.isHidden())
        if not controller.is_loading:
            self.progress.set_running(False)
        self._update_approve_button()
        self._update_message()

    def _update_approve_button(self) -> None:
        case_count = len(self.controller.list_approvable_cases())
        self.approve_button.setText(f"Approve {case_count} unflagged (G)")
        self.approve_button.setEnabled(case_count > 0)

    def _update_message(self) -> None:
        state = self.state
        if not self.isVisible() or state.study is None:
            return
        error = state.save_error or (state.message if state.is_error else "")
        if (style := WARNING_STYLE if error else "") != self.message_label.styleSheet():
            self.message_label.setStyleSheet(style)
        text = "No case is pending."
        if pending_count := self._status_counter.counts.get(Status.WAITING, 0):
            text = f"{pending_count} pending. Click a bad mask to flag it; double-click opens it."
        self.message_label.setText(error or text)
