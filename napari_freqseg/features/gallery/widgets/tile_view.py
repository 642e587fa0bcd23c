"""The widget that paints one tile of the gallery."""

from itertools import accumulate

from qtpy.QtCore import QRect, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QSizePolicy, QWidget

from freqseg.study import Status
from napari_freqseg.features.gallery.tiles import Tile
from napari_freqseg.widgets.case_status import format_case_status
from napari_freqseg.widgets.controls import convert_to_qimage

_FLAG_COLOUR = QColor("#e69f00")
_BORDER_WIDTH = 4
_TEXT_LINE_COUNT = 3


def list_result_texts(tile: Tile, sort_key: str | None) -> list[str]:
    """Return the results of `tile`, starting with the quantity `sort_key` if it has that."""
    if tile.results.error:
        return [tile.results.error]
    if tile.case.heads[1] is None:
        return ["No mask yet"]
    if tile.is_mask_empty:
        return ["Empty mask"]
    quantities = filter(None, [tile.results.quantities.get(sort_key or "")])
    texts = [f"{quantity.title} {quantity.text}" for quantity in quantities]
    texts += [tile.class_name] * bool(tile.class_name)
    texts += [f"{quantity.title} {quantity.text}" for quantity in tile.leading_quantities]
    return list(dict.fromkeys(texts))


class TileView(QWidget):
    clicked = Signal()
    double_clicked = Signal()
    rendered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(260, 250)
        self.setToolTip("Click to flag this case. Double-click to open it.")
        self.tile: Tile | None = None
        self._image = QImage()
        self._is_flagged = False
        self._result_texts: list[str] = []

    def get_image_shape(self) -> tuple[int, int]:
        """Return the height and width of the image's area, in device pixels."""
        size = self._get_image_area().size() * self.devicePixelRatioF()
        return size.height(), size.width()

    def set_tile(self, tile: Tile | None, is_flagged: bool, sort_key: str | None) -> None:
        if tile is self.tile and is_flagged == self._is_flagged:
            return
        if tile and tile is not self.tile:
            self._image = QImage() if tile.overlay is None else convert_to_qimage(tile.overlay)
            self._result_texts = list_result_texts(tile, sort_key)
        self.tile, self._is_flagged = tile, is_flagged
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.tile and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.tile:
            self.double_clicked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (tile := self.tile) is None:
            return
        line_height = self.fontMetrics().height()
        image_area = self._get_image_area()
        text_width = image_area.width() - _BORDER_WIDTH
        status = format_case_status(tile.case, 1)
        if self._is_flagged and tile.case.status == Status.WAITING:
            status = "⚑ Flagged: stays pending"
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            self._paint_image(painter, image_area)
            painter.setPen(Qt.GlobalColor.white)
            lines = (tile.case.name, self._join_results(text_width), status)
            for index, line in enumerate(lines):
                top = image_area.bottom() + index * line_height
                text = self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, text_width)
                line_area = QRect(image_area.left() + 2, top, text_width, line_height)
                painter.drawText(line_area, Qt.AlignmentFlag.AlignVCenter, text)
            if self._is_flagged:
                painter.setPen(QPen(_FLAG_COLOUR, 2 * _BORDER_WIDTH))
                painter.drawRect(self.rect())
        if not tile.is_rendered:
            tile.is_rendered = True
            self.rendered.emit()

    def _get_image_area(self) -> QRect:
        bottom_margin = _BORDER_WIDTH + _TEXT_LINE_COUNT * self.fontMetrics().height()
        return self.rect().adjusted(_BORDER_WIDTH, _BORDER_WIDTH, -_BORDER_WIDTH, -bottom_margin)

    def _join_results(self, max_width: int) -> str:
        """Return as many whole results as fit: eliding would join a title to another's value."""
        lines = list(accumulate(self._result_texts, "{} · {}".format))
        measure_width = self.fontMetrics().horizontalAdvance
        return next(
            (line for line in lines[:0:-1] if measure_width(line) <= max_width), "".join(lines[:1])
        )

    def _paint_image(self, painter: QPainter, area: QRect) -> None:
        size = self._image.size().scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio)
        target = QRect(area.topLeft(), size)
        target.moveCenter(area.center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, self._image)
