import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from freqseg.metrics.statistics.significance import (
    apply_holm_correction,
    run_anova_with_dunnett,
    run_paired_tests,
)


def test_wilcoxon_matches_exhaustive_sign_permutations():
    differences = np.array([1, -2, 3, 4, -5, 6, 7, 8, 0]) / 100
    sums = [np.dot(signs, range(1, 9)) for signs in itertools.product([-1, 1], repeat=8)]
    tests = run_paired_tests(0.8 + differences, np.full(9, 0.8))
    assert tests.wilcoxon_p == pytest.approx(np.mean(np.abs(sums) >= 22))
    assert tests.rank_biserial == pytest.approx((29 - 7) / 36)
    t = differences.mean() / (differences.std(ddof=1) / 3)
    assert tests.t_p == pytest.approx(2 * stats.t.sf(t, 8))


def test_equal_samples_do_not_differ():
    scores = np.array([0.1, 0.5, 0.3, 0.9])
    tests = run_paired_tests(scores, scores + 1e-16)
    assert (tests.wilcoxon_p, tests.rank_biserial, tests.t_p) == (1, 0, None)
    assert run_anova_with_dunnett(scores, [scores]).p == pytest.approx(1)
    assert run_anova_with_dunnett(np.ones(3), [np.zeros(3)]) is None


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.5))
def test_holm_matches_step_down_procedure(p_values, alpha):
    rejected_p_values = []
    for rank, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - rank) > alpha:
            break
        rejected_p_values.append(p)
    assert [p <= alpha for p in apply_holm_correction(p_values)] == [
        p in rejected_p_values for p in p_values
    ]


def test_dunnett_equals_t_test_for_one_sample_and_adjusts_for_more():
    control, other_sample, third = np.random.default_rng(0).normal([[0], [1], [0]], 1, (3, 12))
    expected = stats.ttest_ind(other_sample, control).pvalue
    anova = run_anova_with_dunnett(control, [other_sample])
    assert [anova.p, *anova.dunnett_p] == pytest.approx([expected] * 2, abs=1e-3)
    different_p, equal_p = run_anova_with_dunnett(control, [other_sample, third]).dunnett_p
    assert expected < different_p < equal_p
