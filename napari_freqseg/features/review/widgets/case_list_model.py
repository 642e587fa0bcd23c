"""The item model of the case list, which loads pages and thumbnails on demand."""

from collections import OrderedDict
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QObject, Qt
from qtpy.QtGui import QPixmap

from freqseg.images import resize_to_square_rgb
from freqseg.study import (
    Case,
    ImageLocation,
    list_cases,
    matches_query,
    read_image_at,
)
from napari_freqseg.executors import SerialExecutor, ignore_error
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.case_status import format_case_status
from napari_freqseg.widgets.controls import convert_to_qimage

PAGE_SIZE = 50
THUMBNAIL_SIZE = 34
_THUMBNAIL_CACHE_SIZE = 1000
_MAX_QUEUED_THUMBNAIL_COUNT = 40


class CaseListModel(QAbstractListModel):
    """A contiguous range of the query's cases, which grows at either end."""

    def __init__(self, state: AppState, executor: SerialExecutor, parent: QObject) -> None:
        super().__init__(parent)
        self._state = state
        self._executor = executor
        self.cases: list[Case] = []
        self._thumbnails: OrderedDict[ImageLocation, QPixmap] = OrderedDict()
        self._placeholder = QPixmap(THUMBNAIL_SIZE, THUMBNAIL_SIZE)
        self._placeholder.fill(Qt.GlobalColor.transparent)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.cases)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        case = self.cases[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"{case.name}\n{format_case_status(case, self._state.query.reading)}"
        if role == Qt.ItemDataRole.DecorationRole:
            return self._get_thumbnail(case.location)
        return None

    def find_row(self, case: Case | None) -> int | None:
        rows = (
            row for row, listed_case in enumerate(self.cases) if case and listed_case.id == case.id
        )
        return next(rows, None)

    def reset_around(self, case: Case | None) -> None:
        """Load one page on each side of `case`, or the first page if the query excludes it."""
        study, query = self._state.study, self._state.query
        self.beginResetModel()
        self.cases = []
        try:
            if study and case and matches_query(study, query, case):
                previous_cases = list_cases(study, query, PAGE_SIZE, case, backwards=True)[::-1]
                self.cases = [*previous_cases, case, *list_cases(study, query, PAGE_SIZE, case)]
            elif study:
                self.cases = list_cases(study, query, PAGE_SIZE)
        finally:
            self.endResetModel()

    def load_page(self, backwards: bool) -> int:
        """Add a page at one end, and return its row count."""
        study, query = self._state.study, self._state.query
        if study is None or not self.cases:
            return 0
        page = list_cases(study, query, PAGE_SIZE, self.cases[0 if backwards else -1], backwards)
        listed_ids = {case.id for case in self.cases}
        if page := [case for case in page if case.id not in listed_ids]:
            row = 0 if backwards else len(self.cases)
            self.beginInsertRows(QModelIndex(), row, row + len(page) - 1)
            self.cases[row:row] = page[::-1] if backwards else page
            self.endInsertRows()
        return len(page)

    def update_case(self, case: Case) -> None:
        if (row := self.find_row(case)) is not None and self.cases[row] != case:
            self.cases[row] = case
            self.dataChanged.emit(self.index(row), self.index(row))

    def _get_thumbnail(self, location: ImageLocation) -> QPixmap:
        if location not in self._thumbnails:
            self._thumbnails[location] = self._placeholder
            if len(self._thumbnails) > _THUMBNAIL_CACHE_SIZE:
                self._thumbnails.popitem(last=False)
            self._executor.submit(
                lambda: self._read_thumbnail(location),
                lambda pixels: self._store_thumbnail(location, pixels),
                ignore_error,  # Opening the case reports it.
            )
        return self._thumbnails[location]

    def _read_thumbnail(self, location: ImageLocation) -> np.ndarray | None:
        """Return None for a row that has long been scrolled out of view."""
        if location not in list(self._thumbnails)[-_MAX_QUEUED_THUMBNAIL_COUNT:]:
            return None
        pixels = read_image_at(location).pixels
        stride = max(1, min(pixels.shape[:2]) // (4 * THUMBNAIL_SIZE))
        return resize_to_square_rgb(pixels[::stride, ::stride], THUMBNAIL_SIZE)

    def _store_thumbnail(self, location: ImageLocation, pixels: np.ndarray | None) -> None:
        if pixels is None:
            self._thumbnails.pop(location, None)
            return
        self._thumbnails[location] = QPixmap.fromImage(convert_to_qimage(pixels))
        for row, case in enumerate(self.cases):
            if case.location == location:
                self.dataChanged.emit(self.index(row), self.index(row))
