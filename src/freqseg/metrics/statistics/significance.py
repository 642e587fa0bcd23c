"""Significance tests between models. Each sample must hold independent values."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

# Smaller differences are floating-point error and must not be ranked.
_DECIMALS = 12


@dataclass(frozen=True)
class PairedTestResult:
    """Two-sided p-values; None where a test is undefined for the data."""

    wilcoxon_p: float
    rank_biserial: float
    """In [-1, 1]; positive if the first sample is higher."""
    t_p: float | None
    shapiro_p: float | None
    """Low if the differences are not normal, which violates an assumption of the t test."""


def run_paired_tests(first: np.ndarray, second: np.ndarray) -> PairedTestResult:
    """Run Wilcoxon's signed-rank test without the zero differences, and the paired t test."""
    differences = np.round(first - second, _DECIMALS)
    nonzero = differences[differences != 0]
    if not len(nonzero):
        return PairedTestResult(1.0, 0.0, None, None)
    ranks = stats.rankdata(np.abs(nonzero))
    has_variance = np.ptp(differences) > 0
    can_test_normality = has_variance and 3 <= len(differences) <= 5000
    return PairedTestResult(
        wilcoxon_p=float(stats.wilcoxon(nonzero).pvalue) if len(nonzero) > 1 else 1.0,
        rank_biserial=float(ranks @ np.sign(nonzero) / ranks.sum()),
        t_p=float(stats.ttest_1samp(differences, 0).pvalue) if has_variance else None,
        shapiro_p=float(stats.shapiro(differences).pvalue) if can_test_normality else None,
    )


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` adjusted for multiple comparisons by Holm's step-down method."""
    order = np.argsort(p_values)
    scaled_p_values = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled_p_values).clip(max=1)[np.argsort(order)].tolist()


@dataclass(frozen=True)
class AnovaResult:
    f: float
    p: float
    dunnett_p: list[float]
    """Each other sample against the control, adjusted for their number."""


def run_anova_with_dunnett(control: np.ndarray, others: Sequence[np.ndarray]) -> AnovaResult | None:
    """Run a one-way ANOVA and Dunnett's test; return None if every sample is constant."""
    if not any(np.ptp(sample.round(_DECIMALS)) for sample in (control, *others)):
        return None
    with warnings.catch_warnings():
        # One constant sample, as from a model that predicts only empty masks, is valid input.
        warnings.filterwarnings("ignore", "Precision loss")
        f_statistic, p_value = stats.f_oneway(control, *others)
        dunnett = stats.dunnett(*others, control=control, rng=0)
    if not f_statistic > 0:
        f_statistic, p_value = 0, 1  # Rounding can make the F of equal samples negative.
    return AnovaResult(float(f_statistic), float(p_value), dunnett.pvalue.clip(0, 1).tolist())
