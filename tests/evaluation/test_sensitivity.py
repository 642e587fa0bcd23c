import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers

from freqseg.evaluation import (
    GroundTruth,
    compute_sensitivity_curves,
    describe_excluded_cases,
    score_sweep,
)
from freqseg.images import IGNORE_LABEL
from freqseg.inference import Result

EMPTY, QUARTER, HALF = (
    Result(np.array([[[255] * count + [0] * (4 - count)]], np.uint8), (1, 4)) for count in range(3)
)


def test_empty_baseline_is_excluded_from_own_dice_but_not_from_truth():
    truth = GroundTruth(np.array([[1, 1, 0, 0]], np.uint16))
    cases = [
        score_sweep("m", "a", "a", (HALF, {"step": QUARTER}), truth),
        score_sweep("m", "b", "b", (EMPTY, {"step": EMPTY}), truth),
        score_sweep("m", "c", "c", (HALF, {"step": QUARTER})),
    ]
    (point,) = compute_sensitivity_curves(cases)["m"]
    assert (point.dice, point.case_count) == (2 / 3, 2)
    assert (point.foreground_fraction, point.all_foreground_dice) == (0.25, 2 / 3)
    assert (point.truth.dice, point.truth.baseline_dice, point.truth.case_count) == (1 / 3, 0.5, 2)
    assert point.truth.change_interval == pytest.approx((-1 / 3, 0))
    assert "1 of 3" in describe_excluded_cases(cases)[0]


@pytest.mark.parametrize(
    ("model_classes", "mask", "expected_dice"),
    [
        (["wall", "cavity"], [2, 1, 0, 1], 1),
        (["cavity"], [1, 0, 0, 1], 1),
        (["cavity", "wall"], [2, 1, 0, 1], 0),
        (["organ"], [1, 0, 0, 1], 2 / 3),
    ],
)
def test_classes_are_matched_by_name_else_foregrounds(model_classes, mask, expected_dice):
    truth = GroundTruth(np.array([[1, 2, 0, IGNORE_LABEL]], np.uint16), ["cavity", "wall"])
    assert truth.compute_dice(np.array([mask], np.uint16), model_classes) == expected_dice


@given(arrays(np.uint16, (4, 5), elements=integers(0, 3)), arrays(bool, (4, 5)))
def test_reordered_classes_and_ignored_pixels_keep_a_perfect_score(labels, is_ignored):
    truth = GroundTruth(np.where(is_ignored, np.uint16(IGNORE_LABEL), labels), ["a", "b", "c"])
    mask = np.where(is_ignored, 2, np.array([0, 3, 1, 2])[labels])
    assert truth.compute_dice(mask, ["b", "c", "a"]) == 1
