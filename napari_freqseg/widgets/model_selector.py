"""Selecting a model, with a summary of its card."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QInputDialog

from freqseg.inference import ModelInspection
from freqseg.models import CARD_FILE, Card
from freqseg.tasks import INSPECT_MODEL_TASK
from napari_freqseg.controllers.model_selection import ModelSelection
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.state.selected_model import SelectedModel
from napari_freqseg.widgets.controls import (
    create_button,
    create_collapsible,
    create_combo_box,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.model_import_dialog import ModelImportDialog
from napari_freqseg.widgets.panels import Panel

_POPUP_MARGIN = 24
_NEW_TASK_TITLE = "New task…"
_NEW_TASK_TOOLTIP = "Name your own classes, and learn them as you annotate."


class ModelSelector(Panel):
    """Displays and sets `selection` or, without one, the model that proposes masks."""

    def __init__(
        self,
        state: AppState,
        model_controller: ModelController,
        selection: ModelSelection | None = None,
    ) -> None:
        super().__init__(state)
        self._model_controller = model_controller
        self._selection = selection
        tooltip = "The model for this dock only." if selection else "The model that proposes masks."
        self.model_box = create_combo_box(tooltip, self._on_item_selected)
        self.model_box.setPlaceholderText("No model yet")
        self.load_button = create_button(
            "Load…",
            "Use a model directory: FreqSeg, segmentation_models_pytorch or nnU-Net.",
            self._load_model,
        )
        self.onnx_button = create_button(
            "ONNX…", "Use a model from an ONNX file.", self._load_onnx_file
        )
        self.import_dialog: ModelImportDialog | None = None
        self.summary_label = create_label()
        self.terms_label = create_label()
        self.details_label = create_label()
        self.suggestion_label = create_label(is_warning=True)
        self.accept_button = create_button(
            "Use it", "Edited and reviewed masks stay.", self._accept_suggestion
        )
        self.new_task_button = create_button(
            _NEW_TASK_TITLE, _NEW_TASK_TOOLTIP, self._prompt_new_task, is_primary=True
        )
        self.suggestion_row = create_row(self.new_task_button, self.accept_button)
        self.details_section = create_collapsible("About this model", self.details_label)
        header_row = create_row("Model", self.load_button, self.onnx_button)
        header_row.layout().setStretch(0, 1)
        self.add_widgets(
            header_row,
            self.model_box,
            self.suggestion_label,
            self.suggestion_row,
            self.summary_label,
            self.terms_label,
            self.details_section,
        )
        self.connect_signals(
            self._update_widgets,
            selection.changed if selection else state.model_changed,
            model_controller.models_changed,
        )
        self.connect_signals(self._update_suggestion, model_controller.suggestion_changed)
        self._update_widgets()

    def select_model(self, source: str) -> None:
        """Select `source`, after the user has agreed to any download that it needs."""

        def confirm_and_select() -> None:
            downloads = SelectedModel.from_source(source).find_missing_downloads()
            lines = "\n".join(f"{name} ({megabytes} MB)" for name, megabytes in downloads.items())
            question = f"This model needs these from huggingface.co, once:\n\n{lines}\n\nDownload?"
            if not downloads or self.prompt_confirmation(question):
                (self._selection or self._model_controller).select_model(source)

        self.run_with_error_handling(confirm_and_select, source=self._model_controller)
        self._update_widgets()

    def _on_item_selected(self, source: str | None) -> None:
        if source is None:
            self._prompt_new_task()
        else:
            self.select_model(source)

    def _prompt_new_task(self) -> None:
        text, is_accepted = QInputDialog.getText(
            self, "New task", "What will you outline? Separate several classes with commas."
        )
        if is_accepted:
            class_names = [name for name in text.split(",") if name.strip()]
            self._model_controller.new_task_requested.emit(class_names)
        self._update_widgets()

    def _load_model(self) -> None:
        if directory := self.prompt_directory("Choose a model directory"):
            if (directory / CARD_FILE).exists():
                self.select_model(str(directory))
            else:
                self._import_model(directory)

    def _load_onnx_file(self) -> None:
        if path := self.prompt_open_path("Choose an ONNX file", "ONNX models (*.onnx)"):
            self._import_model(path)

    def _import_model(self, source: Path) -> None:
        controller = self._model_controller

        def open_dialog(inspection: ModelInspection) -> None:
            self.state.clear_error(controller)
            self.import_dialog = ModelImportDialog(
                self, self.state, controller, source, inspection, self.select_model
            )
            self.import_dialog.open()

        controller.run_worker_task(
            INSPECT_MODEL_TASK,
            (source,),
            open_dialog,
            lambda error: self.state.show_error(error, controller),
        )

    def _accept_suggestion(self) -> None:
        if model := self._model_controller.suggested_model:
            self.select_model(model.source)

    def _update_suggestion(self) -> None:
        model = None if self._selection else self._model_controller.suggested_model
        name = model and (model.card.title or model.card.name)
        has_no_fit = self._model_controller.has_no_fitting_model
        text = f"A better fit for this image: {name}"
        if has_no_fit:
            text = f"No model clearly fits these images. The closest is: {name}"
        set_label_text(self.suggestion_label, text if name else "")
        self.accept_button.setText("Use the closest" if has_no_fit else "Use it")
        self.new_task_button.setVisible(has_no_fit)
        self.suggestion_row.setVisible(model is not None)

    def _update_widgets(self) -> None:
        self._update_suggestion()
        self.model_box.clear()
        for source, listed_model in self._model_controller.models.items():
            card = listed_model.card
            full_title = f"{card.title} ({card.name})" if card.title else card.name
            # The dock is too narrow for both, so the name only tells equal titles apart.
            is_distinct = card.title and self.model_box.findText(card.title) < 0
            self.model_box.addItem(card.title if is_distinct else full_title, source)
            index = self.model_box.count() - 1
            self.model_box.setItemData(index, full_title, Qt.ItemDataRole.ToolTipRole)
        item_view = self.model_box.view()
        item_view.setMinimumWidth(item_view.sizeHintForColumn(0) + _POPUP_MARGIN)
        if self._selection is None:
            self.model_box.addItem(_NEW_TASK_TITLE)
            self.model_box.setMaxVisibleItems(self.model_box.count())
        model = (self._selection or self.state).model
        self.model_box.setCurrentIndex(self.model_box.findData(model.source) if model else -1)
        set_label_text(self.summary_label, _format_summary(model.card) if model else "")
        self.details_section.setVisible(model is not None)
        set_label_text(self.terms_label, _format_terms(model.card) if model else "")
        self.details_label.setText(_format_details(model.card) if model else "")


def _format_summary(card: Card) -> str:
    purpose = card.intended_use or f"Segments: {', '.join(card.classes)}."
    scores = "; ".join(f"{score.dice:.2f} on {score.data}" for score in card.scores)
    return f"{purpose} Test Dice: {scores}." if scores else purpose


def _format_terms(card: Card) -> str:
    terms = dict.fromkeys(dataset.terms for dataset in card.data if dataset.terms)
    return f"Terms of its data: {'. '.join(terms)}." if terms else ""


def _format_details(card: Card) -> str:
    classes = ", ".join(card.classes)
    paragraphs = [
        f"{card.name}: {card.network_title} at {card.preprocessing.size} px. Classes: {classes}.",
        card.limits,
        *(f"{score}." for score in card.scores),
    ]
    for dataset in card.data:
        if dataset.images:
            sentences = [
                f"Trained on {dataset.images} images of {dataset.name}",
                dataset.terms,
                dataset.credit and f"Credit: {dataset.credit}",
            ]
            paragraphs.append(". ".join(filter(None, sentences)) + ".")
    return "\n\n".join(filter(None, paragraphs))
