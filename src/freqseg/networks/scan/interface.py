"""The selective scan, with the fastest implementation for the tensors' device."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function

from freqseg.errors import format_error
from freqseg.networks.scan.plain import plain_scan

Scan = Callable[..., Tensor]


@wrap_torch_function(lambda *tensors: tensors)  # Tracing replaces it by one node.
def selective_scan(
    values: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor, orders: Tensor
) -> Tensor:
    """Scan L tokens of D channels in K directions, with N states for each channel.

    Each direction starts from h = 0 and, for its tokens t in turn, takes

        step = softplus(steps[t])
        h = exp(step * rates) * h + step * values[t] * writes[t]
        y[t] = sum over N of h * reads[t]

    values         (B, L, D), Mamba's x
    steps          (B, K, L, D), its delta before the softplus
    rates          (K, N, D), its A; none above zero
    writes, reads  (B, K, L, N), its B and C
    orders         (K, L) int64; each row is a permutation, the tokens in that direction's order

    Only `orders` depends on the order. Returns y summed over the directions, (B, L, D) float32.
    """
    batch, length, channels = values.shape
    directions, state_size = rates.shape[:2]
    per_token = (batch, directions, length)
    shapes = [tuple(tensor.shape) for tensor in (steps, rates, writes, reads, orders)]
    expected_shapes = [
        (*per_token, channels),
        (directions, state_size, channels),
        *[(*per_token, state_size)] * 2,
    ]
    # The kernels check no bounds.
    if shapes != [*expected_shapes, (directions, length)]:
        raise ValueError(f"The shapes {shapes} do not fit values of {tuple(values.shape)}")
    # Half precision would round a slow decay to none.
    with torch.autocast(values.device.type, enabled=False):
        float32_inputs = (
            tensor.to(torch.float32, memory_format=torch.contiguous_format)
            for tensor in (values, steps, rates, writes, reads)
        )
        return select_scan(values.device, state_size)(*float32_inputs, orders)


@cache
def select_scan(device: torch.device, state_size: int) -> Scan:
    """Return the implementation for `device` and `state_size`, selected on first use."""
    if device.type == "cpu":
        from freqseg.networks.scan.cpu import cpu_scan

        return cpu_scan
    return select_verified_triton_scan(device, state_size) if device.type == "cuda" else plain_scan


def select_verified_triton_scan(device: torch.device, state_size: int) -> Scan:
    """Return the Triton scan if it runs on `device` and matches `plain_scan`, else that."""
    try:
        from freqseg.networks.scan.cuda import triton_scan

        for actual, expected in zip(
            _run_self_test(triton_scan, device, state_size),
            _run_self_test(plain_scan, device, state_size),
            strict=True,
        ):
            if not (actual - expected).abs().max() <= 1e-3 * expected.abs().max():
                raise ArithmeticError("its results are wrong on this device")
    except torch.OutOfMemoryError:
        raise  # That says nothing about the kernels, so the next use checks again.
    except Exception as error:
        logging.getLogger(__name__).warning(
            "The selective scan runs slowly, without Triton: %s", format_error(error)
        )
        return plain_scan
    return triton_scan


def _run_self_test(scan: Scan, device: torch.device, state_size: int) -> list[Tensor]:
    """Return the output and gradients of a fixed small problem, with ragged chunks and channels."""
    length, channels = 37, 5
    generator = torch.Generator().manual_seed(0)
    with torch.inference_mode(False), torch.enable_grad():
        values, steps, rates, writes, reads = (
            torch.randn(shape, generator=generator).to(device)
            for shape in [
                (1, length, channels),
                (1, 2, length, channels),
                (2, state_size, channels),
            ]
            + [(1, 2, length, state_size)] * 2
        )
        inputs = [
            tensor.requires_grad_() for tensor in (values, steps - 2, -rates.exp(), writes, reads)
        ]
        orders = torch.rand(2, length, generator=generator).argsort(dim=1).to(device)
        output = scan(*inputs, orders)
        return [output.detach(), *torch.autograd.grad(output.square().sum(), inputs)]
