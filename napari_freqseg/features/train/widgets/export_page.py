"""The Export page, which writes the signed-off masks in another tool's format."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLineEdit

from freqseg.export import FORMATS, ExportResult, export_study, write_pseudonym_key
from freqseg.progress import Cancelled
from freqseg.study import (
    Case,
    PrivacySettings,
    RedactionRegion,
    Study,
    list_redaction_preview_cases,
)
from napari_freqseg.features.train.case_counts import CaseCounts
from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.features.train.widgets.redaction_dialog import RedactionDialog
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_collapsible,
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel
from napari_freqseg.widgets.progress import CancellableProgress

_PLACEHOLDER_TEXT = "Open images and approve some masks, then export them here."


class ExportPage(Panel):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(context.state)
        self._context = context
        self.redaction_dialog: RedactionDialog | None = None
        self._import_format = ""
        self.count_label = create_label(_PLACEHOLDER_TEXT)
        self.format_box = create_combo_box("The output format.", lambda _: self._describe_format())
        for format_name, exporter_class in FORMATS.items():
            self.format_box.addItem(exporter_class.title, format_name)
        self._format_label, self.warning_label = create_label(), create_label(is_warning=True)
        self.display_checkbox = create_checkbox(
            "8-bit pixels as displayed", "Otherwise images keep their source's depth and channels."
        )
        self.directory_field = QLineEdit(placeholderText="A new or empty folder")
        self.directory_field.setToolTip("A repeated export writes only what has changed.")
        browse_button = create_button("Choose…", "Choose the folder.", self._browse_directory)
        self.export_button = create_button(
            "Export", "Write the train, val and test splits.", self._prepare_export, is_primary=True
        )
        self.progress = CancellableProgress(
            self.state, context.executors.post_to_gui, "No partial export is left."
        )
        self.result_label = create_label()
        self.result_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.pseudonyms_checkbox = create_checkbox(
            "Pseudonyms for all file names",
            "Groups, and files that came from DICOM, always get them.",
            self._on_pseudonyms_toggled,
        )
        self.redact_button = create_button(
            "Redact a region…", "Hide text burnt into the pixels.", self._edit_redaction_regions
        )
        self.key_button = create_button(
            "Save the key…", "The file that each pseudonym stands for.", self._save_key
        )
        self.redaction_label = create_label()
        self.privacy_section = create_collapsible(
            "Privacy",
            self.pseudonyms_checkbox,
            create_row(self.redact_button, self.key_button),
            self.redaction_label,
        )
        self.add_widgets(
            self.count_label,
            create_row("Format", self.format_box),
            self._format_label,
            self.warning_label,
            self.display_checkbox,
            create_row("To", self.directory_field, browse_button),
            self.privacy_section,
            self.export_button,
            self.progress,
            self.result_label,
        )
        self.column_layout.addStretch()
        self._set_busy(False)
        self._describe_format()
        self.connect_signals(self._reload_status, self.state.study_changed, self.state.case_updated)

    def showEvent(self, event: QShowEvent) -> None:
        self._reload_status()

    def _reload_status(self) -> None:
        study = self.state.study
        self.privacy_section.setEnabled(study is not None)
        if study is None:
            self.count_label.setText(_PLACEHOLDER_TEXT)
        elif self.isVisible():
            self._context.executors.study.submit(
                lambda: (
                    CaseCounts.from_study(study),
                    PrivacySettings.from_study(study),
                    study.settings.import_format,
                ),
                lambda status: self._show_status(*status),
                on_error=lambda error: None,
                supersede_key=self,
            )

    def _show_status(
        self, case_counts: CaseCounts, privacy: PrivacySettings, import_format: str
    ) -> None:
        if import_format != self._import_format and import_format in FORMATS:
            self.format_box.setCurrentIndex(self.format_box.findData(import_format))
            self._describe_format()
        self._import_format = import_format
        self.count_label.setText(f"{case_counts} Only these are exported.")
        self.pseudonyms_checkbox.setChecked(privacy.pseudonyms)
        region_count = len(privacy.blanks)
        subject = "1 region is" if region_count == 1 else f"{region_count} regions are"
        text = f"{subject} redacted in every export." if region_count else ""
        set_label_text(self.redaction_label, text)

    def _describe_format(self) -> None:
        exporter_class = FORMATS[self.format_box.currentData()]
        self._format_label.setText(exporter_class.summary)
        set_label_text(self.warning_label, exporter_class.warning)
        self.display_checkbox.setVisible(exporter_class.keeps_depth)

    def _browse_directory(self) -> None:
        if directory := self.prompt_directory("Export to"):
            self.directory_field.setText(str(directory))

    def _on_pseudonyms_toggled(self, is_checked: bool) -> None:
        if study := self.state.study:
            self._update_privacy(study, pseudonyms=is_checked)

    def _update_privacy(self, study: Study, **changes: Any) -> None:
        self._context.executors.study.submit(
            lambda: replace(PrivacySettings.from_study(study), **changes).save_to_study(study)
        )
        self._reload_status()

    def _save_key(self) -> None:
        study = self.state.study
        if study and (path := self.prompt_save_path("Save the key", "key.csv", "*.csv")):
            message = "Saved the key. It identifies patients, so do not share it."
            self._context.executors.slow.submit(
                lambda: write_pseudonym_key(study, path), lambda _: self.state.show_message(message)
            )

    def _edit_redaction_regions(self) -> None:
        if (study := self.state.study) is None:
            return

        def save_regions(regions: tuple[RedactionRegion, ...]) -> None:
            self._update_privacy(study, blanks=regions)

        def on_loaded(cases: list[Case], privacy: PrivacySettings) -> None:
            if cases:
                self._open_redaction_dialog(cases, privacy, "Save the regions", save_regions)
            else:
                self.state.show_error("Approve some masks first.")

        self._load_preview_cases(study, on_loaded, is_dicom_only=False)

    def _load_preview_cases(
        self,
        study: Study,
        on_loaded: Callable[[list[Case], PrivacySettings], None],
        is_dicom_only: bool,
    ) -> None:
        def load_cases() -> tuple[list[Case], PrivacySettings]:
            cases = list_redaction_preview_cases(study, is_dicom_only)
            return cases, PrivacySettings.from_study(study)

        def on_result(result: tuple[list[Case], PrivacySettings]) -> None:
            self._set_busy(False)
            if not self.progress.cancelled():
                on_loaded(*result)

        self._context.autosave.flush_edits()
        self._set_busy(True)
        self._context.submit_after_saves(load_cases, on_result, self._on_error)

    def _open_redaction_dialog(
        self,
        cases: list[Case],
        privacy: PrivacySettings,
        accept_text: str,
        on_accepted: Callable[[tuple[RedactionRegion, ...]], None],
    ) -> None:
        executor = self._context.executors.thumbnails
        dialog = RedactionDialog(self, executor, cases, privacy.blanks, accept_text, on_accepted)
        self.redaction_dialog = dialog
        dialog.finished.connect(lambda: setattr(self, "redaction_dialog", None))
        dialog.open()

    def _prepare_export(self) -> None:
        if (study := self.state.study) is None:
            self.state.show_error("Open images and approve some masks first.")
            return
        if not self.directory_field.text().strip():
            self._browse_directory()
        if not (output_directory := self.directory_field.text().strip()):
            return
        format_name = self.format_box.currentData()
        use_pseudonyms = self.pseudonyms_checkbox.isChecked()

        display_pixels = self.display_checkbox.isChecked() and FORMATS[format_name].keeps_depth

        def on_loaded(dicom_cases: list[Case], stored_privacy: PrivacySettings) -> None:
            needs_preview = bool(dicom_cases) and FORMATS[format_name].has_pixels

            def start_export(regions: tuple[RedactionRegion, ...]) -> None:
                privacy = PrivacySettings(stored_privacy.pseudonyms or use_pseudonyms, regions)
                # Accepting the preview is the user's confirmation of any burnt-in text.
                options = {"allow_burned_in_text": needs_preview, "display_pixels": display_pixels}
                self._start_export(study, output_directory, format_name, privacy=privacy, **options)

            if needs_preview:
                self._open_redaction_dialog(dicom_cases, stored_privacy, "Export", start_export)
            else:
                start_export(stored_privacy.blanks)

        self._load_preview_cases(study, on_loaded, is_dicom_only=True)

    def _start_export(
        self, study: Study, output_directory: str, format_name: str, **options: Any
    ) -> None:
        def run_export() -> ExportResult:
            return export_study(
                study,
                output_directory,
                format_name,
                on_progress=self.progress.report_progress,
                cancelled=self.progress.cancelled,
                **options,
            )

        self._set_busy(True)
        self._context.executors.slow.submit(run_export, self._on_exported, self._on_error)

    def _on_exported(self, result: ExportResult) -> None:
        self._set_busy(False)
        set_label_text(self.result_label, "\n\n".join([str(result), *result.messages]))
        if result.problems:
            self.state.show_error(f"Exported, with {len(result.problems)} files skipped.")
        else:
            self.state.show_message("Exported.")
        self.state.study_changed.emit()

    def _on_error(self, error: BaseException) -> None:
        self._set_busy(False)
        if isinstance(error, Cancelled):
            self.state.show_message("The export was stopped, and nothing was written.")
        else:
            self.state.show_error(error)
        self._reload_status()

    def _set_busy(self, is_busy: bool) -> None:
        self.progress.set_running(is_busy)
        self.export_button.setEnabled(not is_busy)
        self.redact_button.setEnabled(not is_busy)
        set_label_text(self.result_label, "")
