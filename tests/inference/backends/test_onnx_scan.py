"""A traced selective scan, as partitions around the fused kernel and as a portable loop."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from freqseg.inference.backends.onnx_graphs import build_runnable_graph
from freqseg.inference.backends.onnx_session import OnnxSession
from freqseg.inference.backends.onnx_tracing import get_state_arrays, trace_module
from freqseg.networks.scan import arrays
from freqseg.networks.scan.layer import SS2D

CHANNEL_COUNT = 40  # Two channel groups, of which one is padded.
SHAPE = (5, 7, CHANNEL_COUNT)


@pytest.fixture(scope="module")
def traced_scans():
    torch.manual_seed(0)
    layers = nn.ModuleList(SS2D(CHANNEL_COUNT, 3, 2) for _ in range(3))

    def compute_outputs(features):
        """Two independent scans, then a third, with a skip connection past all of them."""
        first_output = layers[0](features, features)
        output = layers[2](first_output, layers[1](features, features.flip(1))) + features
        return {"output": output, "first": first_output}

    graph = trace_module(layers, compute_outputs, SHAPE, np.float32)
    features = torch.randn(1, *SHAPE)
    with torch.no_grad():
        return graph, get_state_arrays(layers), features.numpy(), compute_outputs(features)


@pytest.mark.parametrize(("batch_size", "thread_count"), [(1, 1), (1, 3), (None, 1)])
def test_session_matches_torch(traced_scans, batch_size, thread_count, monkeypatch):
    monkeypatch.setattr(arrays, "_MIN_UPDATES_PER_THREAD", 1)
    graph, weights, features, expected = traced_scans
    session = OnnxSession(graph, weights, list(expected), "cpu", thread_count, batch_size)
    for name, values in session.run_graph(features).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-4)


def test_runnable_graph_has_only_standard_operators(traced_scans):
    model = build_runnable_graph(*traced_scans[:2], ["output"])
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    assert not model.functions
