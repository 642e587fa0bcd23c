"""A sortable table of every case's results. Selecting a row shows its case on the canvas."""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QAbstractItemView, QTableView

from freqseg.progress import Cancelled, Progress, raise_if_cancelled
from freqseg.study import Case, Study, list_all_cases
from napari_freqseg.controllers.navigation import NavigationController
from napari_freqseg.executors import Executors
from napari_freqseg.features.gallery.case_results import (
    CaseResultCache,
    CaseResults,
    collect_titles,
    sort_by_quantity,
)
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.case_status import format_case_status
from napari_freqseg.widgets.panels import Panel
from napari_freqseg.widgets.progress import CancellableProgress

_CASE_COLUMN_TITLES = ("Case", "Status")
_CASE_COLUMN_WIDTH = 190
_MIN_COLUMN_WIDTH = 95
_BATCH_SIZE = 50


class ResultsTableModel(QAbstractTableModel):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.rows: list[CaseResults] = []
        self.row_index_by_id: dict[str, int] = {}
        self._title_by_key: dict[str, str] = {}
        self._sort_column, self._is_descending = 0, False

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(_CASE_COLUMN_TITLES) + len(self._title_by_key)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return [*_CASE_COLUMN_TITLES, *self._title_by_key.values()][section]
        return None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row, key = self.rows[index.row()], self._get_quantity_key(index.column())
        if role == Qt.ItemDataRole.TextAlignmentRole and key:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if key:
            return row.quantities[key].text if key in row.quantities else ""
        return (row.error or format_case_status(row.case, 1)) if index.column() else row.case.name

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self._sort_column, self._is_descending = column, order == Qt.SortOrder.DescendingOrder
        self.set_rows(self.rows)

    def set_rows(self, rows: list[CaseResults]) -> None:
        self.beginResetModel()
        self._title_by_key = collect_titles(rows) if rows is not self.rows else self._title_by_key
        if key := self._get_quantity_key(self._sort_column):
            self.rows = sort_by_quantity(rows, key, self._is_descending)
        else:
            self.rows = sorted(rows, key=self._get_case_sort_key, reverse=self._is_descending)
        self.row_index_by_id = {row.case.id: index for index, row in enumerate(self.rows)}
        self.endResetModel()

    def update_rows(self, rows: Sequence[CaseResults]) -> None:
        """Replace the rows of these cases without moving them."""
        for row in rows:
            if (index := self.row_index_by_id.get(row.case.id)) is not None:
                self.rows[index] = row
        if (titles := collect_titles(rows)).keys() - self._title_by_key.keys():
            self.beginResetModel()
            self._title_by_key |= titles
            self.endResetModel()
        last_index = self.index(self.rowCount() - 1, self.columnCount() - 1)
        self.dataChanged.emit(self.index(0, 0), last_index)

    def _get_case_sort_key(self, row: CaseResults) -> tuple[str, str]:
        return row.case.status if self._sort_column == 1 else "", row.case.sort_key

    def _get_quantity_key(self, column: int) -> str | None:
        keys, index = list(self._title_by_key), column - len(_CASE_COLUMN_TITLES)
        return keys[index] if 0 <= index < len(keys) else None


class ResultsTable(Panel):
    def __init__(
        self, state: AppState, executors: Executors, navigator: NavigationController
    ) -> None:
        super().__init__(state)
        self._navigator = navigator
        self._executor = executors.create_executor("results")
        self._post_to_gui = executors.post_to_gui
        self._cache = CaseResultCache()
        self._request: object = None
        """Identifies the latest reload, so that an earlier one stops."""
        self._reading = state.query.reading
        self.model = ResultsTableModel(self)
        self.progress = CancellableProgress(state, executors.post_to_gui, "Stop measuring.")
        view = self.table_view = QTableView(focusPolicy=Qt.FocusPolicy.NoFocus)
        view.setModel(self.model)
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        view.setWordWrap(False)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        view.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        view.clicked.connect(self._on_row_clicked)
        self.model.modelReset.connect(self._on_model_reset)
        self.add_widgets(self.progress, view)
        self.connect_signals(self._reload_rows, state.study_changed)
        self.connect_signals(self._on_query_changed, state.query_changed)
        self.connect_signals(self._on_case_updated, state.case_updated)
        self.connect_signals(self._select_active_case, state.active_case_changed)

    def showEvent(self, event: QShowEvent) -> None:
        self._reload_rows()

    def sizeHint(self) -> QSize:
        return QSize(600, 190)

    def _on_query_changed(self) -> None:
        if self.state.query.reading != self._reading:
            self._reload_rows()

    def _reload_rows(self) -> None:
        study, self._reading = self.state.study, self.state.query.reading
        request = self._request = object()
        self._cache.invalidate_case_list()
        self.model.set_rows([])
        # A second reader must not see the first reader's results.
        is_shown = self._reading == 1 and self.isVisible()
        self.progress.set_running(study is not None and is_shown)
        if study and is_shown:
            self._executor.submit(
                partial(self._measure_rows, study, request),
                self._on_rows_measured,
                self._on_error,
                is_current=lambda: request is self._request,
            )

    def _measure_rows(self, study: Study, request: object) -> None:
        """Called on the executor. All cases are listed at once, and their results follow."""

        def post_rows(set_rows: Any, rows: Sequence[CaseResults]) -> None:
            raise_if_cancelled(lambda: self.progress.cancelled() or request is not self._request)
            self._post_to_gui(lambda: request is self._request and set_rows(rows))

        cases, row_count = list_all_cases(study), 0
        post_rows(self.model.set_rows, [CaseResults(case, {}) for case in cases])
        for rows in batched(self._cache.iter_results(study, cases), _BATCH_SIZE, strict=False):
            post_rows(self.model.update_rows, rows)
            row_count += len(rows)
            self.progress.report_progress(Progress(row_count, len(cases)))

    def _on_rows_measured(self, _: None) -> None:
        self.progress.set_running(False)
        self.model.set_rows(self.model.rows)

    def _on_error(self, error: BaseException) -> None:
        self.progress.set_running(False)
        if not isinstance(error, Cancelled):
            self.state.show_error(error)

    def _on_case_updated(self, case: Case) -> None:
        if (study := self.state.study) is None or not self.isVisible():
            return

        def measure_exam() -> list[CaseResults]:
            live_results = self._cache.get_live_results(study)
            cases = live_results.list_cases(live_results.find_related_paths(case)) or [case]
            return list(self._cache.iter_results(study, cases))

        self._executor.submit(
            measure_exam,
            self.model.update_rows,
            supersede_key=case.id,
            is_current=lambda: self.model.rowCount() > 0,
        )

    def _on_model_reset(self) -> None:
        header = self.table_view.horizontalHeader()
        for column in range(self.model.columnCount()):
            min_width = (
                _CASE_COLUMN_WIDTH if column < len(_CASE_COLUMN_TITLES) else _MIN_COLUMN_WIDTH
            )
            header.resizeSection(column, max(min_width, header.sectionSizeHint(column)))
        self._select_active_case()

    def _on_row_clicked(self, index: QModelIndex) -> None:
        self._navigator.show_case(self.model.rows[index.row()].case)

    def _select_active_case(self) -> None:
        active_case = self.state.active_case
        if active_case and active_case.case.id in self.model.row_index_by_id:
            self.table_view.selectRow(self.model.row_index_by_id[active_case.case.id])
