import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from freqseg.comparison.ordinal_scores import grade_by_area


def test_separated_grades_are_all_predicted():
    scores = np.arange(40) % 4
    areas = 0.1 * scores + np.random.default_rng(0).uniform(0, 0.03, 40)
    result = grade_by_area(areas, scores, list(map(str, range(40))))
    np.testing.assert_array_equal(result.confusion_matrix, 10 * np.eye(4))
    assert [result.compute_auc(index) for index in range(4)] == pytest.approx([1] * 4)


def test_grade_of_a_single_group_is_never_predicted_for_it():
    scores = [0, 1] * 8 + [2] * 4
    groups = [*map(str, range(16)), *["severe patient"] * 4]
    result = grade_by_area(0.1 * np.array(scores), scores, groups)
    assert result.confusion_matrix[2, 2] == 0


@settings(max_examples=10)
@given(st.lists(st.sampled_from([0, 0.1, 0.2, 0.7]), min_size=12, max_size=12))
def test_auc_equals_the_mann_whitney_statistic(areas):
    result = grade_by_area(areas, [0, 1, 3] * 4, list("abcdefghijkl"))
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    for index in range(3):
        values, is_positive = result.probabilities[:, index], result.true_indices == index
        statistic = stats.mannwhitneyu(values[is_positive], values[~is_positive]).statistic
        assert result.compute_auc(index) == pytest.approx(statistic / (4 * 8))
