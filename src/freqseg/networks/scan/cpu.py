"""The numba kernels as a torch operation."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numba
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from freqseg.networks.scan import cpu_kernels
from freqseg.networks.scan.lanes import LANES

# Where numba finds no OpenMP, its own pool of threads aborts the process if entered twice at once.
_LAUNCH_LOCK = threading.Lock()


def cpu_scan(
    values: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor, orders: Tensor
) -> Tensor:
    channels = values.shape[-1]
    if padding := -channels % LANES:
        values, steps, rates = (
            functional.pad(tensor, (0, padding)) for tensor in (values, steps, rates)
        )
    inputs = [tensor.contiguous() for tensor in (values, steps, rates, writes, reads, orders)]
    return _Scan.apply(torch.is_grad_enabled(), *inputs)[..., :channels]


def _launch_kernel(kernel: Callable[..., None], *tensors: Tensor) -> None:
    thread_count = torch.get_num_threads()
    with _LAUNCH_LOCK:
        numba.set_num_threads(min(thread_count, vars(numba.config)["NUMBA_NUM_THREADS"]))
        kernel(*(tensor.detach().numpy() for tensor in tensors))
    # Starting numba's pool resets the thread count of the OpenMP library that torch shares.
    if torch.get_num_threads() != thread_count:
        torch.set_num_threads(thread_count)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, for_backward: bool, *inputs: Tensor) -> Tensor:
        values, writes = inputs[0], inputs[3]
        batch, directions, length, state_size = writes.shape
        chunk_count = math.ceil(length / cpu_kernels.CHUNK) if for_backward else 0
        checkpoints = values.new_empty(batch, directions, chunk_count, state_size, values.shape[-1])
        output = torch.empty_like(values)
        _launch_kernel(cpu_kernels.forward, *inputs, output, checkpoints)
        context.save_for_backward(*inputs, checkpoints)
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        saved = context.saved_tensors
        values, steps, rates, writes = saved[:4]
        complete_gradients = torch.empty_like(values), torch.empty_like(steps)
        d_rates = rates.new_empty(len(values), *rates.shape)
        partial_gradients = d_rates, *writes.new_empty(2, values.shape[-1] // LANES, *writes.shape)
        _launch_kernel(
            cpu_kernels.backward,
            *saved,
            d_output.contiguous(),
            *complete_gradients,
            *partial_gradients,
        )
        return None, *complete_gradients, *(part.sum(dim=0) for part in partial_gradients), None
