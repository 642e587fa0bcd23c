"""Timing functions that all benchmarks share."""

import statistics
import time
from collections.abc import Callable


def measure_seconds(
    function: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the duration of one call of `function` on `clock`."""
    start = clock()
    function()
    return clock() - start


def measure_median_seconds(
    function: Callable[[], object], repeat_count: int = 5, warmup_count: int = 1
) -> float:
    """Return the median wall time of `repeat_count` calls, after `warmup_count` untimed calls."""
    for _ in range(warmup_count):
        function()
    return statistics.median(measure_seconds(function) for _ in range(repeat_count))
