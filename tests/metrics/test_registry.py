import math

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st
from hypothesis.extra.numpy import arrays
from support.images import create_blob

from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.metrics.overlap import compute_dice, compute_mean_dice
from freqseg.metrics.registry import METRICS, score_labels
from freqseg.metrics.surface_distances import compute_hd95

ROWS, COLUMNS = np.mgrid[:60, :80]
MASKS = arrays(bool, (11, 14))
SPACINGS = st.sampled_from([None, (0.3, 0.3), (0.7, 0.2)])


def score_masks(*arguments, **options):
    return score_labels(*arguments, **options)[0]


def list_boundary_points(mask, spacing):
    padded_mask = np.pad(mask, 1)
    return [
        ((row - 1) * spacing[0], (column - 1) * spacing[1])
        for row, column in np.argwhere(padded_mask)
        if not (
            padded_mask[row - 1 : row + 2, column].all()
            and padded_mask[row, column - 1 : column + 2].all()
        )
    ]


@given(MASKS, MASKS, SPACINGS)
def test_metrics_match_reference_loops(predicted, truth, spacing):
    assume(predicted.any() and truth.any())
    predicted_points, true_points = (
        list_boundary_points(mask, spacing or (1, 1)) for mask in (predicted, truth)
    )
    forward = [
        min(math.dist(item, other_item) for other_item in true_points) for item in predicted_points
    ]
    backward = [
        min(math.dist(item, other_item) for other_item in predicted_points) for item in true_points
    ]
    matched_fractions = [np.mean(np.array(distances) <= 1.13) for distances in (forward, backward)]
    intersection = (predicted & truth).sum()
    expected = {
        "dice": 2 * intersection / (predicted.sum() + truth.sum()),
        "iou": intersection / (predicted | truth).sum(),
        "precision": intersection / predicted.sum(),
        "recall": intersection / truth.sum(),
        "accuracy": (predicted == truth).mean(),
        "mae": np.abs(1.0 * predicted - truth).mean(),
        "mse": ((1.0 * predicted - truth) ** 2).mean(),
        "boundary_f1": 2 * math.prod(matched_fractions) / (sum(matched_fractions) or 1),
        "hd95": np.percentile(forward + backward, 95),
        "assd": np.mean(forward + backward),
    }
    assert score_masks(predicted, truth, spacing, 1.13, expected) == pytest.approx(expected)


def draw_disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) < radius


# Weighted F, S-measure and E-measure are from PySODMetrics 1.6.2, which cannot be installed beside
# this project's NumPy. Its E-measure is times (N - 1) / N. HD95 and ASSD are from MedPy 0.5.2.
@pytest.mark.parametrize(
    ("predicted", "truth", "expected"),
    [
        (
            draw_disc(32, 44, 15),
            draw_disc(30, 40, 16),
            [0.826338, 0.811719, 0.940712, 1.2, 0.609355],
        ),
        (
            draw_disc(10, 10, 6),
            draw_disc(40, 60, 12),
            [0.0, 0.408216, 0.502856, 16.049799, 11.723375],
        ),
        (draw_disc(5, 70, 20), draw_disc(0, 75, 25), [0.95682, 0.910623, 0.988984, 0.45, 0.099823]),
        (
            draw_disc(30, 30, 12) | draw_disc(50, 70, 5),
            draw_disc(30, 30, 18) & ~draw_disc(30, 30, 6),
            [0.497877, 0.573582, 0.756535, 5.134897, 1.706425],
        ),
        (
            ROWS * COLUMNS % 7 < 3,
            (ROWS + 2 * COLUMNS) % 11 < 4,
            [0.544231, 0.2845, 0.470677, 0.3, 0.118553],
        ),
    ],
)
def test_metrics_match_other_libraries(predicted, truth, expected):
    names = ["weighted_f", "s_measure", "e_measure", "hd95", "assd"]
    scores = score_masks(predicted, truth, (0.4, 0.15))
    assert [scores[name] for name in names] == pytest.approx(expected, abs=1e-6)
    assert compute_hd95(truth, predicted, (0.4, 0.15)) == scores["hd95"]


@given(MASKS, SPACINGS)
def test_identical_masks_score_perfectly_even_when_empty(mask, spacing):
    perfect = {name: float(metric.higher_is_better) for name, metric in METRICS.items()}
    assert score_masks(mask, mask, spacing) == pytest.approx(perfect)


@given(MASKS, MASKS)
def test_every_score_is_float_in_range(predicted, truth):
    for name, value in score_masks(predicted, truth).items():
        assert type(value) is float
        assert 0 <= value <= (math.hypot(11, 14) if METRICS[name].is_length else 1)


@pytest.mark.parametrize("order", [1, -1])
def test_one_empty_mask_gives_worst_scores(order):
    mask = create_blob(0, (60, 160))[1]
    scores = score_masks(*[mask, np.zeros_like(mask)][::order], (1, 0.5), tolerance=500)
    assert scores["hd95"] == scores["assd"] == 100
    for name in ("dice", "iou", "precision", "recall", "boundary_f1", "weighted_f"):
        assert scores[name] == 0


def test_default_tolerance_scales_with_diagonal():
    truth = np.zeros((240, 320), bool)
    truth[100, 50:250] = True
    assert score_masks(np.roll(truth, 3, axis=0), truth)["boundary_f1"] == 1
    assert score_masks(np.roll(truth, 4, axis=0), truth)["boundary_f1"] == 0


@given(*[arrays(np.uint16, (6, 7), elements=st.sampled_from([0, 1, 3]))] * 2)
def test_image_score_is_mean_over_present_classes(predicted, truth):
    image_scores, classes = score_labels(predicted, truth)
    assert set(classes) == {*predicted.flat, *truth.flat} - {0}
    assert image_scores["dice"] == pytest.approx(compute_mean_dice(predicted, truth, 3))


def test_mismatched_shapes_raise():
    with pytest.raises(FreqsegError, match="must have the same"):
        score_masks(np.ones((1, 4), bool), np.ones((4, 4), bool))


@given(MASKS, MASKS, MASKS, MASKS, st.booleans())
def test_prediction_in_ignored_pixels_changes_no_score(predicted, other, truth, ignored, is_soft):
    assume(not ignored.all())
    truth = np.where(ignored, IGNORE_LABEL, truth).astype(np.uint16)
    first, second = (
        score_masks(mask, truth, probabilities=0.1 + 0.8 * mask[None] if is_soft else None)
        for mask in (predicted, np.where(ignored, other, predicted))
    )
    assert first == pytest.approx(second)
    assert first["accuracy"] == pytest.approx((predicted == truth)[~ignored].mean())
    assert first["dice"] == pytest.approx(compute_mean_dice(predicted, truth, 1))


@given(*[arrays(np.uint16, (5, 6), elements=st.sampled_from([0, 1, 2, 300]))] * 2)
def test_object_metrics_match_reference_loops(predicted, truth):
    assume(predicted.any() and truth.any())
    first, second = (
        [mask == label for label in np.unique(mask[mask > 0])] for mask in (predicted, truth)
    )
    ious = [
        (item & other_item).sum() / (item | other_item).sum()
        for item in first
        for other_item in second
    ]
    matched_ious = [iou for iou in ious if iou > 0.5]

    def compute_weighted_dice(objects, others):
        total = 0
        for item in objects:
            pairs = [
                ((item & other_item).sum(), compute_dice(item, other_item)) for other_item in others
            ]
            total += item.sum() * max(pairs)[1]
        return total / np.sum(objects)

    expected = {
        "object_f1": 2 * len(matched_ious) / (len(first) + len(second)),
        "panoptic_quality": 2 * sum(matched_ious) / (len(first) + len(second)),
        "object_dice": (compute_weighted_dice(first, second) + compute_weighted_dice(second, first))
        / 2,
    }
    masks = LabelledMask(predicted, {}), LabelledMask(truth, {})
    assert score_masks(*masks, metrics=expected) == pytest.approx(expected)


def test_merged_prediction_of_touching_objects_has_perfect_dice_but_no_match():
    truth = np.zeros((10, 20), np.uint16)
    truth[2:8, 2:10], truth[2:8, 10:18] = 1, 2
    scores = score_masks(truth > 0, LabelledMask(truth, {}))
    assert (scores["dice"], scores["object_f1"], scores["panoptic_quality"]) == (1, 0, 0)
    assert scores["object_dice"] == pytest.approx(2 / 3)


# From PySODMetrics 1.6.2 with normalize=False: MAE, S-measure, and mean E-measure * (N - 1) / N.
@pytest.mark.parametrize(
    ("edge_width", "expected"),
    [(4, [0.123752, 0.826872, 0.723542]), (15, [0.303950, 0.636745, 0.419205])],
)
def test_probability_metrics_match_pysodmetrics(edge_width, expected):
    logits = (15 - np.hypot(ROWS - 33, COLUMNS - 44)) / edge_width
    probability = np.rint(255 / (1 + np.exp(-logits))) / 255
    scores = score_masks(
        probability > 0.5,
        draw_disc(30, 40, 16),
        metrics=["mae", "s_measure", "e_measure"],
        probabilities=probability[None],
    )
    assert list(scores.values()) == pytest.approx(expected, abs=1e-6)
