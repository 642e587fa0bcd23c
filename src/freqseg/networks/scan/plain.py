"""The scan in plain torch operations, for devices that have no kernel."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def plain_scan(*inputs: Tensor) -> Tensor:
    """Takes the arguments of `interface.selective_scan`."""
    if torch.is_grad_enabled():
        # Recomputation in the backward pass holds one scan's states at a time, not the network's.
        return checkpoint(_scan_chunks, *inputs, use_reentrant=False)
    return _scan_chunks(*inputs)


def _scan_chunks(
    values: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor, orders: Tensor
) -> Tensor:
    """Scan chunks of the sequence in parallel, so each loop has about sqrt(L) iterations.

    Nothing is divided by an accumulated decay, which would underflow.
    """
    directions, length = orders.shape
    chunk_length = math.isqrt(length)
    chunk_count = math.ceil(length / chunk_length)
    direction = torch.arange(directions, device=orders.device).unsqueeze(1)

    def split_into_chunks(tensor: Tensor) -> Tensor:
        """(B, K, L, C) to (span, B, K, chunks, C), in scan order."""
        padded = functional.pad(
            tensor[:, direction, orders], (0, 0, 0, chunk_count * chunk_length - length)
        )
        return padded.unflatten(2, (chunk_count, chunk_length)).movedim(3, 0)

    steps = functional.softplus(steps)
    scaled_inputs = split_into_chunks(steps * values.unsqueeze(1)).unsqueeze(-2)
    steps = split_into_chunks(steps).unsqueeze(-2)
    rates = rates.unsqueeze(1)  # (K, 1, N, D)
    iterations = list(
        zip(steps, scaled_inputs, split_into_chunks(writes).unsqueeze(-1), strict=True)
    )

    def advance_state(state: Tensor, step: Tensor, scaled_input: Tensor, write: Tensor) -> Tensor:
        return torch.addcmul(write * scaled_input, (step * rates).exp(), state)

    # Compute each chunk's final state from a zero state, and from those its true initial state.
    state = values.new_zeros(values.shape[0], directions, chunk_count, *rates.shape[-2:])
    starts = [state[:, :, 0]]
    for iteration in iterations:
        state = advance_state(state, *iteration)
    decays = (steps.sum(dim=0) * rates).exp()
    for decay, end in zip(decays.unbind(2), state.unbind(2), strict=True):
        starts.append(decay * starts[-1] + end)

    state = torch.stack(starts[:-1], dim=2)
    results = []
    for iteration, read in zip(iterations, split_into_chunks(reads).unsqueeze(-1), strict=True):
        state = advance_state(state, *iteration)
        results.append((read * state).sum(dim=-2))
    ordered = torch.stack(results, dim=3).flatten(2, 3)  # (B, K, L and padding, D)
    return ordered[:, direction, orders.argsort(dim=1)].sum(dim=1)
