"""The contract of the backends that run a torch network, and the choice between them."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from skimage.data import immunohistochemistry
from support.images import create_blob

import freqseg
from freqseg.correction.propagation import features
from freqseg.correction.refiner import network as refiner
from freqseg.inference.backends import onnx_tracing, registry
from freqseg.inference.backends.base import ModelSource
from freqseg.inference.backends.onnx_graphs import BUNDLED_GRAPHS_DIRECTORY, get_card_graph_name
from freqseg.inference.backends.onnx_session import find_gpu_provider
from freqseg.inference.backends.registry import create_backend
from freqseg.models import find_bundled_models, read_card, read_weight_arrays
from freqseg.networks import Refiner, convert_to_network_input

REGENERATE = "resources/graphs is stale; run scripts/generate_graphs.py"


def list_models_by_graph():
    """Return the name of one bundled model for each graph that must be bundled."""
    cards = {directory: read_card(directory) for directory in find_bundled_models().values()}
    return {
        get_card_graph_name(card, read_weight_arrays(directory, card)): directory.name
        for directory, card in cards.items()
    }


def assert_predictions_agree(actual, expected, tolerance):
    assert np.abs(actual.probabilities - expected.probabilities).mean() < tolerance, REGENERATE
    assert actual.maps.keys() == expected.maps.keys()
    for name, stages in expected.maps.items():
        assert actual.maps[name].keys() == stages.keys()
        for stage, values in stages.items():
            # The median, because a ratio or a phase is ill-conditioned where the amplitude is 0.
            error = np.median(np.abs(actual.maps[name][stage] - values))
            assert error <= 10 * tolerance * max(np.abs(values).mean(), 0.01), (name, REGENERATE)


@pytest.mark.parametrize("name", ["onnx", "torch", "eager"])
def test_backend_matches_fp32_and_is_independent_of_batch_and_maps(tiny_model, name):
    source = ModelSource(read_card(tiny_model), tiny_model)
    backend = create_backend(source, "cpu", name)
    images = np.stack([create_blob(seed, (64, 64))[0] for seed in range(3)])
    prediction = backend.predict(images, source.card.maps)
    assert (prediction.probabilities.shape, prediction.probabilities.dtype) == (
        (3, 1, 64, 64),
        "f4",
    )
    expected = create_backend(source, "cpu", "eager").predict(images, source.card.maps)
    assert_predictions_agree(prediction, expected, 0.02 if name == "torch" else 1e-4)
    single = backend.predict(images[1:2])
    assert single.maps == {}
    # Batches on the CPU give identical pixels; torch runs batches only on a GPU.
    tolerance = 0 if backend.batch_size > 1 else 0.02
    np.testing.assert_allclose(single.probabilities[0], prediction.probabilities[1], atol=tolerance)


def test_bundled_graphs_are_current():
    models_by_graph = list_models_by_graph()
    expected_names = {*models_by_graph, refiner.get_refiner_graph_name()}
    expected_names.update(map(features.get_encoder_graph_name, features.FEATURE_SIZES))
    assert {path.name for path in BUNDLED_GRAPHS_DIRECTORY.iterdir()} == expected_names, REGENERATE
    for name in models_by_graph.values():
        config = read_card(find_bundled_models()[name]).create_network_config()
        if config.find_missing_downloads():
            continue
        model = freqseg.load_model(name, "cpu", backend="onnx")
        images = model.prepare_input(immunohistochemistry())[0][None]
        expected = create_backend(model.source, "cpu", "eager").predict(images, model.card.maps)
        assert_predictions_agree(model.backend.predict(images, model.card.maps), expected, 1e-4)


def test_refiner_graph_matches_torch():
    network, weights = Refiner().eval(), read_weight_arrays(refiner.REFINER_DIRECTORY)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    planes = np.random.default_rng(0).integers(0, 256, (128, 128, 10), np.uint8)
    with torch.no_grad():
        expected = network(convert_to_network_input(torch.from_numpy(planes)[None]))[0, 0]
    np.testing.assert_allclose(
        refiner.predict_refiner_logits(planes), expected, atol=1e-2, rtol=1e-3
    )


def test_cpu_predictions_with_maps_and_clicks_import_no_torch(tiny_model):
    freqseg.load_model(tiny_model, "cpu")  # Caches the graph of a model that is not bundled.
    script = f"""
import sys, numpy, freqseg
image = numpy.random.default_rng(0).integers(0, 256, (90, 120, 3), numpy.uint8)
for name in ("fbnet-skin", "freqmamba-polyp", {str(tiny_model)!r}):
    assert freqseg.load_model(name, "cpu", backend="onnx").segment(image, maps=True).maps
assert freqseg.correct(image, None, [(40, 40, True)]).any()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_untraceable_network_falls_back_to_torch(tiny_model, tmp_path, monkeypatch, caplog):
    assert type(freqseg.load_model(tiny_model, "cpu").backend).__name__ == "OnnxBackend"
    monkeypatch.setenv("FREQSEG_CACHE", str(tmp_path))
    monkeypatch.setattr(onnx_tracing, "_MAX_RELATIVE_ERROR", -1)
    assert type(freqseg.load_model(tiny_model, "cpu").backend).__name__ == "TorchBackend"
    assert "differs from torch's" in caplog.text


def test_large_network_uses_torch_on_bfloat16_cpu(tiny_model, monkeypatch):
    monkeypatch.setattr(registry, "has_cpu_bfloat16", lambda: True)
    monkeypatch.setattr(registry, "_MIN_BFLOAT16_WEIGHT_BYTES", 1)
    assert type(freqseg.load_model(tiny_model, "cpu").backend).__name__ == "TorchBackend"


def test_installed_gpu_provider_serves_auto_and_cuda_only(monkeypatch):
    providers = ["CoreMLExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    selected_providers = [find_gpu_provider(device) for device in ("auto", "cuda:1", "cpu", "mps")]
    assert selected_providers == [providers[1], providers[1], None, None]


@pytest.mark.parametrize(
    ("option", "message"),
    [({"backend": "tpu"}, "backend must be"), ({"device": "cuda:9"}, "cuda:9")],
)
def test_invalid_backend_or_device_raises(tiny_model, option, message):
    with pytest.raises(freqseg.FreqsegError, match=message):
        freqseg.load_model(tiny_model, **option)
