"""The learning section of the Segment dock."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from superqt.utils import signals_blocked

from freqseg.fewshot import ProposalScore, list_proposal_scores
from freqseg.images import ORANGE, SKY_BLUE
from freqseg.networks import DINOV2_WEIGHTS
from freqseg.study import CaseOrder
from napari_freqseg.controllers.models import ModelController
from napari_freqseg.executors import Executors
from napari_freqseg.features.learning.controller import LearningController
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_collapsible,
    create_label,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel

if TYPE_CHECKING:
    from napari_freqseg.widgets.plots import Plot

_MOVING_AVERAGE_COUNT = 5


class LearningPanel(Panel):
    def __init__(
        self,
        viewer: Any,
        state: AppState,
        executors: Executors,
        model_controller: ModelController,
        learning: LearningController,
    ) -> None:
        super().__init__(state)
        self._viewer = viewer
        self._executor = executors.slow
        self._model_controller = model_controller
        self._learning = learning
        self._needs_download = False
        self.plot: Plot | None = None
        self.enabled_checkbox = create_checkbox(
            "Learn from approvals",
            "Update the model in the background after each approval. Edited masks stay.",
            learning.set_enabled,
        )
        self.status_label = create_label()
        self.download_button = create_button(
            f"Get DINOv2 for better proposals ({DINOV2_WEIGHTS.megabytes} MB)",
            "Download more general features from huggingface.co. Learning also works without.",
            learning.download_encoder,
        )
        self.order_checkbox = create_checkbox(
            "Least certain case next",
            "After an approval, open the case that the model is least sure of.",
            self._set_order,
        )
        self.save_button = create_button(
            "Save model…", "Save the learned model under a name, for batches.", self._save_model
        )
        self.score_label = create_label()
        self.section = create_collapsible(
            "Learning progress", self.order_checkbox, self.save_button, self.score_label
        )
        self.section.toggled.connect(lambda: self._update_plot())
        self.add_widgets(
            self.enabled_checkbox, self.status_label, self.download_button, self.section
        )
        self.connect_signals(
            self._update_widgets,
            learning.changed,
            state.model_changed,
            state.query_changed,
            state.active_case_changed,
        )
        self.connect_signals(self._update_plot, learning.changed)
        self.connect_signals(self._check_download, learning.changed)
        self.connect_signals(lambda: self.section.expand(animate=False), learning.task_started)
        self._update_widgets()
        self._check_download()

    @property
    def _is_learning_visible(self) -> bool:
        return bool(self._learning.status or self._model_controller.learned_model)

    def _set_order(self, is_by_uncertainty: bool) -> None:
        order = CaseOrder.UNCERTAINTY if is_by_uncertainty else CaseOrder.NAME
        self.state.set_query(replace(self.state.query, order=order))

    def _save_model(self) -> None:
        if path := self.prompt_save_path("Name the model", "my-model", "Model directory (*)"):
            self._learning.save_model(path)

    def _update_widgets(self) -> None:
        learning = self._learning
        self.enabled_checkbox.setVisible(learning.is_available)
        self.enabled_checkbox.setChecked(learning.is_enabled)
        self.order_checkbox.setChecked(self.state.query.order == CaseOrder.UNCERTAINTY)
        self.section.setVisible(self._is_learning_visible)
        self.download_button.setVisible(self._is_learning_visible and self._needs_download)
        self.save_button.setEnabled(self._model_controller.learned_model is not None)
        set_label_text(self.status_label, "Learning…" if learning.is_updating else learning.status)

    def _check_download(self) -> None:
        def on_checked(needs_download: bool) -> None:
            self._needs_download = needs_download
            self._update_widgets()

        if self._is_learning_visible:
            self._executor.submit(lambda: DINOV2_WEIGHTS.find_local_path() is None, on_checked)

    def _update_plot(self) -> None:
        if self.section.isExpanded() and (study := self.state.study):
            self._executor.submit(
                lambda: list_proposal_scores(study), self._draw_scores, supersede_key=self
            )

    def _draw_scores(self, scores: list[ProposalScore]) -> None:
        dice = [score.dice for score in scores]
        numbers = list(range(1, len(dice) + 1))
        means = [np.mean(dice[max(0, end - _MOVING_AVERAGE_COUNT) : end]) for end in numbers]
        self.score_label.setText(
            f"Dice of the latest proposals against your masks: {means[-1]:.2f}"
            if dice
            else "Each proposal is scored here once you approve its mask."
        )
        if self.plot is None and dice:
            from napari_freqseg.widgets.plots import Plot  # pyqtgraph is slow to import.

            self.plot = Plot(self._viewer, 150)
            self.plot.setToolTip(
                "Each proposal against its final mask, and the mean of the last five."
            )
            self.plot.setMouseEnabled(False, False)
            self.plot.setYRange(0, 1)
            self.section.addWidget(self.plot)
        if self.section.isExpanded():
            with signals_blocked(self.section):
                self.section.expand(animate=False)  # Adjusts its height to the content.
        if self.plot is not None:
            self.plot.clear()
            self.plot.apply_theme()
            self.plot.set_axis_labels("Approved proposal", "Dice")
            self.plot.setXRange(0, max(len(dice), _MOVING_AVERAGE_COUNT) + 1)
            self.plot.plot(numbers, dice, pen=None, symbol="o", symbolSize=5, symbolBrush=SKY_BLUE)
            self.plot.plot(numbers, means, pen=ORANGE)
