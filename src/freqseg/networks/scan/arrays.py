"""The numba kernel on NumPy arrays, for a prediction without torch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from freqseg.networks.scan.cpu_kernels import scan_channel_group
from freqseg.networks.scan.lanes import LANES

_NO_CHECKPOINTS = np.empty((0, 0, 0, 0), np.float32)
_MIN_UPDATES_PER_THREAD = 2 * 10**6
"""About a millisecond of state updates, below which starting a thread does not pay."""


def scan_arrays(scans: Sequence[Sequence[np.ndarray]], thread_count: int) -> list[np.ndarray]:
    """Run independent `scans`, each the contiguous arguments of `selective_scan` for one image.

    numba's own threads are not used, because they spin after a kernel and delay the next layers.
    """
    outputs, tasks, update_count = [], [], 0
    for values, steps, rates, writes, reads, orders in scans:
        channel_count = values.shape[-1]
        if padding := -channel_count % LANES:
            values, steps, rates = (
                np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, padding)])
                for array in (values, steps, rates)
            )
        output = np.empty_like(values)
        update_count += steps.size * rates.shape[1]
        arguments = (values[0], steps[0], rates, writes[0], reads[0], orders, output[0])
        tasks += [(*arguments, _NO_CHECKPOINTS, start) for start in range(0, channel_count, LANES)]
        outputs.append(output[..., :channel_count])
    thread_count = max(1, min(thread_count, len(tasks), update_count // _MIN_UPDATES_PER_THREAD))

    def run_tasks(first_index: int) -> None:
        for task in tasks[first_index::thread_count]:
            scan_channel_group(*task)

    with ThreadPoolExecutor(thread_count) as pool:
        other_threads = pool.map(run_tasks, range(1, thread_count))
        run_tasks(0)
        list(other_threads)
    return outputs
