"""A scale bar in the corner of the canvas: in millimetres if the case is calibrated."""

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QPainter, QPaintEvent

from napari_freqseg.compat import get_canvas_widget
from napari_freqseg.layers.canvas import MaskCanvas
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.panels import Panel

_MAX_LENGTH_PX = 120
_HEIGHT_PX = 28
_MARGIN_PX = 6


class ScaleBar(Panel):
    """napari's own scale bar needs physical world units, whereas the world here is in pixels."""

    def __init__(self, viewer: Any, state: AppState, canvas: MaskCanvas) -> None:
        super().__init__(state)
        self._camera = viewer.scene.camera
        self._canvas = canvas
        self.text = ""
        self.length_px = 0
        canvas_widget = get_canvas_widget(viewer)
        self.setParent(canvas_widget)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        canvas_widget.installEventFilter(self)
        self.connect_signals(
            self._update_scale,
            self._camera.events.zoom,
            canvas.transform_changed,
            state.active_case_changed,
            state.case_updated,
        )
        self._update_scale()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_geometry()
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.fillRect(_MARGIN_PX, _HEIGHT_PX - 7, self.length_px, 3, Qt.GlobalColor.white)
            painter.setPen(Qt.GlobalColor.white)
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignHCenter, self.text)

    def _update_scale(self) -> None:
        active_case = self.state.active_case
        self.setVisible(active_case is not None)
        if active_case is None:
            return
        spacing = active_case.case.spacing
        # The image pixels, as (rows, columns), that one horizontal screen pixel spans.
        step = np.linalg.solve(self._canvas.pixel_to_world[:2, :2], (0, 1 / self._camera.zoom))
        units_per_px = float(np.linalg.norm(step * (spacing or 1)))
        length = _round_down_to_125(_MAX_LENGTH_PX * units_per_px)
        if spacing and length < 1:
            text = f"{length * 1000:g} µm"
        else:
            text = f"{length:g} {'mm' if spacing else 'px'}"
        if (text, round(length / units_per_px)) != (self.text, self.length_px):
            self.text, self.length_px = text, round(length / units_per_px)
            self._update_geometry()
            self.update()

    def _update_geometry(self) -> None:
        top = self.parentWidget().height() - _HEIGHT_PX - _MARGIN_PX
        self.setGeometry(_MARGIN_PX, top, self.length_px + 2 * _MARGIN_PX, _HEIGHT_PX)


def _round_down_to_125(value: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of 10 that does not exceed `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return power * next((factor for factor in (5, 2) if factor * power <= value), 1)
