"""The Write back page: preview, apply and roll back corrections in a data set's directory."""

import os
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLineEdit

from freqseg.progress import Cancelled
from freqseg.study import Study, get_case
from freqseg.writeback import (
    WriteBackPlan,
    WriteBackRecord,
    list_backups,
    read_backup_record,
    roll_back,
    write_back,
)
from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_collapsible,
    create_label,
    create_list_widget,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel
from napari_freqseg.widgets.progress import CancellableProgress

_MAX_WARNING_COUNT = 3
"""Further errors are appended to the list of changes."""


class WriteBackPage(Panel):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(context.state)
        self._context = context
        self._pending_plan: WriteBackPlan | None = None
        self.directory_field = QLineEdit(
            placeholderText="Your training folder", toolTip="The folder with its images and masks."
        )
        self._mask_directory_field = QLineEdit(
            placeholderText="In the same folder", toolTip="Only if the masks are somewhere else."
        )
        self._add_checkbox = create_checkbox(
            "Also add approved cases that it lacks",
            "Each goes into the split of its patient or video.",
        )
        self._overrule_checkbox = create_checkbox(
            "Overrule masks that no reviewer saw",
            "Mask files that were never imported, or that changed after their import.",
        )
        self.preview_button = create_button(
            "Preview", "List the changes. Nothing is written.", self._preview_plan, is_primary=True
        )
        self.write_button = create_button(
            "Write back", "Replaced masks are kept in the study.", self._apply_plan, is_primary=True
        )
        self._write_row = create_row(
            self.write_button,
            create_button("Preview again", "Include newer edits.", self._preview_plan),
        )
        self._progress = CancellableProgress(
            self.state, context.executors.post_to_gui, "Nothing is written."
        )
        self._result_label = create_label()
        self._result_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.change_list = create_list_widget("Click a line to see its case.", 130)
        self.change_list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.change_list.currentRowChanged.connect(self._show_case)
        self._errors_label = create_label(is_warning=True)
        self._backup_label = create_label()
        self.roll_back_button = create_button(
            "Roll back",
            "Restore the folder to its state before the latest write.",
            lambda: self._run_operation(roll_back, self.state.show_message),
        )
        browse_button = create_button("Choose…", "Choose the folder.", self._browse_directory)
        self.add_widgets(
            create_label(
                "Put approved corrections into your own folder, named and stored like its masks."
            ),
            create_row(self.directory_field, browse_button),
            self._add_checkbox,
            create_collapsible(
                "Options", create_row("Masks", self._mask_directory_field), self._overrule_checkbox
            ),
            self.preview_button,
            self._progress,
            self._result_label,
            self.change_list,
            self._errors_label,
            self._write_row,
            self._backup_label,
            self.roll_back_button,
        )
        self.column_layout.addStretch()
        for signal in (
            self.directory_field.textChanged,
            self._mask_directory_field.textChanged,
            self._add_checkbox.toggled,
            self._overrule_checkbox.toggled,
        ):
            signal.connect(lambda _: self._show_plan(None))
        self._show_plan(None)
        self._show_backup(None)
        self.connect_signals(self._on_study_changed, self.state.study_changed)

    def showEvent(self, event: QShowEvent) -> None:
        self._load_latest_backup()

    def _on_study_changed(self) -> None:
        if self._pending_plan and self._pending_plan.study is not self.state.study:
            self._show_plan(None)
        if self.isVisible():
            self._load_latest_backup()

    def _load_latest_backup(self) -> None:
        if study := self.state.study:
            self._context.executors.slow.submit(
                lambda: next(map(read_backup_record, list_backups(study)[-1:]), None),
                self._show_backup,
                supersede_key=self,
            )

    def _show_backup(self, record: WriteBackRecord | None) -> None:
        set_label_text(self._backup_label, f"Latest: {record}." if record else "")
        self.roll_back_button.setVisible(record is not None)
        if record and not self.directory_field.text():
            self.directory_field.setText(str(record.directory))

    def _browse_directory(self) -> None:
        if directory := self.prompt_directory("Choose the folder with your images and masks"):
            self.directory_field.setText(str(directory))

    def _preview_plan(self) -> None:
        if self.state.study and not self.directory_field.text().strip():
            self._browse_directory()
        directory = self.directory_field.text().strip()
        mask_directory = self._mask_directory_field.text().strip()
        add, overrule = self._add_checkbox.isChecked(), self._overrule_checkbox.isChecked()

        def build_plan(study: Study) -> WriteBackPlan:
            return write_back(
                study,
                directory,
                mask_directory,
                add=add,
                overrule=overrule,
                dry_run=True,
                on_progress=self._progress.report_progress,
                cancelled=self._progress.cancelled,
            )

        if directory or not self.state.study:
            self._run_operation(build_plan, self._show_plan, is_preview=True)

    def _show_plan(self, plan: WriteBackPlan | None) -> None:
        changes = plan.changes if plan and not plan.backup_path else []
        self._pending_plan = plan if changes else None
        self.preview_button.setVisible(not changes)
        self._write_row.setVisible(bool(changes))
        errors = (
            [error.removeprefix(f"{plan.directory}{os.sep}") for error in plan.problems]
            if plan
            else []
        )
        self.change_list.clear()
        self.change_list.addItems([change.format_summary() for change in changes])
        self.change_list.addItems(errors[_MAX_WARNING_COUNT:])
        self.change_list.setVisible(self.change_list.count() > 0)
        set_label_text(self._result_label, " ".join([str(plan), *plan.messages]) if plan else "")
        warnings = [f"Skipped ({len(errors)}):", *errors[:_MAX_WARNING_COUNT]] if errors else []
        set_label_text(self._errors_label, "\n".join(warnings))

    def _show_case(self, row_index: int) -> None:
        if (plan := self._pending_plan) and 0 <= row_index < len(plan.changes):
            self._context.executors.study.submit(
                lambda: get_case(plan.study, plan.changes[row_index].case.id),
                self._context.navigator.show_case,
            )

    def _apply_plan(self) -> None:
        if (plan := self._pending_plan) is None:
            return

        def on_applied(_: object) -> None:
            self._show_plan(plan)
            self.state.show_message("Written back.")

        self._run_operation(lambda study: plan.apply(), on_applied)

    def _run_operation(
        self,
        operation: Callable[[Study], Any],
        on_result: Callable[[Any], object],
        is_preview: bool = False,
    ) -> None:
        if (study := self.state.study) is None:
            self.state.show_error("Open images, then correct and approve some masks.")
            return

        def finish_operation(callback: Callable[[Any], object], value: Any) -> None:
            self._progress.set_running(False)
            self._set_inputs_enabled(True)
            self.state.show_message("")
            callback(value)
            self._load_latest_backup()

        self._context.autosave.flush_edits()
        self._show_plan(None)
        self._progress.set_running(is_preview)
        self._set_inputs_enabled(False)
        self.state.show_message("Comparing…" if is_preview else "Writing…")
        self._context.submit_after_saves(
            lambda: operation(study),
            lambda result: finish_operation(on_result, result),
            lambda error: finish_operation(self._on_error, error),
        )

    def _on_error(self, error: BaseException) -> None:
        if isinstance(error, Cancelled):
            self.state.show_message("The preview was stopped.")
        else:
            self.state.show_error(error)

    def _set_inputs_enabled(self, is_enabled: bool) -> None:
        for widget in (
            self.preview_button,
            self.roll_back_button,
            self.directory_field,
            self._mask_directory_field,
            self._add_checkbox,
            self._overrule_checkbox,
        ):
            widget.setEnabled(is_enabled)
