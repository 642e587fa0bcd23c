"""Interactive pyqtgraph plots of the panels of `freqseg.plotting`."""

import html
import math
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from napari.utils.colormaps import ensure_colormap
from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QFont, QMouseEvent
from qtpy.QtWidgets import QSizePolicy

from freqseg.plotting import LINE_MARKERS, HeatmapPanel, LineChartPanel, get_line_colour

_FONT_SIZE_PT = 8
_CYCLIC_COLORMAP = "twilight"


class HeatmapSample(NamedTuple):
    """One cell of a heatmap. `x` and `y` are its centre in axis units."""

    x: float
    y: float
    value: float


class Plot(pg.PlotWidget):
    """A plot in the viewer's theme that expands vertically."""

    def __init__(self, viewer: Any, min_height: int, **options: Any) -> None:
        super().__init__(enableMenu=False, **options)
        self._viewer = viewer
        self.setMinimumHeight(min_height)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("border: none; padding: 0;")
        self.plotItem.hideButtons()
        self.plotItem.layout.setContentsMargins(0, 6, 0, 0)
        self._labelled_axes = [self.getAxis("bottom"), self.getAxis("left")]

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    def apply_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        self.text_colour = theme.text.as_hex()
        self.setBackground(theme.background.as_hex())
        font = QFont(self.font())
        font.setPointSize(_FONT_SIZE_PT)
        for axis in self._labelled_axes:
            # `enableAutoSIPrefix(False)` would rescale the ticks of a labelled axis once more.
            axis.autoSIPrefix = False
            axis.setTickFont(font)
            axis.label.setFont(font)
            axis.setPen(self.text_colour)
            axis.setTextPen(self.text_colour)

    def set_axis_labels(self, *labels: str) -> None:
        for axis, label in zip(self._labelled_axes, labels, strict=True):
            axis.setLabel(label)


class HeatmapPlot(Plot):
    """A heatmap with a colour bar. The wheel zooms, and a double click resets the view."""

    hovered = Signal(object)
    """The `HeatmapSample` under the cursor; None outside the heatmap."""

    def __init__(self, viewer: Any, min_height: int, **options: Any) -> None:
        super().__init__(viewer, min_height, **options)
        self.panel: HeatmapPanel | None = None
        self.default_range = QRectF()
        self._image_item = pg.ImageItem(axisOrder="row-major")
        self.addItem(self._image_item)
        self.invertY()
        self._colour_bar = pg.ColorBarItem(interactive=False, width=9, colorMapMenu=False)
        self._colour_bar.setImageItem(self._image_item, insert_in=self.plotItem)
        self._colour_bar.axis.setWidth(44)
        self._colour_bar.getAxis("left").setWidth(0)
        self._labelled_axes.append(self._colour_bar.axis)
        self.getAxis("left").setWidth(46)
        self.scene().sigMouseMoved.connect(self._on_mouse_moved)
        self.apply_theme()

    def set_panel(self, panel: HeatmapPanel | None, default_range: QRectF | None = None) -> None:
        """Show `panel`, within `default_range` if given and else its whole extent."""
        self.panel = panel
        self._image_item.setVisible(panel is not None)
        if panel is None:
            return
        # Averaging keeps an isolated peak visible, but is invalid for angles.
        is_cyclic = panel.colormap == _CYCLIC_COLORMAP
        self._image_item.setAutoDownsample(panel.has_equal_aspect and not is_cyclic)
        self._image_item.setImage(panel.values, levels=panel.limits)
        self._image_item.setRect(QRectF(*panel.extent))
        self._colour_bar.setColorMap(_create_colormap(panel.colormap))
        self._colour_bar.setLevels(panel.limits)
        self.set_axis_labels(*panel.axis_labels, panel.colorbar_label)
        self.setAspectLocked(panel.has_equal_aspect)
        default_range = default_range or QRectF(*panel.extent)
        if default_range != self.default_range:
            self.default_range = default_range
            self.setRange(default_range, padding=0)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.panel:
            self.setRange(self.default_range, padding=0)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def _on_mouse_moved(self, scene_position: QPointF) -> None:
        view_box, sample = self.getViewBox(), None
        if self.panel and view_box.sceneBoundingRect().contains(scene_position):
            sample = _sample_heatmap(self.panel, view_box.mapSceneToView(scene_position))
        self.hovered.emit(sample)


class ColourBar(Plot):
    """A horizontal colour bar, for a heatmap that is shown only on the image."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer, 50)
        self.setFixedHeight(self.minimumHeight())
        self.setMouseEnabled(False, False)
        self.hideAxis("left")
        self._gradient_item = pg.ImageItem(np.linspace(0, 1, 256)[None], axisOrder="row-major")
        self.addItem(self._gradient_item)
        self.apply_theme()

    def set_panel(self, panel: HeatmapPanel) -> None:
        min_value, max_value = panel.limits
        self._gradient_item.setColorMap(_create_colormap(panel.colormap))
        self._gradient_item.setRect(QRectF(min_value, 0, max_value - min_value, 1))
        self.setRange(xRange=panel.limits, yRange=(0, 1), padding=0)
        self.getAxis("bottom").setLabel(panel.colorbar_label)


class LineChartPlot(Plot):
    def __init__(self, viewer: Any, min_height: int) -> None:
        super().__init__(viewer, min_height)
        self.panel: LineChartPanel | None = None
        self.setMouseEnabled(False, False)
        self._legend = self.addLegend(offset=(1, -1), verticalSpacing=-7)
        self.apply_theme()

    def apply_theme(self) -> None:
        super().apply_theme()
        self.set_panel(self.panel)

    def set_panel(self, panel: LineChartPanel | None) -> None:
        self.panel = panel
        self.clear()
        if panel is None or not any(len(line.x) for line in panel.lines):
            return
        self._legend.setLabelTextColor(self.text_colour)
        self._legend.setLabelTextSize(f"{_FONT_SIZE_PT}pt")
        self.set_axis_labels(*panel.axis_labels)
        # pyqtgraph's log mode crowds the axes with labels, so the logarithms are plotted instead.
        coordinates = [
            (np.log10(line.x), line.y if panel.limits else np.log10(line.y)) for line in panel.lines
        ]
        for index, (line, (x, y)) in enumerate(zip(panel.lines, coordinates, strict=True)):
            colour = get_line_colour(index)
            if line.interval is not None:
                bounds = (pg.PlotCurveItem(x, bound) for bound in line.interval)
                self.addItem(pg.FillBetweenItem(*bounds, brush=f"{colour}40"))
            if line.reference_level is not None:
                dotted_pen = pg.mkPen(colour, style=Qt.PenStyle.DotLine)
                self.addLine(y=line.reference_level, pen=dotted_pen)
            self.plot(
                x,
                y,
                name=html.escape(line.name),
                pen=pg.mkPen(colour, width=1.5),
                antialias=True,
                symbol=LINE_MARKERS[index % len(LINE_MARKERS)],
                symbolSize=6,
                symbolPen=None,
                symbolBrush=colour,
            )
        all_x, all_y = (np.concatenate(values) for values in zip(*coordinates, strict=True))
        first_y = coordinates[0][1]
        # The legend is in the lower corner that the first line is farther from.
        self._legend.setOffset((-1 if len(first_y) and first_y[0] < first_y[-1] else 1, -1))
        self.getAxis("bottom").setTicks(_create_log_ticks(all_x))
        self.getAxis("left").setTicks(None if panel.limits else _create_log_ticks(all_y))
        y_range = panel.limits or (all_y.min(), all_y.max())
        self.setRange(xRange=(all_x.min(), all_x.max()), yRange=y_range)


def _sample_heatmap(panel: HeatmapPanel, position: QPointF) -> HeatmapSample | None:
    left, top, width, height = panel.extent
    row_count, column_count = panel.values.shape
    row = math.floor((position.y() - top) / height * row_count)
    column = math.floor((position.x() - left) / width * column_count)
    if not (0 <= row < row_count and 0 <= column < column_count):
        return None
    x, y = left + (column + 0.5) * width / column_count, top + (row + 0.5) * height / row_count
    return HeatmapSample(round(x, 12), round(y, 12), float(panel.values[row, column]))


def _create_colormap(name: str) -> pg.ColorMap:
    return pg.ColorMap(None, np.rint(ensure_colormap(name).colors * 255).astype(np.uint8))


def _create_log_ticks(logarithms: np.ndarray) -> list[list[tuple[float, str]]]:
    decades = range(math.floor(logarithms.min()), math.ceil(logarithms.max()) + 1)
    factors = (1, 3) if len(decades) <= 4 else (1,)
    values = [factor * 10.0**decade for decade in decades for factor in factors]
    return [[(math.log10(value), f"{value:g}") for value in values]]
