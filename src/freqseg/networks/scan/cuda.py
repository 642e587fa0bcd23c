"""The Triton kernels as a torch operation. Importing this fails where there is no Triton."""

import math
from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from freqseg.networks.scan import cuda_kernels

CHUNK = 32
GROUP = 4


def triton_scan(*inputs: Tensor) -> Tensor:
    """Takes the arguments of `interface.selective_scan`."""
    return _Scan.apply(*(tensor.contiguous() for tensor in inputs))


def _launch_kernel(kernel: Any, *tensors: Tensor) -> None:
    values, writes = tensors[0], tensors[3]
    batch, directions, length, state_size = writes.shape
    channels = values.shape[-1]
    grid = (batch * directions, math.ceil(channels / GROUP))
    tile = (CHUNK, triton.next_power_of_2(state_size), GROUP)
    # Triton launches on the current device, wherever the tensors are.
    with torch.cuda.device_of(values):
        kernel[grid](
            *tensors, directions, length, state_size, channels, *tile, enable_fp_fusion=True
        )


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        steps, writes = inputs[1], inputs[3]
        batch, directions, length, state_size = writes.shape
        checkpoints = steps.new_empty(
            batch, directions, math.ceil(length / CHUNK), state_size, steps.shape[-1]
        )
        output = torch.empty_like(steps)
        _launch_kernel(cuda_kernels.forward, *inputs, output, checkpoints)
        context.save_for_backward(*inputs, checkpoints)
        return output.sum(dim=1)

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        saved = context.saved_tensors
        gradients = [torch.zeros_like(tensor) for tensor in saved[:5]]
        _launch_kernel(cuda_kernels.backward, *saved, d_output.contiguous(), *gradients)
        return *gradients, None
