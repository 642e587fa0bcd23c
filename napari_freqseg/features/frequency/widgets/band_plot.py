"""A spectrum plot on which a drag selects a ring or a wedge of frequencies."""

import math
from typing import Any

import pyqtgraph as pg
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QPainterPath
from qtpy.QtWidgets import QGraphicsPathItem, QGraphicsRectItem

from freqseg.spectra import Band, compute_wave_direction
from napari_freqseg.features.frequency.layers import SELECTION_COLOUR
from napari_freqseg.widgets.plots import HeatmapPlot

_PATH_RADIUS = 1000
"""Qt draws arcs coarsely at a radius near 1, so paths are built at this radius and scaled down."""


class _DragViewBox(pg.ViewBox):
    dragged = Signal(object, object)
    """The start and the current position of a left-button drag, in view coordinates."""

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.button() != Qt.MouseButton.LeftButton or axis is not None:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        self.dragged.emit(self.mapToView(event.buttonDownPos()), self.mapToView(event.pos()))


class BandPlot(HeatmapPlot):
    band_selected = Signal(object)
    """Emitted with a `Band` for each mouse move of a drag."""

    def __init__(self, viewer: Any, min_height: int) -> None:
        view_box = _DragViewBox(enableMenu=False)
        super().__init__(viewer, min_height, viewBox=view_box)
        self.is_wedge_mode = False
        self._band_item = QGraphicsPathItem()
        self._band_item.setPen(pg.mkPen(SELECTION_COLOUR, width=2))
        self._band_item.setBrush(pg.mkBrush(f"{SELECTION_COLOUR}50"))
        self._nyquist_item = QGraphicsRectItem()
        self._nyquist_item.setPen(pg.mkPen("w", style=Qt.PenStyle.DashLine))
        for item in (self._band_item, self._nyquist_item):
            item.setZValue(1)
            self.addItem(item, ignoreBounds=True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        view_box.dragged.connect(self._on_dragged)

    def show_band(self, band: Band) -> None:
        self._nyquist_item.setRect(self.default_range)
        max_radius = 2 * max(self.default_range.width(), self.default_range.height(), 1e-9)

        def get_circle_bounds(frequency: float) -> QRectF:
            radius = min(frequency / max_radius, 1) * _PATH_RADIUS
            return QRectF(-radius, -radius, 2 * radius, 2 * radius)

        path = QPainterPath()
        if band.angular_width == 180:
            path.addEllipse(get_circle_bounds(band.low))
            path.addEllipse(get_circle_bounds(band.high))
        else:
            for start_angle in (band.start_angle, band.start_angle + 180):
                path.moveTo(0, 0)
                path.arcTo(get_circle_bounds(band.high), start_angle, band.angular_width)
                path.closeSubpath()
        self._band_item.setPath(path)
        self._band_item.setScale(max_radius / _PATH_RADIUS)

    def _on_dragged(self, start: QPointF, end: QPointF) -> None:
        if not self.is_wedge_mode:
            radii = sorted(math.hypot(point.x(), point.y()) for point in (start, end))
            self.band_selected.emit(Band(*radii))
            return
        is_clockwise = start.y() * end.x() < start.x() * end.y()
        start_angle, end_angle = (
            float(compute_wave_direction(point.y(), point.x()))
            for point in ((end, start) if is_clockwise else (start, end))
        )
        angular_width = (end_angle - start_angle) % 180
        self.band_selected.emit(Band(start_angle=start_angle, angular_width=angular_width))
