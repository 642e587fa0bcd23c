"""A protocol's calipers and results, painted over the canvas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, QRect, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from freqseg.evaluation import Caliper
from freqseg.images import YELLOW
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.managed import ROLE_KEY, LayerRole
from napari_freqseg.layers.screen_mapping import map_pixels_to_widget

_CROSS_RADIUS_PX = 4
_MARGIN_PX = 6
_BACKGROUND_COLOUR = QColor(0, 0, 0, 190)


class CaliperOverlay(QWidget):
    """A transparent child of the canvas, so that an update does not redraw the image."""

    def __init__(self, viewer: Any, canvas: MaskCanvas) -> None:
        super().__init__(canvas.native_widget)
        self._viewer, self._canvas = viewer, canvas
        self.calipers: Sequence[Caliper] = ()
        self.result_rows: Sequence[tuple[str, str]] = ()
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent;")
        self.hide()
        canvas.native_widget.installEventFilter(self)

    def set_calipers(
        self, calipers: Sequence[Caliper], result_rows: Sequence[tuple[str, str]]
    ) -> None:
        """Display `calipers` and, if there are any, the (title, value) rows in a corner."""
        self.calipers, self.result_rows = calipers, result_rows
        self.resize(self.parentWidget().size())
        self.setVisible(bool(calipers) and not self._canvas.are_overlays_hidden)
        self.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, pixel_to_world = QPainter(self), self._canvas.pixel_to_world
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        labels = []
        for caliper in self.calipers:
            positions = map_pixels_to_widget(self._viewer, pixel_to_world, caliper.points)
            points = [QPointF(x, y) for x, y in positions.tolist()]
            pen = QPen(QColor(*YELLOW, 255 if caliper.label else 110), 1)
            pen.setStyle(Qt.PenStyle.DotLine if len(points) > 2 else Qt.PenStyle.SolidLine)
            painter.setPen(pen)
            painter.drawPolyline(QPolygonF(points))
            if caliper.label:
                labels.append((positions, caliper.label))
                for point in points if len(points) == 2 else []:
                    for offset in (QPointF(_CROSS_RADIUS_PX, 0), QPointF(0, _CROSS_RADIUS_PX)):
                        painter.drawLine(point - offset, point + offset)
        painter.setPen(QColor(*YELLOW))
        for positions, text in labels:
            self._draw_label(painter, positions, text)
        self._draw_results(painter)
        painter.end()

    def _draw_label(self, painter: QPainter, positions: np.ndarray, text: str) -> None:
        """Draw `text` beyond the first of the (N, 2) `positions`, clear of the mask's outline."""
        box = painter.fontMetrics().boundingRect(text).adjusted(-3, -1, 3, 1)
        direction = positions[0] - positions.mean(axis=0)
        direction /= max(np.linalg.norm(direction), 1e-6)
        distance = np.abs(direction) @ (box.width() / 2, box.height() / 2) + _MARGIN_PX
        box.moveCenter(QPointF(*(positions[0] + distance * direction)).toPoint())
        painter.fillRect(box, _BACKGROUND_COLOUR)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def _draw_results(self, painter: QPainter) -> None:
        metrics, rows = painter.fontMetrics(), self.result_rows
        width = max((metrics.horizontalAdvance("    ".join(row)) for row in rows), default=0)
        height = metrics.height() * len(rows)
        box = QRect(2 * _MARGIN_PX, 2 * _MARGIN_PX, width, height)
        roles = [layer.metadata.get(ROLE_KEY) for layer in self._viewer.layers]
        if LayerRole.SPECTRUM not in roles:  # Spectra occupy the right side.
            box.moveRight(self.width() - 2 * _MARGIN_PX)
        painter.fillRect(box.adjusted(-_MARGIN_PX, -4, _MARGIN_PX, 4), _BACKGROUND_COLOUR)
        for column, alignment in enumerate(
            (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
        ):
            for index, row in enumerate(rows):
                painter.drawText(
                    box.translated(0, index * metrics.height()), alignment, row[column]
                )
