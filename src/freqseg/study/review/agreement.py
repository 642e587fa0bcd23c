"""Inter-reader agreement between the first and the blind second reading."""

import math
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from freqseg.metrics import compute_cohen_kappa, compute_dice, compute_hd95, compute_mean_dice
from freqseg.study.records import EXPORTABLE_STATUSES, Case, Decision, Status
from freqseg.study.review.decisions import fetch_reader_decisions
from freqseg.study.review.revisions import load_labelled_mask
from freqseg.study.storage.case_table import fetch_double_read_cases
from freqseg.study.storage.database import Study


@dataclass(frozen=True)
class CaseAgreement:
    case: Case
    first: Decision
    second: Decision
    dice: float | None = None
    """None, like `hd95`, unless both decisions accept a mask."""
    hd95: float | None = None

    @property
    def unit(self) -> str:
        """The unit of `hd95`."""
        return "mm" if self.case.spacing else "px"


@dataclass(frozen=True)
class StudyAgreement:
    cases: list[CaseAgreement]
    kappa: float
    """Cohen's kappa of the verdicts; NaN if it is undefined."""

    @property
    def mean_dice(self) -> float | None:
        values = [agreement.dice for agreement in self.cases if agreement.dice is not None]
        return float(np.mean(values)) if values else None


def compute_case_agreement(study: Study, case: Case) -> CaseAgreement | None:
    """Return the agreement on `case`, or None unless both readers have decided."""
    with study.read_transaction() as connection:
        first_decision, second_decision = fetch_reader_decisions(connection, case)
    if first_decision is None or second_decision is None:
        return None
    masks = [
        load_labelled_mask(study, decision.revision_id)
        for decision in (first_decision, second_decision)
        if decision.verdict in EXPORTABLE_STATUSES and decision.revision_id
    ]
    if len(masks) < 2:
        return CaseAgreement(case, first_decision, second_decision)
    is_counted = ~(masks[0].ignored | masks[1].ignored)
    first_labels, second_labels = (mask.class_labels * is_counted for mask in masks)
    class_count = len(study.classes)
    if class_count > 1:
        dice = compute_mean_dice(first_labels, second_labels, class_count)
    else:
        dice = compute_dice(first_labels > 0, second_labels > 0)
    hd95 = compute_hd95(first_labels > 0, second_labels > 0, case.spacing)
    return CaseAgreement(case, first_decision, second_decision, dice, hd95)


def compute_study_agreement(study: Study, case_ids: Container[str] | None = None) -> StudyAgreement:
    """Return the agreement on all double-read cases, or on those in `case_ids`."""
    with study.read_transaction() as connection:
        cases = fetch_double_read_cases(connection)
    agreements = [
        agreement
        for case in cases
        if (case_ids is None or case.id in case_ids)
        and (agreement := compute_case_agreement(study, case))
    ]
    # Imported ground truth is not a reviewer's verdict.
    rated_agreements = [
        agreement for agreement in agreements if agreement.first.verdict != Status.REFERENCE
    ]
    kappa = compute_cohen_kappa(
        [agreement.first.verdict for agreement in rated_agreements],
        [agreement.second.verdict for agreement in rated_agreements],
    )
    return StudyAgreement(agreements, math.nan if kappa is None else kappa)
