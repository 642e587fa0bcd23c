"""Score the old and the new model on the test cases that neither has seen."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from freqseg.comparison import compute_means_by_key, get_reliability_warnings
from freqseg.finetuning.dataset import (
    load_verified_example,
    select_unseen_masks,
)
from freqseg.finetuning.plan import MaskProvenance, VerifiedMask
from freqseg.finetuning.progress import FineTuningProgress, TrainingCurvePoint
from freqseg.finetuning.result import CaseDiceScores, DiceSummary, FineTuningResult
from freqseg.finetuning.verified_masks import get_verified_masks
from freqseg.images import IGNORE_LABEL
from freqseg.inference import Model
from freqseg.metrics import (
    compute_dice,
    compute_grouped_interval,
    compute_mean_dice,
    remap_class_labels,
    run_paired_tests,
)
from freqseg.progress import CancellationToken, raise_if_cancelled
from freqseg.study import Study

_STAGE = "Comparing the models"


def compare_with_baseline(
    study: Study,
    old_model: Model | None,
    new_model: Model,
    curve: tuple[TrainingCurvePoint, ...],
    baseline_dice: float | None,
    on_progress: Callable[[FineTuningProgress], object],
    cancelled: CancellationToken | None,
) -> FineTuningResult:
    """Score both models on the current test split, including cases approved during training."""

    def report_progress(done: int, total: int) -> None:
        raise_if_cancelled(cancelled)
        on_progress(FineTuningProgress(done, total, _STAGE, None, curve, baseline_dice))

    report_progress(0, 1)
    cards = [model.card for model in (old_model, new_model) if model]
    masks, messages = select_unseen_masks(
        study, get_verified_masks(study), "test", cards, cancelled
    )
    scores = []
    scores_by_label = defaultdict(list)
    for index, mask in enumerate(masks):
        report_progress(index, len(masks))
        score, score_by_label = _score_case(study, mask, old_model, new_model)
        scores.append(score)
        for label, class_score in score_by_label.items():
            scores_by_label[label].append(class_score)
    subsets = [
        summarize_scores(
            provenance.capitalize(), [score for score in scores if score.provenance == provenance]
        )
        for provenance in MaskProvenance
    ]
    subsets += [
        summarize_scores(f"Class: {new_model.card.classes[label - 1]}", class_scores)
        for label, class_scores in sorted(scores_by_label.items())
    ]
    unbiased_scores = [score for score in scores if score.is_unbiased]
    if len(unbiased_scores) < len(scores):
        messages.append(
            "Predictions approved unchanged give their model a Dice of 1, so the verdict "
            "excludes them."
        )
    if unbiased_scores:
        messages += get_reliability_warnings(cards, [score.group for score in unbiased_scores])
    return FineTuningResult(
        old_model=old_model.card.identity if old_model else None,
        new_model=new_model.card.identity,
        scores=scores,
        fair=summarize_scores("Corrected and independent", unbiased_scores),
        subsets=[subset for subset in subsets if subset],
        messages=messages,
        curve=curve,
        baseline_dice=baseline_dice,
    )


def _score_case(
    study: Study, mask: VerifiedMask, old_model: Model | None, new_model: Model
) -> tuple[CaseDiceScores, dict[int, CaseDiceScores]]:
    """Return the mean over classes and, for an unbiased multi-class case, the scores by label."""
    classes = new_model.card.classes
    pixels, labels = load_verified_example(study, mask)
    is_scored = labels != IGNORE_LABEL
    ground_truth = labels * is_scored
    predictions = [
        remap_class_labels(model.segment(pixels).mask, model.card.classes, classes) * is_scored
        for model in (old_model, new_model)
        if model
    ]
    # A prediction may have been exported and then imported as a mask.
    is_copy = old_model and ground_truth.any() and np.array_equal(predictions[0], ground_truth)

    def create_score(dice_values: list[float]) -> CaseDiceScores:
        return CaseDiceScores(
            case_id=mask.case_id,
            group=mask.group,
            provenance=MaskProvenance.UNCHANGED if is_copy else mask.provenance,
            old_dice=dice_values[0] if old_model else None,
            new_dice=dice_values[-1],
        )

    score = create_score(
        [compute_mean_dice(prediction, ground_truth, len(classes)) for prediction in predictions]
    )
    if len(classes) == 1 or not score.is_unbiased:
        return score, {}
    return score, {
        label: create_score(
            [compute_dice(prediction == label, ground_truth == label) for prediction in predictions]
        )
        for label in range(1, len(classes) + 1)
        if any((values == label).any() for values in (ground_truth, *predictions))
    }


def summarize_scores(title: str, scores: Sequence[CaseDiceScores]) -> DiceSummary | None:
    """Return the means and paired statistics of `scores`, or None if it is empty."""
    if not scores:
        return None
    groups = [score.group for score in scores]
    new_dice = np.array([score.new_dice for score in scores])
    summary = DiceSummary(
        title=title,
        case_count=len(scores),
        group_count=len(set(groups)),
        old_dice=None,
        new_dice=new_dice.mean(),
    )
    if scores[0].old_dice is not None:
        old_dice = np.array([score.old_dice for score in scores])
        summary.old_dice = float(old_dice.mean())
        summary.improved_count = int((new_dice > old_dice).sum())
        summary.regressed_count = int((new_dice < old_dice).sum())
        summary.interval = compute_grouped_interval((new_dice - old_dice).tolist(), groups)
        if summary.interval:
            # Frames of one video are not independent, so each group counts once.
            summary.wilcoxon_p = run_paired_tests(
                compute_means_by_key(groups, new_dice), compute_means_by_key(groups, old_dice)
            ).wilcoxon_p
    return summary
