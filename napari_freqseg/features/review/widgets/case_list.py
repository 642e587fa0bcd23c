"""The case list, with its search, filter, order and counts."""

from dataclasses import replace
from typing import Any

from qtpy.QtCore import QModelIndex, QSize, Qt
from qtpy.QtWidgets import QLineEdit, QListView, QSizePolicy

from freqseg.reports import get_status_title
from freqseg.study import Case, CaseOrder, Status, list_cases
from napari_freqseg.compat import focus_canvas
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.controllers.status_counts import StatusCounter
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.features.review.widgets.case_list_model import (
    PAGE_SIZE,
    THUMBNAIL_SIZE,
    CaseListModel,
)
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import create_combo_box, create_label, create_row
from napari_freqseg.widgets.panels import Panel

_OUT_OF_DISTRIBUTION = "out of distribution"
_MAX_ROW_COUNT = 10 * PAGE_SIZE


class _CaseListView(QListView):
    def sizeHint(self) -> QSize:
        """Three rows. A scrolling dock with wrapped labels ignores its widgets' minimum heights."""
        return QSize(0, 3 * (THUMBNAIL_SIZE + 3))


class CaseList(Panel):
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        thumbnail_executor: SerialExecutor,
        navigator: NavigationController,
        counter: StatusCounter,
    ) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._counter = counter
        self._navigator = navigator
        self.count_label = create_label()
        self.search_field = QLineEdit(
            placeholderText="Search", toolTip="Part of a name or comment."
        )
        self.search_field.textChanged.connect(lambda text: self._update_query(search_text=text))
        self.search_field.returnPressed.connect(self._open_first_case)
        self.filter_box = create_combo_box("Which cases to list.", self._set_filter)
        self.filter_box.addItem("All", "")
        for name in (*Status, _OUT_OF_DISTRIBUTION):
            self.filter_box.addItem(get_status_title(name).capitalize(), str(name))
        self.order_box = create_combo_box(
            "By uncertainty, the masks likeliest to be wrong come first.", self._set_order
        )
        self.order_box.addItem("By name", CaseOrder.NAME.value)
        self.order_box.addItem("By uncertainty", CaseOrder.UNCERTAINTY.value)
        self.order_box.setMinimumContentsLength(8)
        self.model = CaseListModel(state, thumbnail_executor, self)
        # A focused list would consume the review keys for its keyboard search.
        self.view = _CaseListView(uniformItemSizes=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.view.setModel(self.model)
        self.view.setIconSize(QSize(THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        self.view.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.MinimumExpanding)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # The end of a name, such as a frame number, is what tells similar cases apart.
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.clicked.connect(lambda index: self._open_case(self.model.cases[index.row()]))
        self.view.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        self.add_widgets(
            self.count_label, create_row(self.search_field, self.filter_box, self.order_box)
        )
        self.column_layout.addWidget(self.view, stretch=1)
        self.connect_signals(self._reload_list, state.study_changed, state.query_changed)
        self.connect_signals(self._on_active_case_changed, state.active_case_changed)
        self.connect_signals(self.model.update_case, state.case_updated)
        self.connect_signals(self._update_counts, counter.changed)
        self._update_counts()
        self._reload_list()

    def _update_query(self, **changes: Any) -> None:
        if (query := replace(self.state.query, **changes)) != self.state.query:
            self.state.set_query(query)

    def _set_filter(self, name: str) -> None:
        self._update_query(
            status=Status(name) if name in Status else None,
            out_of_distribution_only=name == _OUT_OF_DISTRIBUTION,
        )

    def _set_order(self, order: str) -> None:
        self._update_query(order=CaseOrder(order))
        if order == CaseOrder.UNCERTAINTY and self.state.study:
            query = replace(self.state.query, status=self.state.query.status or Status.WAITING)
            for case in list_cases(self.state.study, query, 1):
                self._open_case(case)

    def _open_case(self, case: Case) -> None:
        self._navigator.show_case(case)
        focus_canvas(self._viewer)

    def _open_first_case(self) -> None:
        if self.model.cases:
            self._open_case(self.model.cases[0])

    def _reload_list(self) -> None:
        query = self.state.query
        self.search_field.setText(query.search_text)
        filter_name = _OUT_OF_DISTRIBUTION if query.out_of_distribution_only else query.status
        self.filter_box.setCurrentIndex(self.filter_box.findData(str(filter_name or "")))
        self.order_box.setCurrentIndex(self.order_box.findData(query.order.value))
        self._reset_model()
        self._highlight_requested_case()

    def _reset_model(self) -> None:
        self.run_with_error_handling(
            lambda: self.model.reset_around(self._navigator.requested_case)
        )

    def _on_active_case_changed(self) -> None:
        is_listed = self.model.find_row(self._navigator.requested_case) is not None
        # The uncertainty order changes as predictions arrive.
        is_order_stable = self.state.query.order != CaseOrder.UNCERTAINTY
        if not (is_listed and is_order_stable) or len(self.model.cases) > _MAX_ROW_COUNT:
            self._reset_model()
        self._highlight_requested_case()

    def _highlight_requested_case(self) -> None:
        row = self.model.find_row(self._navigator.requested_case)
        index = QModelIndex() if row is None else self.model.index(row)
        self.view.setCurrentIndex(index)
        self.view.scrollTo(index, QListView.ScrollHint.PositionAtCenter)

    def _on_scrolled(self, position: int) -> None:
        if position >= self.view.verticalScrollBar().maximum() - 2:
            self.run_with_error_handling(lambda: self.model.load_page(backwards=False))
        elif position == 0 and (row_count := self.model.load_page(backwards=True)):
            self.view.scrollTo(self.model.index(row_count), QListView.ScrollHint.PositionAtTop)

    def _update_counts(self) -> None:
        if not (counts := self._counter.counts):
            self.count_label.setText("Open a folder of images to review them here.")
            return
        parts = [f"{counts[Status.WAITING]} of {sum(counts.values())} left to review"]
        for status in (Status.NEEDS_CORRECTION, Status.DISPUTED):
            if counts[status]:
                parts.append(f"{counts[status]} {get_status_title(status)}")
        self.count_label.setText(", ".join(parts))
