"""Seeded 95% percentile-bootstrap confidence intervals of a mean."""

from collections.abc import Sequence

import numpy as np

_RESAMPLE_COUNT = 2000
_BATCH_SIZE = 100
"""Resamples per array, which bounds the memory for many groups."""


def compute_bootstrap_interval(values: Sequence[float]) -> tuple[float, float]:
    """Return the interval of the mean of independent `values`."""
    generator = np.random.default_rng(0)
    sample = np.asarray(values, float)
    means = [generator.choice(sample, len(sample)).mean() for _ in range(_RESAMPLE_COUNT)]
    return _get_central_interval(np.array(means))


def compute_grouped_interval(
    values: Sequence[float], groups: Sequence[str]
) -> tuple[float, float] | None:
    """Return the interval of the mean of `values`, resampling whole `groups` such as videos.

    Return None for one group, from which the variance between groups cannot be estimated.
    """
    _, group_indices = np.unique(groups, return_inverse=True)
    sums, sizes = np.bincount(group_indices, values), np.bincount(group_indices)
    if len(sizes) < 2:
        return None
    generator = np.random.default_rng(0)
    batches = (
        generator.integers(len(sizes), size=(_BATCH_SIZE, len(sizes)))
        for _ in range(_RESAMPLE_COUNT // _BATCH_SIZE)
    )
    means = [sums[indices].sum(axis=1) / sizes[indices].sum(axis=1) for indices in batches]
    return _get_central_interval(np.array(means))


def _get_central_interval(means: np.ndarray) -> tuple[float, float]:
    lower_bound, upper_bound = np.quantile(means, [0.025, 0.975])
    return float(lower_bound), float(upper_bound)
