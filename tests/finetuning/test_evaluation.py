import numpy as np
import pytest
from hypothesis import given, strategies as st

from freqseg.finetuning.evaluation import summarize_scores
from freqseg.finetuning.plan import MaskProvenance
from freqseg.finetuning.progress import TrainingCurvePoint
from freqseg.finetuning.result import CaseDiceScores, FineTuningResult
from freqseg.metrics import remap_class_labels


def create_scores(rows):
    return [
        CaseDiceScores(
            case_id=str(index),
            group=str(group),
            provenance=MaskProvenance.CORRECTED,
            old_dice=old,
            new_dice=new,
        )
        for index, (group, old, new) in enumerate(rows)
    ]


def create_result(rows, validation_dice):
    scores = create_scores(rows)
    return FineTuningResult(
        old_model="a",
        new_model="b",
        scores=scores,
        fair=summarize_scores("", scores),
        subsets=[],
        messages=[],
        curve=[TrainingCurvePoint(seconds=1, loss=1, validation_dice=validation_dice)],
        baseline_dice=0.8,
    )


DICE_VALUES = st.integers(0, 100).map(lambda percent: percent / 100)


@given(st.lists(st.tuples(st.integers(0, 8), DICE_VALUES, DICE_VALUES), min_size=1, max_size=12))
def test_repeating_frames_does_not_change_the_statistics(rows):
    original_result, repeated_result = (
        summarize_scores("", create_scores(rows)),
        summarize_scores("", create_scores(rows * 4)),
    )
    assert repeated_result.wilcoxon_p == pytest.approx(original_result.wilcoxon_p)
    assert repeated_result.interval == pytest.approx(original_result.interval)


@pytest.mark.parametrize(
    ("group_count", "gain", "validation_dice", "is_recommended", "expected_text"),
    [
        (
            8,
            0.1,
            0.7,
            True,
            "better on the test cases: Dice 0.500 → 0.600. Validation Dice did not",
        ),
        (3, 0.1, 0.9, True, "not statistically significant. Validation Dice improved"),
        (3, 0.1, 0.7, False, "not statistically significant. Validation Dice did not"),
        (8, -0.1, 0.9, False, "worse"),
        (3, 0.0001, 0.7, False, "no different on the test cases: Dice 0.500 → 0.500. Validation"),
    ],
)
def test_verdict_and_recommendation(
    group_count, gain, validation_dice, is_recommended, expected_text
):
    result = create_result(
        [(group, 0.5, 0.5 + gain) for group in range(group_count)], validation_dice
    )
    assert result.is_recommended == is_recommended
    assert expected_text in result.verdict()


def test_old_model_labels_are_remapped_to_study_classes():
    mask = np.array([[0, 1, 2, 3]], np.uint16)
    assert remap_class_labels(mask, ["a", "b", "c"], ["c", "a"]).tolist() == [[0, 2, 0, 1]]
