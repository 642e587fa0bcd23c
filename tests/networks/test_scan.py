import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from freqseg.networks.scan.interface import select_scan, select_verified_triton_scan, selective_scan
from freqseg.networks.scan.layer import SS2D, get_scan_orders
from freqseg.networks.scan.plain import plain_scan

CPU = torch.device("cpu")
CUDA_MODULES = ["freqseg.networks.scan.cuda", "freqseg.networks.scan.cuda_kernels"]


def create_scan_inputs(batch, directions, length, size, channels, step=-2.0, spread=2.0):
    generator = torch.Generator().manual_seed(length)

    def sample_normal(*shape):
        return torch.randn(shape, generator=generator)

    return [
        sample_normal(batch, length, channels),
        step + spread * sample_normal(batch, directions, length, channels),
        -sample_normal(directions, size, channels).exp(),
        sample_normal(batch, directions, length, size),
        sample_normal(batch, directions, length, size),
        sample_normal(directions, length).argsort(dim=1),
    ]


def split_tokens(tensor):
    # In pieces, because autograd takes quadratic time over one operation's many outputs.
    return [token for piece in tensor.split(200, dim=1) for token in piece.unbind(1)]


def scan_in_float64(values, steps, rates, writes, reads, orders):
    output = 0
    for k, order in enumerate(orders):
        step = torch.nn.functional.softplus(steps[:, k, order].double()).unsqueeze(2)
        decays = (step * rates[k]).exp()
        added = step * values[:, order, None] * writes[:, k, order, :, None]
        states = [torch.zeros_like(added[:, 0])]
        for decay, addition in zip(split_tokens(decays), split_tokens(added), strict=True):
            states.append(torch.addcmul(addition, decay, states[-1]))
        results = (torch.stack(states[1:], dim=1) * reads[:, k, order, :, None]).sum(dim=2)
        output = output + results[:, order.argsort()]
    return output


def compute_output_and_gradients(scan, inputs):
    float_inputs = [tensor.clone().requires_grad_() for tensor in inputs[:5]]
    output = scan(*float_inputs, inputs[5])
    weights = torch.arange(output.numel(), device=output.device).view(output.shape).cos()
    return [output.detach(), *torch.autograd.grad((output * weights).sum(), float_inputs)]


def assert_results_close(actual, expected, tolerance=5e-5):
    names = ["output", "values", "steps", "rates", "writes", "reads"]
    for name, actual_tensor, expected_tensor in zip(names, actual, expected, strict=True):
        assert actual_tensor.shape == expected_tensor.shape
        assert (
            actual_tensor.cpu() - expected_tensor
        ).abs().max() <= tolerance * expected_tensor.abs().max() + 1e-6, name


@pytest.fixture(scope="module")
def long_sequence():
    # Steps of about a thousandth carry a state across thousands of tokens.
    inputs = create_scan_inputs(1, 1, 30_000, 2, 3, step=-7, spread=1)
    return inputs, compute_output_and_gradients(scan_in_float64, inputs)


@pytest.fixture
def interpreted(monkeypatch):
    """The Triton scan on the CPU, with small tiles: the interpreter scans one number at a time."""
    pytest.importorskip("triton")
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.skip("runs inside test_triton_kernels_in_the_interpreter")
    from freqseg.networks.scan import cuda

    monkeypatch.setattr(cuda, "CHUNK", 4)
    monkeypatch.setattr(cuda, "GROUP", 2)
    return cuda


@pytest.mark.parametrize("scan", [selective_scan, plain_scan])
class TestAgainstTheLoop:
    @settings(max_examples=15)
    @given(
        batch=st.integers(1, 2),
        directions=st.integers(1, 4),
        length=st.integers(1, 70),
        size=st.integers(1, 17),
        channels=st.integers(1, 70),
    )
    def test_any_shape(self, scan, batch, directions, length, size, channels):
        inputs = create_scan_inputs(batch, directions, length, size, channels)
        assert_results_close(
            compute_output_and_gradients(scan, inputs),
            compute_output_and_gradients(scan_in_float64, inputs),
        )

    def test_30000_tokens(self, scan, long_sequence):
        inputs, expected = long_sequence
        assert_results_close(compute_output_and_gradients(scan, inputs), expected, 1e-4)

    def test_steps_from_tiny_to_huge(self, scan):
        inputs = create_scan_inputs(1, 2, 200, 4, 8, step=0, spread=100)
        assert_results_close(
            compute_output_and_gradients(scan, inputs),
            compute_output_and_gradients(scan_in_float64, inputs),
        )

    def test_keeps_no_state_for_each_token(self, scan):
        inputs = create_scan_inputs(1, 4, 640, 16, 64)
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), id):
            scan(inputs[0].requires_grad_(), *inputs[1:])
        assert 0 < sum(saved) < 4 * 640 * 16 * 64 / 6


@pytest.mark.parametrize("nan_index", [0, 1])
def test_a_value_or_step_that_is_not_a_number_shows_in_the_output(nan_index):
    inputs = create_scan_inputs(1, 1, 9, 2, 3)
    inputs[nan_index][..., 4, 1] = torch.nan
    assert selective_scan(*inputs)[0, 4].isnan().tolist() == [False, True, False]


def test_half_precision_inputs_are_scanned_in_single_precision():
    *float_inputs, orders = create_scan_inputs(1, 2, 50, 4, 8)
    bfloat16_inputs = [tensor.bfloat16() for tensor in float_inputs]
    with torch.autocast("cpu", torch.bfloat16):
        actual = selective_scan(*bfloat16_inputs, orders)
    assert torch.equal(
        actual, selective_scan(*(tensor.float() for tensor in bfloat16_inputs), orders)
    )


def test_mismatched_shapes_are_rejected():
    inputs = create_scan_inputs(1, 2, 9, 2, 3)
    with pytest.raises(ValueError, match="do not fit"):
        selective_scan(inputs[0][:, :8], *inputs[1:])


def test_threads_follow_torch_and_change_nothing():
    import numba

    inputs = create_scan_inputs(2, 4, 100, 4, 96)
    thread_count = torch.get_num_threads()
    outputs = []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            outputs.append(selective_scan(*inputs))
            assert torch.get_num_threads() == threads
            assert numba.get_num_threads() == min(threads, numba.config.NUMBA_NUM_THREADS)
    finally:
        torch.set_num_threads(thread_count)
    with ThreadPoolExecutor(3) as pool:
        outputs += pool.map(lambda _: selective_scan(*inputs), range(6))
    assert all(torch.equal(tensor, outputs[0]) for tensor in outputs)


def test_orders_go_along_rows_and_columns_both_ways():
    forwards = [[0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5]]
    assert get_scan_orders(2, 3, CPU).tolist() == forwards + [order[::-1] for order in forwards]


def test_ss2d_output_depends_on_every_position():
    torch.manual_seed(0)
    features = torch.randn(1, 3, 5, 4, requires_grad=True)
    SS2D(4, state_size=2, rank=1)(features, features.detach())[0, 1, 2, 0].backward()
    assert np.all(features.grad.abs().sum(dim=3).numpy() > 0)


def test_other_devices_take_the_plain_path():
    assert select_scan(torch.device("mps"), 16) is plain_scan


def test_without_triton_the_plain_path_is_used(monkeypatch, caplog):
    for name in CUDA_MODULES:
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "triton", None)
    assert select_verified_triton_scan(CPU, 2) is plain_scan
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_triton_kernels_on_a_gpu(long_sequence):
    pytest.importorskip("triton")
    assert select_scan(torch.device("cuda"), 16) is not plain_scan
    short = create_scan_inputs(2, 4, 70, 16, 37)
    for inputs, expected in [
        (short, compute_output_and_gradients(scan_in_float64, short)),
        long_sequence,
    ]:
        assert_results_close(
            compute_output_and_gradients(selective_scan, [tensor.cuda() for tensor in inputs]),
            expected,
            1e-3,
        )


def test_triton_kernels_compile_for_a_gpu(monkeypatch, tmp_path):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from freqseg.networks.scan import cuda
    from freqseg.networks.scan.cuda_kernels import backward, forward

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    tile = {"CHUNK": cuda.CHUNK, "STATES": 16, "GROUP": cuda.GROUP}
    argument_types = dict.fromkeys(["directions", "length", "size", "channels"], "i32")
    argument_types |= {"orders": "*i64"} | dict.fromkeys(tile, "constexpr")
    for kernel in (forward, backward):
        signature = {name: argument_types.get(name, "*fp32") for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, tile)
        assert triton.compile(source, GPUTarget("cuda", 80, 32), {"enable_fp_fusion": True}).asm[
            "cubin"
        ]


def test_triton_kernels_in_the_interpreter():
    """The interpreter must be chosen before Triton is imported, so it gets a process of its own."""
    pytest.importorskip("triton")
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-W",
            "ignore::pytest.PytestConfigWarning",
            f"{__file__}::TestInterpreted",
        ],
        env=os.environ | {"TRITON_INTERPRET": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
    assert "skipped" not in run.stdout


class TestInterpreted:
    @pytest.mark.parametrize("shape", [(2, 2, 3, 3, 3), (1, 1, 13, 2, 2), (1, 1, 8, 1, 1)])
    def test_against_the_loop(self, interpreted, shape):
        inputs = create_scan_inputs(*shape)
        assert_results_close(
            compute_output_and_gradients(interpreted.triton_scan, inputs),
            compute_output_and_gradients(scan_in_float64, inputs),
        )

    def test_self_test_accepts_correct_kernels_in_inference_mode(self, interpreted):
        state = torch.get_rng_state()
        with torch.inference_mode():
            assert select_verified_triton_scan(CPU, 1) is interpreted.triton_scan
        assert torch.equal(state, torch.get_rng_state())

    @pytest.mark.parametrize("fault", ["output", "gradient", "nan"])
    def test_self_test_rejects_faulty_kernels(self, interpreted, monkeypatch, caplog, fault):
        def run_faulty_scan(values, *rest):
            if fault == "gradient":
                return plain_scan(values + 0.01 * (values - values.detach()), *rest)
            return plain_scan(values, *rest) * (1.01 if fault == "output" else torch.nan)

        monkeypatch.setattr(interpreted, "triton_scan", run_faulty_scan)
        assert select_verified_triton_scan(CPU, 1) is plain_scan
        assert "wrong on this device" in caplog.text
