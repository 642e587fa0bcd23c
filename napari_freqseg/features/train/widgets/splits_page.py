"""The Splits page: the train, val and test splits, and the grouping of cases."""

from dataclasses import replace
from typing import Any

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLineEdit, QPlainTextEdit, QSpinBox, QWidget
from superqt.utils import qdebounced, signals_blocked

from freqseg.datasets import (
    GROUP_PATTERN_HELP,
    SPLIT_NAMES,
    format_truncated_list,
    preview_group_pattern,
)
from freqseg.errors import format_error
from freqseg.study import (
    ConflictResolution,
    SplitSummary,
    Study,
    apply_group_table,
    list_all_cases,
    read_split_rules,
    save_split_rules,
    split_study,
)
from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.widgets.controls import (
    LabelTable,
    create_button,
    create_checkbox,
    create_collapsible,
    create_combo_box,
    create_label,
    create_row,
    disable_wheel,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel

_PREDEFINED_POLICY_TITLES = {
    "groups": "Keep, but groups win",
    "keep": "Keep, dividing groups",
    "ignore": "Ignore",
}
_MAX_ROW_COUNT = 12
_MAX_PERCENTAGE = 49


class SplitsPage(Panel):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(context.state)
        self._context = context
        self.summary: SplitSummary | None = None
        self._status_label = create_label()
        self.table = LabelTable("For each class, the number of cases that contain it.")
        self.warning_label = create_label(is_warning=True)
        self.move_out_button = create_button(
            "Move out of test",
            "The safe choice if a model has been trained on these splits.",
            lambda: self._store_splits("train"),
            is_primary=True,
        )
        self.move_in_button = create_button(
            "Move into test",
            "The test set keeps its cases, but earlier models were trained on these groups.",
            lambda: self._store_splits("test"),
        )
        self.conflict_row = create_row(self.move_out_button, self.move_in_button)
        self.keep_button = create_button(
            "Keep these splits",
            "Fix the split of these cases. Exporting and fine-tuning do this too.",
            self._store_splits,
            is_primary=True,
        )
        self.messages_label = create_label()
        self._details_view = QPlainTextEdit(readOnly=True, maximumHeight=110)
        self._details_section = create_collapsible("Moves and duplicates", self._details_view)
        self.group_table_button = create_button(
            "Groups from a table…",
            "A table of file names and patients. A patient's cases stay in one split.",
            self._import_group_table,
        )
        self._pattern_section = self._create_pattern_section()
        self._options_section = self._create_options_section()
        self.add_widgets(
            self._status_label,
            self.table,
            self.warning_label,
            self.conflict_row,
            self.keep_button,
            self.messages_label,
            self._details_section,
            self.group_table_button,
            self._pattern_section,
            self._options_section,
        )
        self.column_layout.addStretch()
        self._reload_debounced = qdebounced(self._reload_summary, timeout=400, parent=self)
        self.connect_signals(self._reload_summary, self.state.study_changed)
        self.connect_signals(self._on_case_updated, self.state.case_updated)
        self._show_summary(None)

    def showEvent(self, event: QShowEvent) -> None:
        self._reload_summary()

    def _create_pattern_section(self) -> QWidget:
        self.pattern_field = QLineEdit(placeholderText="{group}_*", toolTip=GROUP_PATTERN_HELP)
        self.pattern_field.textEdited.connect(
            qdebounced(self._preview_pattern, timeout=200, parent=self)
        )
        self.pattern_button = create_button(
            "Use",
            "Group these cases by the pattern, and those added later.",
            lambda: self._update_rules(pattern=self.pattern_field.text().strip()),
        )
        self.pattern_label = create_label(GROUP_PATTERN_HELP)
        pattern_row = create_row(self.pattern_field, self.pattern_button)
        return create_collapsible("Groups from file names", pattern_row, self.pattern_label)

    def _create_options_section(self) -> QWidget:
        tooltip = "Of the cases that have no split yet."
        self._val_box = _create_percentage_box(tooltip)
        self._test_box = _create_percentage_box(f"{tooltip} At 0 the test set gets no new groups.")
        self._val_box.valueChanged.connect(lambda value: self._update_rules(val=value))
        self._test_box.valueChanged.connect(lambda value: self._update_rules(test=value))
        self._duplicates_checkbox = create_checkbox(
            "Keep near-duplicates together",
            "Copies and adjacent frames. Turn off only if unrelated images are joined.",
            lambda is_checked: self._update_rules(duplicates=is_checked),
        )
        self._directories_checkbox = create_checkbox(
            "Keep each patient's folder together",
            "For one folder per patient or video. Turn off only if folders mean something else.",
            lambda is_checked: self._update_rules(directories=is_checked),
        )
        self._policy_box = create_combo_box(
            "The split that the imported data set came with.",
            lambda policy: self._update_rules(official=policy),
        )
        for policy, title in _PREDEFINED_POLICY_TITLES.items():
            self._policy_box.addItem(title, policy)
        self._policy_row = create_row("Predefined split", self._policy_box)
        return create_collapsible(
            "Options",
            create_row("Val", self._val_box, "Test", self._test_box),
            self._duplicates_checkbox,
            self._directories_checkbox,
            self._policy_row,
            create_button("Start over…", "Reset all splits, the test set too.", self._reset_splits),
        )

    def _on_case_updated(self) -> None:
        if self.isVisible():
            self._reload_debounced()

    def _reload_summary(self) -> None:
        if (study := self.state.study) is None:
            self._show_summary(None)
        elif self.isVisible():
            self._context.submit_after_saves(
                lambda: split_study(study, dry_run=True), self._show_summary, supersede_key=self
            )

    def _show_summary(self, summary: SplitSummary | None) -> None:
        previous_summary, self.summary = self.summary, summary
        for widget in (self.group_table_button, self._pattern_section, self._options_section):
            widget.setEnabled(summary is not None)
        conflicts = summary.conflicts if summary else []
        self._status_label.setText(_format_status(summary))
        self.table.setVisible(bool(summary and summary.placements))
        self.conflict_row.setVisible(bool(conflicts))
        self.keep_button.setVisible(not conflicts)
        self.keep_button.setEnabled(bool(summary and summary.proposed_count))
        warnings = [f"{conflict}." for conflict in conflicts[:2]]
        set_label_text(
            self.warning_label, "\n".join(warnings or (summary.warnings if summary else []))
        )
        set_label_text(self.messages_label, " ".join(summary.format_messages()) if summary else "")
        details = "\n".join([*map(str, conflicts), *summary.format_details()]) if summary else ""
        self._details_section.setVisible(bool(details))
        if details != self._details_view.toPlainText():
            self._details_view.setPlainText(details)
        if summary:
            self._fill_table(summary)
            self._policy_row.setVisible(summary.has_predefined_split)
            if previous_summary is None or previous_summary.rules != summary.rules:
                self._show_rules(summary)

    def _fill_table(self, summary: SplitSummary) -> None:
        rows: list[tuple[str, list[Any]]] = [("", list(SPLIT_NAMES)), *summary.table]
        if len(rows) > _MAX_ROW_COUNT:
            omitted_count = len(rows) - _MAX_ROW_COUNT + 1
            rows[_MAX_ROW_COUNT - 2 : -1] = [(f"{omitted_count} more classes", [])]
        self.table.set_rows([title, *cells] for title, cells in rows)

    def _show_rules(self, summary: SplitSummary) -> None:
        rules = summary.rules
        for box, percentage in ((self._val_box, rules.val), (self._test_box, rules.test)):
            with signals_blocked(box):
                box.setMaximum(max(_MAX_PERCENTAGE, round(percentage)))
                box.setValue(round(percentage))
        self.pattern_field.setText(rules.pattern)
        self._duplicates_checkbox.setChecked(rules.duplicates)
        self._directories_checkbox.setChecked(rules.directories)
        self._policy_box.setCurrentIndex(self._policy_box.findData(rules.official))

    def _preview_pattern(self, *_: object) -> None:
        study, pattern = self.state.study, self.pattern_field.text().strip()

        def format_preview() -> str:
            if not (study and pattern):
                return GROUP_PATTERN_HELP
            paths = [case.location.path for case in list_all_cases(study)]
            return "\n".join(preview_group_pattern(pattern, paths))

        self._context.executors.slow.submit(
            format_preview,
            self.pattern_label.setText,
            lambda error: self.pattern_label.setText(format_error(error)),
            supersede_key=self.pattern_field,
        )

    def _update_rules(self, start_over: bool = False, **changes: Any) -> None:
        if (study := self.state.study) is None:
            return

        def save_rules() -> None:
            save_split_rules(study, replace(read_split_rules(study), **changes), start_over)

        self._context.executors.slow.submit(save_rules, lambda _: self.state.study_changed.emit())

    def _store_splits(self, resolution: ConflictResolution | None = None) -> None:
        def store_splits(study: Study) -> str:
            summary = split_study(study, resolve=resolution)
            if summary.conflicts:
                return "First resolve the groups that are partly in the test set."
            moves = [str(move) for move in summary.moves if not move.leaves_predefined_split]
            return f"The splits are stored. {format_truncated_list(moves, 5)}".strip()

        self._context.open_controller.run_study_operation(store_splits, "Splitting…")

    def _reset_splits(self) -> None:
        if self.prompt_confirmation(
            "Reset all splits, the test set too? Some new test cases will be training cases of "
            "existing models, and earlier scores will not be comparable."
        ):
            self._update_rules(start_over=True)

    def _import_group_table(self) -> None:
        if path := self.prompt_open_path("Choose a table of file names and groups"):
            self._context.open_controller.run_study_operation(
                lambda study: apply_group_table(study, path), "Reading…"
            )


def _create_percentage_box(tooltip: str) -> QSpinBox:
    box = QSpinBox(suffix=" %", maximum=_MAX_PERCENTAGE, keyboardTracking=False, toolTip=tooltip)
    return disable_wheel(box)


def _format_status(summary: SplitSummary | None) -> str:
    if summary is None:
        return "Open images and approve some masks. Their splits appear here."
    if summary.conflicts:
        return (
            f"{len(summary.conflicts)} groups are partly in the locked test set. Nothing can be "
            "exported until each is in one split."
        )
    if not summary.placements:
        return "Approved masks get a split. A patient's or video's cases stay together."
    if summary.proposed_count:
        return f"Proposed for {summary.proposed_count} cases. Set their groups before you keep it."
    return "Every case keeps its split, and the test set is locked."
