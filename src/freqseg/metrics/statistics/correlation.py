"""Spearman's rank correlation with its p-value and confidence interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from freqseg.errors import FreqsegError

_MIN_CASE_COUNT = 4
_MIN_T_APPROXIMATION_CASE_COUNT = 10
_NORMAL_QUANTILE_95 = 1.959964


@dataclass(frozen=True)
class Correlation:
    """The field names are JSON keys of `freqseg measure`."""

    rho: float
    p: float
    """Two-sided."""
    interval: tuple[float, float]
    """95%, by Fisher's transform with Bonett and Wright's variance."""
    cases: int

    def __str__(self) -> str:
        lower_bound, upper_bound = self.interval
        return (
            f"Spearman's rho {self.rho:.3f} (95% interval {lower_bound:.3f} to {upper_bound:.3f}), "
            f"p = {self.p:.3g}, {self.cases} cases"
        )


def compute_spearman_correlation(first: Sequence[float], second: Sequence[float]) -> Correlation:
    """Return the rank correlation of paired values. Ties get their mean rank."""
    from scipy import stats

    pairs = np.array(list(zip(first, second, strict=True)), float)
    case_count = len(pairs)
    if case_count < _MIN_CASE_COUNT:
        raise FreqsegError(
            f"a correlation requires at least {_MIN_CASE_COUNT} cases, got {case_count}"
        )
    if non_finite_count := np.count_nonzero(~np.isfinite(pairs)):
        raise FreqsegError(f"a correlation requires finite values, got {non_finite_count} others")
    if not np.ptp(pairs, axis=0).all():
        raise FreqsegError(f"no correlation: all {case_count} cases have the same value")
    rho, p_value = stats.spearmanr(pairs)
    if case_count < _MIN_T_APPROXIMATION_CASE_COUNT:
        # The t approximation gives p = 0 for four cases that are in order by chance.
        first_ranks, second_ranks = stats.zscore(stats.rankdata(pairs, axis=0)).T
        p_value = stats.permutation_test(
            (first_ranks,),
            lambda permuted_ranks, axis: permuted_ranks @ second_ranks,
            permutation_type="pairings",
            n_resamples=50_000,
            rng=0,
        ).pvalue
    centre = math.atanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12))
    half_width = _NORMAL_QUANTILE_95 * math.sqrt((1 + rho**2 / 2) / (case_count - 3))
    interval = (math.tanh(centre - half_width), math.tanh(centre + half_width))
    return Correlation(float(rho), float(p_value), interval, case_count)
