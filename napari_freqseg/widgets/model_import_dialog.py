"""The dialog that asks for the settings that an external model's files omit."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QComboBox, QDialog, QFormLayout, QLabel, QLineEdit, QSpinBox, QWidget

from freqseg.errors import format_error
from freqseg.inference import NORMALIZATIONS, ImportOptions, ModelInspection
from freqseg.tasks import IMPORT_MODEL_TASK, PREVIEW_MODEL_TASK
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)

_PREVIEW_HEIGHT = 300
_ACTIVATION_TITLES = {
    "sigmoid": "Sigmoid: one logit per class",
    "softmax": "Softmax: background, then the classes",
    "none": "None: the output is a probability",
}


class ModelImportDialog(QDialog):
    """Previews the settings on the active case whenever they are complete."""

    def __init__(
        self,
        parent: QWidget,
        state: AppState,
        controller: ModelController,
        source: Path,
        inspection: ModelInspection,
        on_imported: Callable[[str], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Load {inspection.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self._state, self._controller, self._on_imported = state, controller, on_imported
        self._source, self._missing = source, inspection.missing
        self._request_number = 0
        self.size_box = QSpinBox(minimum=0, maximum=4096, singleStep=32, specialValueText=" ")
        self.size_box.setToolTip("The side of the images that the model was trained on.")
        self.size_box.setValue(inspection.suggested.size or 0)
        self.size_box.editingFinished.connect(self._update_preview)
        self.normalization_box = self._create_choice(
            "The range of the pixel values that the model was trained on.",
            {name: title for name, (title, _) in NORMALIZATIONS.items()},
            inspection.suggested.normalization,
        )
        self.activation_box = self._create_choice(
            "What turns the output into probabilities.",
            _ACTIVATION_TITLES,
            inspection.suggested.activation,
        )
        self.classes_field = QLineEdit(placeholderText="Comma-separated, without the background")
        self.classes_field.editingFinished.connect(self._update_preview)
        self.preview_label = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        # Reserved from the start, since a dialog that grows moves its buttons off the screen.
        self.preview_label.setFixedHeight(_PREVIEW_HEIGHT if state.active_case else 0)
        self.status_label, self.error_label = create_label(), create_label(is_warning=True)
        self.load_button = create_button(
            "Load", "Copy the model to your models, and use it.", self._import_model, True
        )
        cancel_button = create_button("Cancel", "Load nothing.", self.reject)
        for button in (self.load_button, cancel_button):
            button.setAutoDefault(False)  # Enter in a field updates the preview.
        self.fields = {
            "size": ("Input size (px)", self.size_box),
            "normalization": ("Normalisation", self.normalization_box),
            "activation": ("Activation", self.activation_box),
            "classes": ("Classes", self.classes_field),
        }
        layout = QFormLayout(self)
        for name, (title, widget) in self.fields.items():
            widget.setParent(self)
            widget.setVisible(name in self._missing)
            if name in self._missing:
                layout.addRow(title, widget)
        for widget in (self.preview_label, self.status_label, self.error_label):
            layout.addRow(widget)
        layout.addRow(create_row(cancel_button, self.load_button))
        self.finished.connect(self._discard_requests)
        self._update_preview()

    def _create_choice(self, tooltip: str, titles: dict[str, str], selected: object) -> QComboBox:
        box = create_combo_box(tooltip, lambda _: self._update_preview())
        for name, title in titles.items():
            box.addItem(title, name)
        box.setCurrentIndex(box.findData(selected))
        return box

    def _read_options(self) -> ImportOptions | None:
        """Return the missing settings from the form; None while one of them is empty."""
        values = {
            "size": self.size_box.value(),
            "normalization": self.normalization_box.currentData(),
            "activation": self.activation_box.currentData(),
            "classes": [name for name in self.classes_field.text().split(",") if name.strip()],
        }
        options = {name: values[name] for name in self._missing}
        return ImportOptions(**options) if all(options.values()) else None

    def _update_preview(self) -> None:
        self._discard_requests()
        self.preview_label.clear()
        options, active_case = self._read_options(), self._state.active_case
        if options is None:
            self._show_status("The model's files do not state these settings.")
        elif active_case is None:
            self._show_status("Open an image first to preview the result.")
        else:
            self._show_status("Segmenting the open image…")
            self._run_task(PREVIEW_MODEL_TASK, options, self._show_preview, active_case.pixels)

    def _show_preview(self, preview: tuple[bytes, float]) -> None:
        pixmap = QPixmap()
        pixmap.loadFromData(preview[0])
        self.preview_label.setPixmap(
            pixmap.scaled(
                self.preview_label.size(),
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
        )
        self._show_status(f"{preview[1]:.1%} of the image is segmented. Check the outline.")

    def _import_model(self) -> None:
        if (options := self._read_options()) is None:
            self._show_status("", "Fill in every setting first.")
            return

        def on_imported(directory: Path) -> None:
            self.accept()
            self._on_imported(str(directory))

        self._show_status("Importing…")
        self._run_task(IMPORT_MODEL_TASK, options, on_imported)
        self.load_button.setEnabled(False)

    def _run_task(
        self,
        task: str,
        options: ImportOptions,
        on_result: Callable[..., object],
        *arguments: object,
    ) -> None:
        self._discard_requests()
        request_number = self._request_number
        self._controller.run_worker_task(
            task,
            (self._source, options, self._state.settings.device, *arguments),
            on_result,
            lambda error: self._show_status("", format_error(error)),
            is_current=lambda: request_number == self._request_number,
        )

    def _discard_requests(self) -> None:
        self._request_number += 1

    def _show_status(self, status: str, error: str = "") -> None:
        self.load_button.setEnabled(True)
        set_label_text(self.status_label, status)
        set_label_text(self.error_label, error)
