"""A study's learned model and the scores of its proposals. Importable without torch."""

import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write_directory
from freqseg.metrics import compute_mean_dice
from freqseg.models import Card, read_card, write_card
from freqseg.study import (
    SIGNED_OFF_STATUSES,
    CaseQuery,
    RevisionKind,
    RevisionOrigin,
    Status,
    Study,
    list_all_cases,
    list_cases,
    list_review_states,
    list_revisions,
    load_labelled_mask,
)

LEARNED_MODEL_NAME = "learned"
MIN_CORRECTED_MASK_COUNT = 8
"""Fewer cannot show that an adaptation beats its base model."""
_MODELS_DIRECTORY = "learned-models"
_PAGE_SIZE = 200


@dataclass(frozen=True)
class LearningUpdate:
    model_directory: Path | None
    """The model to use from now on; None if the previous one stays."""
    message: str


class ProposalScore(NamedTuple):
    case_name: str
    model: str
    dice: float


def get_models_directory(study: Study) -> Path:
    return study.directory / _MODELS_DIRECTORY


def list_learned_models(study: Study) -> list[Path]:
    """Return the directories of the accepted updates, oldest first."""
    return sorted(get_models_directory(study).glob("[0-9]*"))


def find_learned_model(study: Study, base_card: Card | None) -> Path | None:
    """Return the latest update, unless it has another base model or other classes."""
    for directory in list_learned_models(study)[-1:]:
        card = read_card(directory)
        if (card.classes, card.parent) == (study.classes, base_card and base_card.identity):
            return directory
    return None


def save_learned_model(model_directory: Path, output_directory: Path) -> None:
    """Copy a learned model to `output_directory`, whose name it takes."""
    if output_directory.is_file() or any(output_directory.glob("*")):
        raise FreqsegError(f"{output_directory}: exists and is not an empty directory")
    with atomic_write_directory(output_directory) as staging_directory:
        shutil.copytree(model_directory, staging_directory)
        card = read_card(staging_directory)
        write_card(staging_directory, card.model_copy(update={"name": output_directory.name}))


def count_corrected_masks(study: Study) -> int:
    """Count approved masks that a user has edited, up to `MIN_CORRECTED_MASK_COUNT`."""
    query, count = CaseQuery(status=Status.APPROVED), 0
    cases = list_cases(study, query, _PAGE_SIZE)
    while cases and count < MIN_CORRECTED_MASK_COUNT:
        count += sum(case.mask_kind == RevisionKind.EDIT for case in cases)
        cases = list_cases(study, query, _PAGE_SIZE, cases[-1])
    return min(count, MIN_CORRECTED_MASK_COUNT)


def list_proposal_scores(study: Study) -> list[ProposalScore]:
    """Return the Dice between each final mask and the proposal it derives from, by sign-off time.

    A proposal precedes the sign-off, so its model had not learned from that mask.
    """
    cases = [case for case in list_all_cases(study) if case.status in SIGNED_OFF_STATUSES]
    class_count, score_by_timestamp = len(study.classes), {}
    for case, (head, decision) in zip(cases, list_review_states(study, cases), strict=True):
        revision_by_id = {revision.id: revision for revision in list_revisions(study, case.id)}
        proposal = head
        while proposal and proposal.kind != RevisionKind.PREDICTION:
            proposal = revision_by_id.get(proposal.parent or "")
        if proposal is None or proposal.origin == RevisionOrigin.PROPAGATION:
            continue
        if head and decision and proposal.source_digest == case.source_digest:
            dice = _compute_revision_dice(study, proposal.id, head.id, class_count)
            score = ProposalScore(case.name, proposal.model, dice)
            score_by_timestamp[decision.created, case.id] = score
    return [score_by_timestamp[key] for key in sorted(score_by_timestamp)]


@lru_cache(maxsize=2**16)
def _compute_revision_dice(
    study: Study, proposal_id: str, final_id: str, class_count: int
) -> float:
    proposal, final_labels = (
        load_labelled_mask(study, id_).class_labels for id_ in (proposal_id, final_id)
    )
    return compute_mean_dice(proposal, final_labels, class_count)
