"""The form that selects the parent model and the settings of a fine-tuning run."""

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QLineEdit

from freqseg.errors import FreqsegError
from freqseg.finetuning import (
    TOO_FEW_GROUPS_MESSAGE,
    FineTuningSettings,
    find_test_set_warning,
    validate_fine_tuning_settings,
)
from napari_freqseg.controllers.model_selection import ModelSelection
from napari_freqseg.features.train.case_counts import CaseCounts
from napari_freqseg.features.train.context import TrainContext
from napari_freqseg.widgets.controls import (
    DecimalSpinBox,
    create_button,
    create_checkbox,
    create_collapsible,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.model_selector import ModelSelector
from napari_freqseg.widgets.panels import Panel

_PLACEHOLDER_TEXT = "Open images, then correct and approve some masks to train a model on them."
_DOWNLOAD_QUESTION = (
    "The encoder's weights come from huggingface.co, unless they are cached on this computer. "
    "Download?"
)
_FIELDS = FineTuningSettings.model_fields


class FineTuningForm(Panel):
    def __init__(self, context: TrainContext) -> None:
        super().__init__(state := context.state)
        self._context = context
        self._selection = selection = ModelSelection(state, context.model_controller)
        self.call_on_destroy(selection.close)
        self.count_label = create_label(_PLACEHOLDER_TEXT)
        self.model_selector = ModelSelector(state, context.model_controller, selection)
        self._new_classes_label = create_label()
        self._new_classes_label.hide()
        self.minutes_box = _create_spin_box("minutes", 0.1, 10_000, step=1, decimals=1)
        self.train_button = create_button(
            "Train",
            "Train a copy of this model. The model in use stays until you choose the new one.",
            lambda: self.run_with_error_handling(self._start_run),
            is_primary=True,
        )
        self._keep_box = _create_spin_box("keep", 0, 0.9, step=0.05, decimals=2)
        self._from_encoder_checkbox = create_checkbox(
            "Start from a pretrained encoder alone", _FIELDS["from_encoder"].description or ""
        )
        self.recipe_field = QLineEdit(placeholderText="Automatic")
        self.recipe_field.setToolTip(_FIELDS["recipe"].description)
        self.add_widgets(
            self.count_label,
            self.model_selector,
            self._new_classes_label,
            create_row("Minutes, at most", self.minutes_box),
            self.train_button,
            create_collapsible(
                "Advanced",
                self._from_encoder_checkbox,
                create_row("Old weights kept", self._keep_box),
                create_row("Recipe", self.recipe_field),
            ),
        )
        self.connect_signals(
            self._reload_status, state.study_changed, state.case_updated, selection.changed
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._reload_status()

    def _reload_status(self) -> None:
        study = self.state.study
        self.train_button.setEnabled(study is not None)
        if study is None:
            self.count_label.setText(_PLACEHOLDER_TEXT)
            self._new_classes_label.hide()
        elif self.isVisible():
            self._context.executors.study.submit(
                lambda: (CaseCounts.from_study(study), study.classes),
                lambda status: self._show_status(*status),
                on_error=lambda error: None,
                supersede_key=self,
            )

    def _show_status(self, case_counts: CaseCounts, class_names: tuple[str, ...]) -> None:
        self.count_label.setText(
            f"{case_counts} Training uses the train split, and evaluation the test split."
        )
        model = self._selection.model
        new_class_names = class_names[len(model.card.classes) :] if model else ()
        text = (
            f"New to this model: {', '.join(new_class_names)}. Paint it in every signed-off case "
            "that shows it; unpainted pixels are trained on as background."
        )
        set_label_text(self._new_classes_label, text if new_class_names else "")

    def _start_run(self) -> None:
        settings = validate_fine_tuning_settings(
            minutes=self.minutes_box.value(),
            keep=self._keep_box.value(),
            from_encoder=self._from_encoder_checkbox.isChecked(),
            recipe=self.recipe_field.text().strip() or None,
        )
        study, model = self.state.study, self._selection.model
        if study is None:
            return

        def confirm_and_start(test_set_warning: str | None) -> None:
            questions = [f"{test_set_warning} Train anyway?"] if test_set_warning else []
            questions += [_DOWNLOAD_QUESTION] if settings.from_encoder else []
            if study is self.state.study and all(map(self.prompt_confirmation, questions)):
                self._context.finetuning.start_run(model, settings)

        def check_study() -> str | None:
            if CaseCounts.from_study(study).exportable_count < 2:
                raise FreqsegError(TOO_FEW_GROUPS_MESSAGE)
            return find_test_set_warning(study, model.card if model else None)

        self._context.autosave.flush_edits()
        self._context.submit_after_saves(check_study, confirm_and_start, supersede_key=self)


def _create_spin_box(
    field_name: str, min_value: float, max_value: float, step: float, decimals: int
) -> DecimalSpinBox:
    field = _FIELDS[field_name]
    box = DecimalSpinBox(toolTip=field.description, decimals=decimals, singleStep=step)
    box.setRange(min_value, max_value)
    box.setValue(field.default)
    return box
