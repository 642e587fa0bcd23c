"""The CPU selective scan against a torch loop and mambapy's parallel scan.

Usage: python benchmarks/scan.py [forward] [backward] [memory] [network]
"""

import sys
from unittest import mock

import torch
from mambapy.pscan import pscan
from timing import measure_median_seconds
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile

from freqseg.networks import (
    build_network,
    create_network_config,
    get_scan_orders,
    plain_scan,
    selective_scan,
)

SIDE, CHANNELS, STATES = 88, 128, 16


def scan_sequentially(values, steps, rates, writes, reads):
    """One token at a time, all directions together, with no L x D x N tensor built up front."""
    state = torch.zeros(len(values), *rates.shape)
    results = []
    columns = (steps.unsqueeze(3), (steps * values).unsqueeze(3), writes.unsqueeze(4))
    for step, scaled_input, write, read in zip(
        *(tensor.unbind(2) for tensor in (*columns, reads.unsqueeze(3))), strict=True
    ):
        state = torch.addcmul(write * scaled_input, (step * rates).exp(), state)
        results.append(read @ state)
    return torch.cat(results, dim=2)


def scan_in_parallel(values, steps, rates, writes, reads):
    """As mambapy's own block calls its pscan."""
    decays = (steps.unsqueeze(4) * rates.mT.unsqueeze(1)).exp()
    state_inputs = (steps * values).unsqueeze(4) * writes.unsqueeze(3)
    states = pscan(decays.flatten(0, 1), state_inputs.flatten(0, 1)).unflatten(0, steps.shape[:2])
    return (states @ reads.unsqueeze(4)).squeeze(4)


def wrap_four_directions(scan_function):
    """Give a scan of ordered sequences the arguments and result of `selective_scan`."""

    def scan(values, steps, rates, writes, reads, orders):
        direction = torch.arange(len(orders)).unsqueeze(1)
        steps, writes, reads = (tensor[:, direction, orders] for tensor in (steps, writes, reads))
        outputs = scan_function(values[:, orders], functional.softplus(steps), rates, writes, reads)
        return outputs[:, direction, orders.argsort(dim=1)].sum(dim=1)

    return scan


BASELINES = {
    "torch loop": wrap_four_directions(scan_sequentially),
    "mambapy pscan": wrap_four_directions(scan_in_parallel),
}


def create_inputs():
    torch.manual_seed(0)
    length = SIDE * SIDE
    tensors = [
        torch.randn(1, length, CHANNELS),
        torch.randn(1, 4, length, CHANNELS) - 4,
        -torch.arange(1.0, STATES + 1).unsqueeze(1).repeat(4, 1, CHANNELS),
        *torch.randn(2, 1, 4, length, STATES),
    ]
    return [tensor.requires_grad_() for tensor in tensors], get_scan_orders(
        SIDE, SIDE, torch.device("cpu")
    )


def compare_scans(title, run_scan, target, repeat_count):
    """Time `run_scan(scan)` for each implementation, and compare the returned tensors."""
    expected = run_scan(selective_scan)
    fused_seconds = measure_median_seconds(
        lambda: run_scan(selective_scan), repeat_count, warmup_count=repeat_count
    )
    print(f"{title}\n  fused          {1000 * fused_seconds:8.1f} ms")
    times = {}
    for name, scan in (BASELINES | {"plain path": plain_scan}).items():
        results = []
        times[name] = measure_median_seconds(
            lambda s=scan, r=results: r.append(run_scan(s)), 3, warmup_count=0
        )
        error = (results[0] - expected).abs().max() / expected.abs().max()
        print(f"  {name:14} {1000 * times[name]:8.1f} ms, differs by {error:.0e}")
    ratio = min(times[name] for name in BASELINES) / fused_seconds
    print(f"  {ratio:.1f}x the faster of the loop and pscan (target {target}x)", flush=True)


@torch.inference_mode()
def benchmark_forward():
    tensors, orders = create_inputs()
    compare_scans("Forward", lambda scan: scan(*tensors, orders), target=50, repeat_count=101)


def benchmark_backward():
    tensors, orders = create_inputs()

    def run_scan(scan):
        output = scan(*tensors, orders)
        return torch.autograd.grad(output, tensors, output.detach())[0]

    compare_scans("Forward and backward", run_scan, target=20, repeat_count=15)


def benchmark_memory():
    tensors, orders = create_inputs()
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        selective_scan(*tensors, orders).sum().backward()
    sizes = [event.self_cpu_memory_usage for event in profiler.events()]
    print(
        f"Memory, forward and backward\n  largest tensor {max(sizes) / 1e6:.0f} MB, all together "
        f"{sum(size for size in sizes if size > 0) / 1e6:.0f} MB; L x D x N for the four "
        f"directions would be {4 * tensors[1].numel() * STATES / 1e6:.0f} MB"
    )


def benchmark_network():
    model = build_network(create_network_config("freqmamba", "paper"), class_count=1, size=352)
    model.move_to_device(torch.device("cpu")).eval()
    images = torch.rand(1, 3, 352, 352).contiguous(memory_format=torch.channels_last)

    @torch.inference_mode()
    def run_scan(scan):
        with mock.patch("freqseg.networks.scan.layer.selective_scan", scan):
            return model(images)

    compare_scans("FreqMamba-Net, paper preset, 352 px", run_scan, target=8, repeat_count=9)
    remaining_seconds = measure_median_seconds(lambda: run_scan(lambda values, *unused: values))
    print(f"  the network without its scans takes {1000 * remaining_seconds:.1f} ms")


if __name__ == "__main__":
    print(f"L = {SIDE**2}, D = {CHANNELS}, N = {STATES}, {torch.get_num_threads()} threads")
    benchmarks = {
        function.__name__.removeprefix("benchmark_"): function
        for function in (benchmark_forward, benchmark_backward, benchmark_memory, benchmark_network)
    }
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
