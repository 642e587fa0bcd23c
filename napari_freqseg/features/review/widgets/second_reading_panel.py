"""Blind second reading, inter-reader agreement and adjudication."""

import math

from qtpy.QtGui import QShowEvent

from freqseg.reports import get_status_title
from freqseg.study import (
    CaseAgreement,
    Status,
    Study,
    compute_case_agreement,
    compute_study_agreement,
    get_revision,
    load_labelled_mask,
)
from napari_freqseg.controllers.opening import OpenController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.executors import Executors
from napari_freqseg.layers.maps import DIFFERENCE_LEGEND, MapOverlays
from napari_freqseg.state.app_state import AppState
from napari_freqseg.widgets.controls import (
    create_button,
    create_checkbox,
    create_label,
    create_row,
    set_label_text,
)
from napari_freqseg.widgets.panels import Panel


class SecondReadingPanel(Panel):
    def __init__(
        self,
        state: AppState,
        executors: Executors,
        maps: MapOverlays,
        open_controller: OpenController,
        review_controller: ReviewController,
    ) -> None:
        super().__init__(state)
        self._executors = executors
        self._maps = maps
        self._review_controller = review_controller
        self._second_revision_id: str | None = None
        self.blind_checkbox = create_checkbox(
            "Read blind, as the second reader",
            "Hides the first reader's masks, decisions and comments.",
            review_controller.set_blind_reading,
        )
        self.summary_label = create_label()
        self.difference_checkbox = create_checkbox(
            "Show disagreement", DIFFERENCE_LEGEND.format(other="the second reader's mask")
        )
        self.difference_checkbox.toggled.connect(
            lambda: self.run_with_error_handling(self._update_difference)
        )
        self.use_second_button = create_button(
            "Use second mask",
            "Replace the current mask with the second reader's.",
            lambda: self.run_with_error_handling(self._use_second_mask),
        )
        self._adjudication_row = create_row(self.difference_checkbox, self.use_second_button)
        self.study_button = create_button(
            "Agreement in this study",
            "Dice and kappa over all cases that were read twice.",
            lambda: open_controller.run_study_operation(_summarize_study, "Comparing the readers…"),
        )
        self.add_widgets(
            self.blind_checkbox, self.summary_label, self._adjudication_row, self.study_button
        )
        self.connect_signals(
            self._request_agreement, state.active_case_changed, state.query_changed
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._request_agreement()

    def _request_agreement(self) -> None:
        active_case, is_blind = self.state.active_case, self.state.query.reading == 2
        self.blind_checkbox.setChecked(is_blind)
        self.study_button.setEnabled(not is_blind)
        self._show_agreement(None)
        if active_case and not is_blind and self.isVisible():
            self._executors.study.submit(
                lambda: compute_case_agreement(active_case.study, active_case.case),
                self._show_agreement,
                is_current=lambda: active_case is self.state.active_case,
                supersede_key=self,
            )

    def _show_agreement(self, agreement: CaseAgreement | None) -> None:
        self._second_revision_id = agreement.second.revision_id if agreement else None
        self.difference_checkbox.setChecked(False)
        self._adjudication_row.setVisible(self._second_revision_id is not None)
        set_label_text(self.summary_label, _summarize_case(agreement) if agreement else "")
        if agreement and agreement.case.status == Status.DISPUTED:
            self.difference_checkbox.setChecked(True)

    def _update_difference(self) -> None:
        active_case, revision_id = self.state.active_case, self._second_revision_id
        if active_case and revision_id and self.difference_checkbox.isChecked():
            self._maps.compare_with(load_labelled_mask(active_case.study, revision_id))
        else:
            self._maps.compare_with(None)

    def _use_second_mask(self) -> None:
        active_case = self.state.active_case
        if active_case and (revision := get_revision(active_case.study, self._second_revision_id)):
            self._review_controller.restore_revision(revision)


def _summarize_case(agreement: CaseAgreement) -> str:
    lines = [
        ", ".join(
            filter(None, [f"{reader}: {get_status_title(decision.verdict)}", decision.reviewer])
        )
        for reader, decision in (("First", agreement.first), ("Second", agreement.second))
    ]
    if agreement.dice is not None and agreement.hd95 is not None:
        distance = f", HD95 {agreement.hd95:.1f} {agreement.unit}"
        lines.append(
            f"Dice {agreement.dice:.3f}{distance if math.isfinite(agreement.hd95) else ''}"
        )
    if agreement.case.status == Status.DISPUTED:
        lines.append("To adjudicate, keep, replace or correct the mask, and decide as usual.")
    return "\n".join(lines)


def _summarize_study(study: Study) -> str:
    agreement = compute_study_agreement(study)
    if not agreement.cases:
        return "No case has been read twice yet."
    dice = "" if agreement.mean_dice is None else f" Mean Dice {agreement.mean_dice:.3f}."
    kappa = f"{agreement.kappa:.2f}" if math.isfinite(agreement.kappa) else "not defined"
    return f"{len(agreement.cases)} cases read twice.{dice} Kappa on decisions: {kappa}."
