"""Storing model predictions, which are kept whether or not they become the mask."""

from dataclasses import dataclass

from freqseg.images import LabelledMask
from freqseg.inference import MAX_IN_DISTRIBUTION_SCORE, Assessment, Result
from freqseg.models import Card
from freqseg.study.classes import apply_proposed_classes
from freqseg.study.records import Case, RevisionKind
from freqseg.study.review.revisions import Edit, apply_edit
from freqseg.study.revision_origin import RevisionOrigin
from freqseg.study.storage.case_table import fetch_case, update_case
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.prediction_table import (
    PredictionScores,
    fetch_prediction_scores,
    fetch_probabilities,
    insert_prediction,
)
from freqseg.study.storage.revision_table import fetch_revision
from freqseg.study.storage.settings_table import fetch_settings


@dataclass(frozen=True)
class Prediction:
    model: str
    """The model's identity."""
    result: Result
    ood_score: float


def save_prediction(
    study: Study, input_case: Case, card: Card, assessment: Assessment, apply_as_mask: bool = False
) -> Case:
    """Store `assessment`, unless the image has changed since `input_case` was read.

    With `apply_as_mask`, the prediction also becomes the mask if `Case.is_mask_replaceable` and
    the mask was not propagated from a keyframe.
    """
    model, result = card.identity, assessment.result
    with study.write_transaction() as connection:
        case = fetch_case(connection, input_case.id)
        if case.source_digest != input_case.source_digest:
            return case
        apply_proposed_classes(connection, card.classes)
        scores = PredictionScores(assessment.uncertainty, assessment.ood_score)
        insert_prediction(connection, case, model, result.quantized_probabilities, scores)
        update_uncertainty_rank(connection, case, model)
        head = fetch_revision(connection, case.heads[1])
        keeps_head = head and (head.model == model or head.origin == RevisionOrigin.PROPAGATION)
        if apply_as_mask and case.is_mask_replaceable and not keeps_head:
            mask = LabelledMask(result.mask).convert_mode(fetch_settings(connection).has_instances)
            edit = Edit(
                case.id,
                mask.labels,
                case.heads[1],
                kind=RevisionKind.PREDICTION,
                model=model,
                threshold=result.threshold,
                object_classes=mask.object_classes,
            )
            apply_edit(connection, edit)
        return fetch_case(connection, case.id)


def update_uncertainty_rank(connection: Connection, case: Case, model: str) -> None:
    """Set `Case.certainty` from the latest prediction of `model` for the current image."""
    if scores := fetch_prediction_scores(connection, case, model):
        is_out_of_distribution = scores.ood_score > MAX_IN_DISTRIBUTION_SCORE
        update_case(connection, case.id, unfamiliar=is_out_of_distribution)
        if scores.uncertainty is not None:
            certainty = 1 - scores.uncertainty - is_out_of_distribution
            update_case(connection, case.id, assessed_by=model, certainty=certainty)


def load_prediction(study: Study, case: Case, model: str) -> Prediction | None:
    """Return the latest prediction of the model with identity `model` for the current image."""
    with study.read_transaction() as connection:
        scores = fetch_prediction_scores(connection, case, model)
        probabilities = fetch_probabilities(connection, case, model)
    if scores is None or probabilities is None or case.shape is None:
        return None
    return Prediction(model, Result(probabilities, case.shape), scores.ood_score)
