"""The display of an import preview: format, counts, classes and overlays."""

import html
from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel

from freqseg.study import ImportPreview, MaskClass
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    convert_to_qimage,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel

OVERLAY_COUNT = 4
_MAX_LISTED_CLASS_COUNT = 24


class PreviewPanel(Panel):
    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self.summary_label = create_label()
        self.summary_label.setStyleSheet("font-weight: bold;")
        self.class_label = create_label()
        self.class_label.setTextFormat(Qt.TextFormat.RichText)
        self.overlay_labels = [
            QLabel(alignment=Qt.AlignmentFlag.AlignCenter) for _ in range(OVERLAY_COUNT)
        ]
        self.add_widgets(self.summary_label, self.class_label, create_row(*self.overlay_labels))
        self.clear_preview()

    def clear_preview(self, text: str = "") -> None:
        """Display `text` in place of the preview."""
        self.summary_label.setText(text)
        self.class_label.hide()
        for label in self.overlay_labels:
            label.hide()

    def show_preview(self, preview: ImportPreview) -> None:
        counts = f": {preview.case_count:,} cases, {preview.mask_count:,} with a mask"
        self.clear_preview(preview.format_title + counts * bool(preview.case_count))
        if preview.samples:
            set_label_text(self.class_label, _format_class_legend(preview.classes))
        for label, sample in zip(self.overlay_labels, preview.samples, strict=False):
            label.setPixmap(QPixmap.fromImage(convert_to_qimage(sample.overlay)))
            label.setToolTip(f"<p>{html.escape(sample.name)}</p>")
            label.show()


def _format_class_legend(classes: Sequence[MaskClass]) -> str:
    entries = [
        f'<span style="color: #{bytes(colour).hex()}">■</span>&nbsp;{html.escape(name)}'
        for name, colour in classes[:_MAX_LISTED_CLASS_COUNT]
    ]
    if omitted_count := len(classes) - len(entries):
        entries.append(f"and {omitted_count} more")
    return " &nbsp; ".join(entries)
