"""The dialog in which the user checks images for burnt-in text and marks regions to redact."""

from collections.abc import Callable, Sequence

import numpy as np
from qtpy.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QDialog, QSizePolicy, QSlider, QVBoxLayout, QWidget

from freqseg.errors import format_error
from freqseg.images import ORANGE
from freqseg.study import Case, RedactionRegion, read_case_image, redact_regions
from napari_freqseg.executors import SerialExecutor
from napari_freqseg.widgets.controls import (
    convert_to_qimage,
    create_button,
    create_checkbox,
    create_label,
    create_row,
)

_MIN_REGION_SIZE_PX = 4
_MARGIN_PX = 12
"""Lets a drag start outside the image, so that it can include the outermost pixels."""
_INSTRUCTIONS = (
    "Names, dates and numbers in the pixels are exported with the image. Drag over any that you "
    "see, and that region is black in every exported image. The source files are not changed."
)


class RedactionCanvas(QWidget):
    """An image as it will be exported, on which a drag selects a rectangle."""

    region_selected = Signal(float, float, float, float)
    """Left, top, right and bottom, in percent of the image size."""

    def __init__(self) -> None:
        super().__init__(cursor=Qt.CursorShape.CrossCursor)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(320, 240)
        self.image = QImage()
        self._regions: list[RedactionRegion] = []
        self._drag_rect: QRectF | None = None

    def set_image(self, pixels: np.ndarray | None, regions: Sequence[RedactionRegion]) -> None:
        self.image, self._regions = QImage(), []
        if pixels is not None:
            self.image = convert_to_qimage(redact_regions(pixels, regions))
            self._regions = [region for region in regions if region.applies_to_shape(pixels.shape)]
        self.update()

    def map_to_widget(self, x_percent: float, y_percent: float) -> QPointF:
        rect = self._get_image_rect()
        return rect.topLeft() + QPointF(x_percent * rect.width(), y_percent * rect.height()) / 100

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(self._get_image_rect(), self.image)
        painter.setPen(QPen(QColor(*ORANGE), 2))
        for region in self._regions:
            top_left = self.map_to_widget(region.left, region.top)
            painter.drawRect(QRectF(top_left, self.map_to_widget(region.right, region.bottom)))
        if self._drag_rect is not None:
            painter.drawRect(self._drag_rect)
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and not self.image.isNull():
            self._drag_rect = QRectF(QPointF(event.pos()), QSizeF(0, 0))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_rect is not None:
            self._drag_rect.setBottomRight(QPointF(event.pos()))
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_rect is None:
            return
        self._drag_rect.setBottomRight(QPointF(event.pos()))
        image_rect = self._get_image_rect()
        selection = self._drag_rect.normalized().intersected(image_rect)
        self._drag_rect = None
        self.update()
        if min(selection.width(), selection.height()) >= _MIN_REGION_SIZE_PX:
            selection.translate(-image_rect.topLeft())
            size = [image_rect.width(), image_rect.height()]
            percentages = 100 * np.array(selection.getCoords()) / (size * 2)
            self.region_selected.emit(*percentages.clip(0, 100).round(2).tolist())

    def _get_image_rect(self) -> QRectF:
        max_size = QSizeF(self.width() - 2 * _MARGIN_PX, self.height() - 2 * _MARGIN_PX)
        size = QSizeF(self.image.size()).scaled(max_size, Qt.AspectRatioMode.KeepAspectRatio)
        top_left = QPointF(self.width() - size.width(), self.height() - size.height()) / 2
        return QRectF(top_left, size)


class RedactionDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        executor: SerialExecutor,
        cases: Sequence[Case],
        regions: Sequence[RedactionRegion],
        accept_text: str,
        on_accepted: Callable[[tuple[RedactionRegion, ...]], object],
    ) -> None:
        super().__init__(parent, windowTitle="Check for burnt-in text")
        self._executor = executor
        self._cases, self._regions = cases, list(regions)
        self._shape_count = len({case.shape for case in cases})
        self._pixels: np.ndarray | None = None
        self.canvas = RedactionCanvas()
        self.canvas.region_selected.connect(self._add_region)
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=len(cases) - 1)
        self.slider.setToolTip("Step through the images, also with the arrow keys.")
        self.slider.valueChanged.connect(self._load_image)
        self.caption_label = create_label()
        self._same_size_checkbox = create_checkbox(
            "New regions apply to images of this size only",
            "Each scanner has its own image size and text position.",
        )
        self.remove_button = create_button(
            "Remove last region", "Remove the latest region.", self._remove_last_region
        )
        self.accept_button = create_button(
            accept_text, "Later exports redact these regions too.", self.accept, is_primary=True
        )
        self.cancel_button = create_button("Cancel", "Change nothing.", self.reject)
        buttons = (self.remove_button, self.cancel_button, self.accept_button)
        for button in buttons:
            button.setAutoDefault(False)
        layout = QVBoxLayout(self)
        for widget in (create_label(_INSTRUCTIONS), self.canvas, self.slider, self.caption_label):
            layout.addWidget(widget)
        layout.addWidget(create_row(self._same_size_checkbox, *buttons))
        self.accepted.connect(lambda: on_accepted(tuple(self._regions)))
        self.finished.connect(self.deleteLater)
        self.resize(860, 660)
        self.slider.setFocus()
        self._load_image(0)

    def _load_image(self, index: int) -> None:
        case, position = self._cases[index], f"{index + 1} of {len(self._cases)}"

        def on_result(pixels: np.ndarray) -> None:
            height, width = pixels.shape[:2]
            self._show_image(pixels, f"{position}: {case.name}, {width} x {height}")

        self._executor.submit(
            lambda: read_case_image(case).pixels,
            on_result,
            lambda error: self._show_image(None, f"{position}: {format_error(error)}"),
            supersede_key=RedactionDialog,
        )

    def _show_image(self, pixels: np.ndarray | None, caption: str) -> None:
        if self._shape_count > 1:
            caption += f". The first {self._shape_count} show one image of each size."
        self._pixels = pixels
        self.caption_label.setText(caption)
        self._update_canvas()

    def _add_region(self, left: float, top: float, right: float, bottom: float) -> None:
        if self._pixels is not None:
            shape = self._pixels.shape[:2] if self._same_size_checkbox.isChecked() else None
            self._regions.append(RedactionRegion(left, top, right, bottom, shape))
            self._update_canvas()

    def _remove_last_region(self) -> None:
        del self._regions[-1:]
        self._update_canvas()

    def _update_canvas(self) -> None:
        self.canvas.set_image(self._pixels, self._regions)
        self.remove_button.setEnabled(bool(self._regions))
