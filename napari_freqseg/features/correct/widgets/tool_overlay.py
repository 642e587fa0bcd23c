"""The guides over the image: a polyline, handles, a circle, scribbles and an object's frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from freqseg.correction import Point, Points, Window
from freqseg.images import ORANGE
from napari_freqseg.features.correct.guides import HANDLE_RADIUS_PX, Scribble
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.layers.screen_mapping import map_pixels_to_widget
from napari_freqseg.state.app_state import AppState


class ToolOverlay(QWidget):
    """A transparent child of the canvas. Unlike a layer, it repaints without the image.

    Points are (row, column) in image pixels.
    """

    def __init__(self, viewer: Any, state: AppState, canvas: MaskCanvas) -> None:
        super().__init__(canvas.native_widget)
        self._viewer = viewer
        self._state = state
        self._canvas = canvas
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent;")
        self.polyline: Points = ()
        self.handles: Points = ()
        self._is_positive = True
        self._circle: tuple[Point, float] | None = None
        self.highlight: Window | None = None
        self._scribbles: Sequence[Scribble] = ()
        self.hide()
        canvas.native_widget.installEventFilter(self)

    def set_polyline(
        self, points: Points = (), handles: Points = (), is_positive: bool = True
    ) -> None:
        """Replace the polyline and the handles; with no arguments, clear them."""
        self.polyline, self.handles, self._is_positive = points, handles, is_positive
        self._request_repaint()

    def set_circle(self, centre: Point | None, radius_px: float = 0) -> None:
        """Draw a circle of `radius_px` screen pixels; clear it if `centre` is None."""
        self._circle = None if centre is None else (centre, radius_px)
        self._request_repaint()

    def set_highlight(self, window: Window | None) -> None:
        if window != self.highlight:
            self.highlight = window
            self._request_repaint()

    def set_scribbles(self, scribbles: Sequence[Scribble]) -> None:
        if scribbles is not self._scribbles:
            self._scribbles = scribbles
            self._request_repaint()

    def map_to_widget(self, points: Points) -> np.ndarray:
        """Return float (N, 2): x and y in this widget."""
        return map_pixels_to_widget(self._viewer, self._canvas.pixel_to_world, points)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        elif event.type() == QEvent.Type.Leave and self._circle:
            self.set_circle(None)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._state.active_case is None:
            return
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        colour = QColor("white") if self._is_positive else QColor(*ORANGE)
        for scribble in self._scribbles:
            self._draw_outlined(
                painter, self._create_path(scribble.points), QColor(*scribble.colour)
            )
        if self.highlight:
            (top, bottom), (left, right) = ((span.start - 1, span.stop) for span in self.highlight)
            frame = [(top, left), (top, right), (bottom, right), (bottom, left), (top, left)]
            self._draw_outlined(painter, self._create_path(frame), QColor("white"))
        path = self._create_path(self.polyline)
        if self._circle:
            centre, radius_px = self._circle
            path.addEllipse(self._convert_to_qpoints([centre])[0], radius_px, radius_px)
        self._draw_outlined(painter, path, colour)
        painter.setPen(QPen(QColor("black"), 1))
        painter.setBrush(colour)
        for handle in self._convert_to_qpoints(self.handles):
            painter.drawEllipse(handle, HANDLE_RADIUS_PX, HANDLE_RADIUS_PX)
        painter.end()

    def _create_path(self, points: Points) -> QPainterPath:
        path = QPainterPath()
        path.addPolygon(QPolygonF(self._convert_to_qpoints(points)))
        return path

    @staticmethod
    def _draw_outlined(painter: QPainter, path: QPainterPath, colour: QColor) -> None:
        """Draw a line on a wider dark one, which makes it visible on any image."""
        for pen in (QPen(QColor(0, 0, 0, 170), 4), QPen(colour, 2)):
            painter.strokePath(path, pen)

    def _convert_to_qpoints(self, points: Points) -> list[QPointF]:
        if not len(points):
            return []
        return [QPointF(x, y) for x, y in self.map_to_widget(points).tolist()]

    def _request_repaint(self) -> None:
        self.resize(self.parentWidget().size())
        has_points = len(self.polyline) or len(self.handles) or self._scribbles
        self.setVisible(bool(has_points or self._circle or self.highlight))
        self.update()
