"""The Compare page: two models' masks for one image, and their disagreement."""

from freqseg.plotting import FigurePanel
from napari_freqseg.features.frequency.comparison import ComparisonController
from napari_freqseg.features.frequency.context import FrequencyContext
from napari_freqseg.features.frequency.widgets.page import Page
from napari_freqseg.state.active_case import ActiveCase
from napari_freqseg.widgets.controls import create_combo_box, create_label, create_row


class ComparePage(Page):
    title = "Compare"
    tooltip = "Two models on this image. The mask is not changed."

    def __init__(self, context: FrequencyContext) -> None:
        super().__init__(context)
        self.controller = ComparisonController(context)
        self._model_list_key: object = None
        tooltip = "A model that needs a download is listed once it has been selected under Model."
        self.model_boxes = [create_combo_box(tooltip, self._on_model_selected) for _ in "AB"]
        self.score_label = create_label()
        self.score_label.setStyleSheet("font-weight: bold;")
        self.description_label = create_label()
        self.add_widgets(*map(create_row, "AB", self.model_boxes, strict=True))
        self.add_widgets(self.score_label, self.description_label)
        self.column_layout.addStretch()
        self.connect_signals(self._show_result, self.controller.changed)

    def get_unavailable_reason(self) -> str:
        if len(self.context.find_runnable_models()) == 1:
            return "Load a second model, under Model, to compare the two."
        return super().get_unavailable_reason()

    def clear_results(self) -> None:
        self.controller.clear_results()

    def on_deactivated(self) -> None:
        self.controller.cancel_requests()

    def show_case(self, active_case: ActiveCase) -> None:
        self._fill_model_boxes()
        model_by_source = self.context.model_controller.models
        models = [model_by_source[box.currentData()] for box in self.model_boxes]
        self.controller.request_comparison(active_case, models)

    def get_figure_panels(self) -> list[FigurePanel]:
        result = self.controller.result
        return list(result.panel_by_caption.values()) if result else []

    def _on_model_selected(self, source: str) -> None:
        self.controller.cancel_requests()
        self.refresh_page()

    def _show_result(self) -> None:
        if result := self.controller.result:
            self.context.side_panels.show_panels(result.panel_by_caption)
            self.score_label.setText(f"Dice between A and B: {result.dice:.3f}")
            self.description_label.setText(result.description)
            return
        self.context.side_panels.hide_panels()
        self.description_label.clear()
        self.score_label.setText(
            "Running both models…"
            if self.controller.is_busy
            else "A model failed to run. Select one to try again."
        )

    def _fill_model_boxes(self) -> None:
        """Select the inspected model as A, and the most similar other model as B."""
        model_a, list_key = self.context.model, self.context.get_model_list_key()
        if list_key == self._model_list_key or model_a is None:
            return
        self._model_list_key = list_key
        models = self.context.find_runnable_models()
        previous_sources = [box.currentData() for box in self.model_boxes]
        source_b = min(
            (source for source in models if source != model_a.source),
            key=lambda source: (
                models[source].card.classes != model_a.card.classes,
                models[source].card.data != model_a.card.data,
                source not in previous_sources,
            ),
        )
        for box, selected_source in zip(self.model_boxes, (model_a.source, source_b), strict=True):
            box.clear()
            for source, model in models.items():
                box.addItem(model.card.name, source)
            box.setCurrentIndex(box.findData(selected_source))
