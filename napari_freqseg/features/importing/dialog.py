"""The dialog that previews an import, asks about ambiguities, and runs it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QDialog, QPlainTextEdit, QPushButton, QVBoxLayout, QWidget

from freqseg.datasets import ANNOTATION_READERS
from freqseg.errors import format_error
from freqseg.progress import Cancelled
from freqseg.study import (
    ImportPreview,
    ImportQuestion,
    ImportResult,
    Study,
    import_images,
    list_all_cases,
    open_import_study,
    preview_import,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.executors import Executors
from napari_freqseg.features.importing.path_field import PathField
from napari_freqseg.features.importing.preview_panel import OVERLAY_COUNT, PreviewPanel
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.progress import CancellableProgress

_INSTRUCTIONS = (
    "Choose a dataset's folder. Mask images, COCO, YOLO, labelme, CVAT, Label Studio, QuPath and "
    "DICOM SEG are detected. Your files are not changed."
)
_READ_AS_TITLES = {
    None: "As detected",
    "binary": "binary: every non-zero value is one class",
    "inverted": "inverted: a dark object on a light background",
    "labels": "labels: each value or colour is a class",
    "instances": "instances: each value or colour is an object",
    "ignore-255": "ignore-255: each value is a class, and 255 is ignored",
    "outlines": "outlines: fill the area that they enclose",
    "displayed": "displayed: drawn on the image after its EXIF rotation",
    "unrotated": "unrotated: drawn on the image before its EXIF rotation",
}
_MASK_IMAGES_TITLE = "Mask images"
_MAX_DETAIL_LINE_COUNT = 500


class ImportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        *,
        state: AppState,
        executors: Executors,
        autosave: AutosaveController,
        open_controller: OpenController,
    ) -> None:
        super().__init__(parent, windowTitle="Import")
        self._state, self._executors = state, executors
        self._autosave, self._open_controller = autosave, open_controller
        self._preview_arguments: dict[str, Any] | None = None
        """The arguments of the latest preview, which the import uses too."""
        self._study_image_paths: set[Path] = set()
        self._create_widgets()
        self.finished.connect(self.deleteLater)
        self.resize(840, 600)
        self._update_preview()

    def _create_widgets(self) -> None:
        state = self._state
        self.images_field = PathField(
            state, "Images", "A folder, an image or an annotation file", self._reset_choices
        )
        self.masks_field = PathField(
            state, "Masks", "Only if they are not among the images", self._on_masks_changed
        )
        self.format_box = create_combo_box("The format to import.", self._on_choice_selected)
        self.read_as_box = create_combo_box(
            "What the masks' values mean.", self._on_choice_selected
        )
        self._format_row = create_row("Format", self.format_box)
        self._read_as_row = create_row("Read as", self.read_as_box)
        self._format_row.hide()
        self._read_as_row.hide()
        self.warning_label = create_label(is_warning=True)
        self.preview_panel = PreviewPanel(state)
        self.details_box = QPlainTextEdit(readOnly=True, accessibleName="Details")
        self.reference_checkbox = create_checkbox(
            "These masks are ground truth", "Otherwise they await review."
        )
        self.open_study_checkbox = create_checkbox(
            "Add to the open study", "Otherwise the images open in a study of their own."
        )
        self.open_study_checkbox.setEnabled(state.study is not None)
        self.known_images_checkbox = create_checkbox(
            "Only the open study's images", "Add no other image.", self._on_choice_selected
        )
        self.known_images_checkbox.hide()
        self.progress = CancellableProgress(
            state, self._executors.post_to_gui, "Stop. Cases that are already imported stay."
        )
        self.close_button = create_button("Close", "Close this window.", self.reject)
        self.import_button = create_button(
            "Import", "Import what the preview shows.", self._start_import, is_primary=True
        )
        self.review_button = create_button(
            "Review the cases", "Close this window.", self.accept, is_primary=True
        )
        options_row = create_row(
            self.reference_checkbox, self.open_study_checkbox, self.known_images_checkbox
        )
        choice_rows = (self._format_row, self._read_as_row)
        self._inputs = (self.images_field, self.masks_field, *choice_rows, options_row)
        layout = QVBoxLayout(self)
        for widget in (
            create_label(_INSTRUCTIONS),
            self.images_field,
            self.masks_field,
            self.warning_label,
            *choice_rows,
            self.preview_panel,
            self.details_box,
            options_row,
            self.progress,
            create_row(self.close_button, self.import_button, self.review_button),
        ):
            layout.addWidget(widget)
        layout.setStretchFactor(self.details_box, 1)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)  # Enter confirms a typed path.

    def _on_masks_changed(self) -> None:
        self._reset_choices()
        study = self._state.study
        if study and self.masks_field.path and not self.images_field.path:
            self._executors.slow.submit(
                lambda: {case.location.path for case in list_all_cases(study)}, self._propose_images
            )

    def _propose_images(self, paths: set[Path]) -> None:
        """Masks that are chosen without images belong to the open study."""
        if not self.images_field.path and (directory := _find_common_directory(paths)):
            self._study_image_paths = paths
            self.known_images_checkbox.setChecked(True)
            self.known_images_checkbox.show()
            self.open_study_checkbox.setChecked(True)
            self.images_field.set_path(directory)

    def _reset_choices(self) -> None:
        self.format_box.clear()
        self._format_row.hide()
        self.read_as_box.clear()
        for read_as, title in _READ_AS_TITLES.items():
            self.read_as_box.addItem(title, read_as)
        self._read_as_row.hide()
        self._update_preview()

    def _on_choice_selected(self, _: object) -> None:
        self._update_preview()

    def _update_preview(self) -> None:
        self.import_button.setEnabled(False)
        self._set_imported(False)
        self._show_details()
        self.progress.set_running(self.images_field.path is not None)
        if self.images_field.path is None:
            self._preview_arguments = None
            self.preview_panel.clear_preview()
            self._executors.slow.submit(lambda: None, supersede_key=ImportDialog)
            return
        self.preview_panel.clear_preview("Reading…")
        is_restricted = self.known_images_checkbox.isChecked()
        arguments = self._preview_arguments = {
            "images": self.images_field.path,
            "masks": self.masks_field.path,
            "read_as": self.read_as_box.currentData(),
            "format_name": self.format_box.currentData(),
            "only_images": self._study_image_paths if is_restricted else None,
        }
        progress = self.progress
        self._executors.slow.submit(
            lambda: preview_import(
                **arguments,
                sample_count=OVERLAY_COUNT,
                on_progress=progress.report_progress,
                cancelled=lambda: progress.cancelled() or arguments is not self._preview_arguments,
            ),
            self._show_preview,
            self._show_preview_error,
            supersede_key=ImportDialog,
        )

    def _show_preview(self, preview: ImportPreview) -> None:
        self.progress.set_running(False)
        self.preview_panel.show_preview(preview)
        warning = self._ask_question(preview.question) if preview.question else ""
        self._show_details(preview.messages, preview.errors, warning)
        has_mask_images = preview.format_title == _MASK_IMAGES_TITLE
        self._read_as_row.setVisible(has_mask_images)
        self.reference_checkbox.setEnabled(preview.mask_count > 0)
        self.import_button.setEnabled(preview.case_count > 0 and not preview.question)

    def _ask_question(self, question: ImportQuestion) -> str:
        """Offer the choices of `question`, and return the text that asks for one."""
        if question.parameter == "read_as" or len(question.choices) < 2:
            return question.message
        self.format_box.clear()
        self.format_box.addItem("Choose…", None)
        for name in question.choices:
            create_reader = ANNOTATION_READERS.get(name)
            title = create_reader().title if create_reader else _MASK_IMAGES_TITLE
            self.format_box.addItem(title, name)
        self._format_row.show()
        return "These images are annotated in several formats. Choose the one to import."

    def _show_preview_error(self, error: BaseException) -> None:
        self.progress.set_running(False)
        self.preview_panel.clear_preview()
        self._show_details(warning=format_error(error))

    def _show_details(
        self, messages: Sequence[str] = (), errors: Sequence[str] = (), warning: str = ""
    ) -> None:
        if errors and not warning:
            warning = f"Files that cannot be imported: {len(errors):,}. They are listed below."
        set_label_text(self.warning_label, warning)
        lines = [*errors[:_MAX_DETAIL_LINE_COUNT], *messages[:_MAX_DETAIL_LINE_COUNT]]
        if omitted_count := len(errors) + len(messages) - len(lines):
            lines.append(f"…and {omitted_count:,} more.")
        self.details_box.setPlainText("\n".join(lines))

    def _start_import(self) -> None:
        arguments, progress = dict(self._preview_arguments or {}), self.progress
        checkbox = self.reference_checkbox
        arguments["as_reference"] = checkbox.isEnabled() and checkbox.isChecked()
        target_study = self._state.study if self.open_study_checkbox.isChecked() else None
        self._autosave.flush_edits()
        self._set_importing(True)

        def run_import() -> tuple[Study, ImportResult | None]:
            self._executors.study.wait_until_idle()
            study = target_study or open_import_study(arguments["images"])
            try:
                return study, import_images(
                    study,
                    **arguments,
                    on_progress=progress.report_progress,
                    cancelled=progress.cancelled,
                )
            except Cancelled:
                return study, None

        self._executors.slow.submit(
            run_import, lambda values: self._finish_import(*values), self._show_import_error
        )

    def _set_importing(self, is_importing: bool) -> None:
        self.progress.set_running(is_importing)
        for widget in (*self._inputs, self.import_button):
            widget.setEnabled(not is_importing)

    def _finish_import(self, study: Study, result: ImportResult | None) -> None:
        """`result` is None if the import was cancelled, which closing the dialog does too."""
        summary = str(result) if result else "The import was stopped. Import again to continue it."
        open_study = self._state.study
        if open_study and open_study.database_path == study.database_path:
            self._open_controller.run_study_operation(lambda _: summary, summary)
        elif result and result.case_count:
            self._open_controller.open_paths([study.directory])
        self._set_importing(False)
        if result is None:
            self._show_details(warning=summary)
            return
        headline, *messages = result.format_summary()
        self.preview_panel.summary_label.setText(f"Imported {headline}")
        self._show_details(messages, result.errors)
        self.import_button.setEnabled(False)
        self._set_imported(result.case_count > 0)

    def _set_imported(self, is_imported: bool) -> None:
        self.import_button.setVisible(not is_imported)
        self.review_button.setVisible(is_imported)
        if is_imported:
            self.review_button.setFocus()

    def _show_import_error(self, error: BaseException) -> None:
        self._state.show_error(error)  # The dialog may be closed by now.
        self._set_importing(False)
        self._show_details(warning=format_error(error))


def _find_common_directory(paths: set[Path]) -> Path | None:
    """Return the deepest directory that contains all `paths`, if there is one."""
    directories = {path.parent for path in paths}
    if len({directory.anchor for directory in directories}) != 1:
        return None
    root = Path(os.path.commonpath(directories))
    return root if root.name else None
