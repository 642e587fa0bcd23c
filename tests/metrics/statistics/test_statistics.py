import math

import numpy as np
import pytest

from freqseg.errors import FreqsegError
from freqseg.metrics.statistics.agreement import compute_cohen_kappa
from freqseg.metrics.statistics.bootstrap import compute_grouped_interval
from freqseg.metrics.statistics.correlation import compute_spearman_correlation


def test_kappa_matches_two_by_two_table():
    # 70% agreement where chance gives 50%.
    first_decisions = ["yes"] * 25 + ["no"] * 25
    second_decisions = ["yes"] * 20 + ["no"] * 5 + ["yes"] * 10 + ["no"] * 15
    assert compute_cohen_kappa(first_decisions, second_decisions) == pytest.approx(0.4)
    assert compute_cohen_kappa(first_decisions, first_decisions) == 1
    assert compute_cohen_kappa(first_decisions, first_decisions[::-1]) == -1


def test_kappa_is_undefined_without_variance():
    assert compute_cohen_kappa([], []) is None
    assert compute_cohen_kappa(["approved"] * 3, ["approved"] * 3) is None


def test_four_ordered_cases_are_not_significant():
    result = compute_spearman_correlation([1, 2, 3, 4], [0.1, 0.2, 0.5, 9])
    assert result.rho == pytest.approx(1)
    assert result.p == pytest.approx(2 / math.factorial(4))


def test_spearman_with_ties_correlates_mean_ranks():
    result = compute_spearman_correlation([0, 0, 1, 1, 2, 3], [1, 3, 2, 5, 4, 6])
    expected = np.corrcoef([1.5, 1.5, 3.5, 3.5, 5, 6], [1, 3, 2, 5, 4, 6])[0, 1]
    assert result.rho == pytest.approx(expected)


def test_spearman_interval_covers_population_value():
    population_rho = 6 / math.pi * math.asin(0.6 / 2)
    samples = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (400, 40))
    intervals = [compute_spearman_correlation(*sample.T).interval for sample in samples]
    assert (
        0.92
        < np.mean(
            [lower_bound < population_rho < upper_bound for lower_bound, upper_bound in intervals]
        )
        < 0.98
    )


@pytest.mark.parametrize("scores", [[1, 2, 3], [2, 2, 2, 2], [1, 2, 3, math.nan]])
def test_spearman_raises_when_undefined(scores):
    with pytest.raises(FreqsegError):
        compute_spearman_correlation(range(len(scores)), scores)


def test_repeated_frames_do_not_narrow_grouped_interval():
    values = np.random.default_rng(0).normal(size=50)
    lower_bound, upper_bound = compute_grouped_interval(
        values.repeat(20), np.arange(50).repeat(20).astype(str)
    )
    assert (upper_bound - lower_bound) / 2 == pytest.approx(
        1.96 * values.std() / math.sqrt(50), rel=0.1
    )
    assert compute_grouped_interval([1, 2], ["one", "one"]) is None
