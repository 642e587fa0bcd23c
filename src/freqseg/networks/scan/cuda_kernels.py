"""The scan as Triton kernels; `interface.selective_scan` gives the arguments' meaning.

A program takes one image, one direction and GROUP channels. It goes through the tokens a CHUNK at
a time, with a parallel scan inside each chunk. Tiles are (CHUNK, STATES, GROUP), where STATES is
N rounded up to a power of two. Tensors are contiguous.
"""

import triton
import triton.language as tl


@triton.jit
def _combine_states(
    first_decay: tl.tensor, first: tl.tensor, decay: tl.tensor, increment: tl.tensor
) -> tuple:
    return first_decay * decay, first * decay + increment


@triton.jit
def _softplus(value: tl.tensor) -> tl.tensor:
    exp_term = tl.exp(-tl.abs(value))
    # Rounding 1 + exp_term would lose most of a small step.
    series = exp_term * (1 - exp_term * (0.5 - exp_term / 3))
    return tl.maximum(value, 0.0) + tl.where(exp_term < 0.01, series, tl.log(1 + exp_term))


@triton.jit
def _select_token(tile: tl.tensor, is_selected: tl.tensor) -> tl.tensor:
    """Return the (1, STATES, GROUP) slice of the token where `is_selected` is true."""
    return tl.sum(tl.where(is_selected, tile, 0.0), axis=0, keep_dims=True)


@triton.jit
def forward(
    values: tl.tensor,
    steps: tl.tensor,
    rates: tl.tensor,
    writes: tl.tensor,
    reads: tl.tensor,
    orders: tl.tensor,
    output: tl.tensor,
    checkpoints: tl.tensor,
    directions: int,
    length: int,
    size: int,
    channels: int,
    CHUNK: tl.constexpr,
    STATES: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    """Fill `output` (B, K, L, D) and each chunk's first state, (B, K, chunks, N, D)."""
    scan = tl.program_id(0).to(tl.int64)
    b = scan // directions
    k = scan % directions
    t = tl.arange(0, CHUNK)[:, None, None]
    n = tl.arange(0, STATES)[None, :, None]
    d = tl.program_id(1) * GROUP + tl.arange(0, GROUP)[None, None, :]
    in_state = (n < size) & (d < channels)
    rate = tl.load(rates + (k * size + n) * channels + d, in_state, 0.0)
    state = tl.zeros((1, STATES, GROUP), tl.float32)
    chunks = tl.cdiv(length, CHUNK)
    for chunk in range(chunks):
        tl.store(checkpoints + ((scan * chunks + chunk) * size + n) * channels + d, state, in_state)
        position = chunk * CHUNK + t
        in_channels = (position < length) & (d < channels)
        in_size = (position < length) & (n < size)
        token = tl.load(orders + k * length + position, position < length, 0)
        row = scan * length + token
        value = tl.load(values + (b * length + token) * channels + d, in_channels, 0.0)
        step = _softplus(tl.load(steps + row * channels + d, in_channels, 0.0))
        write = tl.load(writes + row * size + n, in_size, 0.0)
        read = tl.load(reads + row * size + n, in_size, 0.0)

        decay, hidden = tl.associative_scan(
            (tl.exp(step * rate), step * value * write), 0, _combine_states
        )
        hidden += decay * state
        result = tl.sum(hidden * read, axis=1, keep_dims=True)
        tl.store(output + row * channels + d, result, in_channels)
        state = _select_token(hidden, t == CHUNK - 1)


@triton.jit
def backward(
    values: tl.tensor,
    steps: tl.tensor,
    rates: tl.tensor,
    writes: tl.tensor,
    reads: tl.tensor,
    orders: tl.tensor,
    checkpoints: tl.tensor,
    d_output: tl.tensor,
    d_values: tl.tensor,
    d_steps: tl.tensor,
    d_rates: tl.tensor,
    d_writes: tl.tensor,
    d_reads: tl.tensor,
    directions: int,
    length: int,
    size: int,
    channels: int,
    CHUNK: tl.constexpr,
    STATES: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    """Add to the gradients, which start as zeros."""
    scan = tl.program_id(0).to(tl.int64)
    b = scan // directions
    k = scan % directions
    t = tl.arange(0, CHUNK)[:, None, None]
    n = tl.arange(0, STATES)[None, :, None]
    d = tl.program_id(1) * GROUP + tl.arange(0, GROUP)[None, None, :]
    in_state = (n < size) & (d < channels)
    rate = tl.load(rates + (k * size + n) * channels + d, in_state, 0.0)
    d_rate = tl.zeros((1, STATES, GROUP), tl.float32)
    d_next = tl.zeros((1, STATES, GROUP), tl.float32)
    chunks = tl.cdiv(length, CHUNK)
    for reverse_index in range(chunks):
        chunk = chunks - 1 - reverse_index
        position = chunk * CHUNK + t
        in_channels = (position < length) & (d < channels)
        in_size = (position < length) & (n < size)
        token = tl.load(orders + k * length + position, position < length, 0)
        row = scan * length + token
        offset = (b * length + token) * channels + d
        value = tl.load(values + offset, in_channels, 0.0)
        d_result = tl.load(d_output + offset, in_channels, 0.0)
        raw_step = tl.load(steps + row * channels + d, in_channels, 0.0)
        step = _softplus(raw_step)
        write = tl.load(writes + row * size + n, in_size, 0.0)
        read = tl.load(reads + row * size + n, in_size, 0.0)
        state = tl.load(
            checkpoints + ((scan * chunks + chunk) * size + n) * channels + d, in_state, 0.0
        )

        increment = step * value * write
        decay, hidden = tl.associative_scan((tl.exp(step * rate), increment), 0, _combine_states)
        hidden += decay * state

        # A state's gradient comes back through the next token's decay.
        next_token = tl.load(orders + k * length + position + 1, position + 1 < length, 0)
        next_step = tl.load(steps + (scan * length + next_token) * channels + d, d < channels, 0.0)
        next_decay = tl.exp(_softplus(next_step) * rate)
        decay, d_hidden = tl.associative_scan(
            (next_decay, d_result * read), 0, _combine_states, True
        )
        d_hidden += decay * d_next
        d_next = _select_token(d_hidden, t == 0)

        d_exponent = d_hidden * (hidden - increment)
        d_rate += tl.sum(d_exponent * step, axis=0, keep_dims=True)
        d_scaled_input = tl.sum(d_hidden * write, axis=1, keep_dims=True)
        d_step = tl.sum(d_exponent * rate, axis=1, keep_dims=True) + d_scaled_input * value
        d_write = tl.sum(d_hidden * (step * value), axis=2, keep_dims=True)
        d_read = tl.sum(hidden * d_result, axis=2, keep_dims=True)
        tl.store(d_steps + row * channels + d, d_step * tl.exp(raw_step - step), in_channels)
        tl.atomic_add(d_values + offset, d_scaled_input * step, in_channels, sem="relaxed")
        tl.atomic_add(d_writes + row * size + n, d_write, in_size, sem="relaxed")
        tl.atomic_add(d_reads + row * size + n, d_read, in_size, sem="relaxed")
    tl.atomic_add(d_rates + (k * size + n) * channels + d, d_rate, in_state, sem="relaxed")
