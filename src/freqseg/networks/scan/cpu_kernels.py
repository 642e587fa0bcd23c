"""The scan as fused numba kernels; `interface.selective_scan` gives the arguments' meaning.

A task takes one image and LANES channels through every direction, so its state stays in the
L1 cache and no two threads write to the same address. All arrays are contiguous, and D is a
multiple of LANES.
"""

import math
from typing import Any

import numpy as np
from numba import njit, prange

from freqseg.networks.scan.lanes import (
    LANES,
    add_to_exponent,
    broadcast_scalar,
    load,
    maximum,
    multiply_add,
    prefetch,
    store,
    sum_lanes,
)

# lanes.py has the checksum 243d7042a9c3. Changing it here discards the kernels that numba cached.
CHUNK = 32
"""For the backward pass, the state is stored at every CHUNK-th token and recomputed in between."""
_PREFETCH_DISTANCE = 4
_LOG2_E = math.log2(math.e)
# Adding this rounds a float32 to an integer, which then sits in its lowest bits.
_ROUNDING_CONSTANT = 1.5 * 2**23

Lanes = Any


@njit(forceinline=True)
def _exp2(value: Lanes, factor: Lanes) -> Lanes:
    """2 ** (value * factor), with a relative error of 6e-6, for exponents from -1e11 to zero."""
    integer_part = multiply_add(value, factor, _ROUNDING_CONSTANT)
    fraction = multiply_add(value, factor, _ROUNDING_CONSTANT - integer_part)
    # Value and slope are exact at zero, because errors in slow decays add up over many tokens.
    series = (
        (fraction * 0.009528347 + 0.055793394) * fraction + 0.240251096
    ) * fraction + 0.693147181
    # The floor keeps products with the result away from subnormal numbers, which are slow.
    return add_to_exponent(series * fraction + 1.0, maximum(integer_part, _ROUNDING_CONSTANT - 64))


@njit(forceinline=True)
def _softplus(value: Lanes) -> Lanes:
    exp_term = _exp2(maximum(value, 0.0 - value), -_LOG2_E)
    # log(1 + small) is 2 atanh(ratio), whose series is short for ratios up to a third.
    ratio = exp_term / (exp_term + 2.0)
    square = ratio * ratio
    series = ((square * 0.281746741 + 0.279614339) * square + 0.400248509) * square + 0.666663161
    return maximum(0.0, value) + (series * square + 2.0) * ratio


@njit(cache=True, nogil=True)
def scan_channel_group(
    values: np.ndarray,
    steps: np.ndarray,
    rates: np.ndarray,
    writes: np.ndarray,
    reads: np.ndarray,
    orders: np.ndarray,
    output: np.ndarray,
    checkpoints: np.ndarray,
    start: int,
) -> None:
    """Scan one image's LANES channels from the channel `start`."""
    directions, length, state_size = writes.shape
    state = np.empty((state_size, LANES), np.float32)
    powers = np.empty((state_size, LANES), np.float32)
    decays = np.empty((state_size, LANES), np.float32)
    for k in range(directions):
        for n in range(state_size):
            store(state, (n, 0), broadcast_scalar(0.0))
            store(powers, (n, 0), load(rates, (k, n, start)) * _LOG2_E)
        step = _softplus(load(steps, (k, orders[k, 0], start)))
        for t in range(length):
            if checkpoints.size and t % CHUNK == 0:
                for n in range(state_size):
                    store(checkpoints, (k, t // CHUNK, n, start), load(state, (n, 0)))
            # The hardware prefetcher does not predict a column-major traversal.
            prefetch_token = orders[k, min(t + _PREFETCH_DISTANCE, length - 1)]
            prefetch(values, (prefetch_token, start))
            prefetch(steps, (k, prefetch_token, start))
            prefetch(output, (prefetch_token, start))
            prefetch(writes, (k, prefetch_token, 0))
            prefetch(reads, (k, prefetch_token, 0))
            # Computed one token early to hide the latency of its dependency chain.
            next_step = _softplus(load(steps, (k, orders[k, min(t + 1, length - 1)], start)))
            token = orders[k, t]
            scaled_input = step * load(values, (token, start))
            result = load(output, (token, start)) if k else broadcast_scalar(0.0)
            # Two short loops pipeline better than one long loop.
            for n in range(state_size):
                store(decays, (n, 0), _exp2(step, load(powers, (n, 0))))
            for n in range(state_size):
                hidden = (
                    load(decays, (n, 0)) * load(state, (n, 0)) + scaled_input * writes[k, token, n]
                )
                store(state, (n, 0), hidden)
                result = result + hidden * reads[k, token, n]
            store(output, (token, start), result)
            step = next_step


@njit(nogil=True)
def _backward_task(
    values: np.ndarray,
    steps: np.ndarray,
    rates: np.ndarray,
    writes: np.ndarray,
    reads: np.ndarray,
    orders: np.ndarray,
    checkpoints: np.ndarray,
    d_output: np.ndarray,
    d_values: np.ndarray,
    d_steps: np.ndarray,
    d_rates: np.ndarray,
    d_writes: np.ndarray,
    d_reads: np.ndarray,
    start: int,
) -> None:
    directions, length, state_size = writes.shape
    states = np.empty((CHUNK + 1, state_size, LANES), np.float32)
    decays = np.empty((CHUNK, state_size, LANES), np.float32)
    chunk_steps = np.empty((CHUNK, LANES), np.float32)
    d_state = np.empty((state_size, LANES), np.float32)
    for k in range(directions):
        for n in range(state_size):
            store(d_state, (n, 0), broadcast_scalar(0.0))
            store(d_rates, (k, n, start), broadcast_scalar(0.0))
        for chunk in range(checkpoints.shape[1] - 1, -1, -1):
            tokens = orders[k, chunk * CHUNK : min(length, (chunk + 1) * CHUNK)]
            for t in range(len(tokens)):
                store(chunk_steps, (t, 0), _softplus(load(steps, (k, tokens[t], start))))
                prefetch(values, (tokens[t], start))
            for n in range(state_size):
                store(states, (0, n, 0), load(checkpoints, (k, chunk, n, start)))

            for t in range(len(tokens)):
                token = tokens[t]
                prefetch(d_output, (token, start))
                prefetch(d_values, (token, start))
                prefetch(d_steps, (k, token, start))
                prefetch(reads, (k, token, 0))
                prefetch(steps, (k, orders[k, max(0, (chunk - 1) * CHUNK + t)], start))
                step = load(chunk_steps, (t, 0))
                scaled_input = step * load(values, (token, start))
                power = step * _LOG2_E
                for n in range(state_size):
                    decay = _exp2(power, load(rates, (k, n, start)))
                    store(decays, (t, n, 0), decay)
                    hidden = decay * load(states, (t, n, 0)) + scaled_input * writes[k, token, n]
                    store(states, (t + 1, n, 0), hidden)

            for t in range(len(tokens) - 1, -1, -1):
                token = tokens[t]
                step = load(chunk_steps, (t, 0))
                value = load(values, (token, start))
                d_result = load(d_output, (token, start))
                scaled_input = step * value
                d_scaled_input = broadcast_scalar(0.0)
                d_step = broadcast_scalar(0.0)
                for n in range(state_size):
                    d_hidden = load(d_state, (n, 0)) + d_result * reads[k, token, n]
                    d_reads[k, token, n] = sum_lanes(d_result * load(states, (t + 1, n, 0)))
                    d_writes[k, token, n] = sum_lanes(d_hidden * scaled_input)
                    d_scaled_input = d_scaled_input + d_hidden * writes[k, token, n]
                    d_previous = d_hidden * load(decays, (t, n, 0))
                    store(d_state, (n, 0), d_previous)
                    d_exponent = d_previous * load(states, (t, n, 0))
                    d_step = d_step + d_exponent * load(rates, (k, n, start))
                    store(d_rates, (k, n, start), load(d_rates, (k, n, start)) + d_exponent * step)
                # The slope of softplus at s is exp(s - softplus(s)).
                slope = _exp2(load(steps, (k, token, start)) - step, _LOG2_E)
                store(d_steps, (k, token, start), (d_step + d_scaled_input * value) * slope)
                accumulated = load(d_values, (token, start)) if k else broadcast_scalar(0.0)
                store(d_values, (token, start), accumulated + d_scaled_input * step)


@njit(cache=True, nogil=True, parallel=True)
def forward(
    values: np.ndarray,
    steps: np.ndarray,
    rates: np.ndarray,
    writes: np.ndarray,
    reads: np.ndarray,
    orders: np.ndarray,
    output: np.ndarray,
    checkpoints: np.ndarray,
) -> None:
    """Fill `output` and, unless it is empty, `checkpoints` (B, K, chunks, N, D)."""
    groups = values.shape[2] // LANES
    for task in prange(len(values) * groups):
        b, group = divmod(np.int64(task), groups)
        scan_channel_group(
            values[b],
            steps[b],
            rates,
            writes[b],
            reads[b],
            orders,
            output[b],
            checkpoints[b],
            group * LANES,
        )


@njit(cache=True, nogil=True, parallel=True)
def backward(
    values: np.ndarray,
    steps: np.ndarray,
    rates: np.ndarray,
    writes: np.ndarray,
    reads: np.ndarray,
    orders: np.ndarray,
    checkpoints: np.ndarray,
    d_output: np.ndarray,
    d_values: np.ndarray,
    d_steps: np.ndarray,
    d_rates: np.ndarray,
    d_writes: np.ndarray,
    d_reads: np.ndarray,
) -> None:
    """Fill the gradients. The last three have one more axis, in front, for the caller to sum:
    the images for `d_rates`, and the groups of channels for `d_writes` and `d_reads`."""
    groups = values.shape[2] // LANES
    for task in prange(len(values) * groups):
        b, group = divmod(np.int64(task), groups)
        _backward_task(
            values[b],
            steps[b],
            rates,
            writes[b],
            reads[b],
            orders,
            checkpoints[b],
            d_output[b],
            d_values[b],
            d_steps[b],
            d_rates[b],
            d_writes[group, b],
            d_reads[group, b],
            group * LANES,
        )
