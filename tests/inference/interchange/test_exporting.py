"""An exported file runs with ONNX Runtime alone, and loads again as a model."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support.images import create_blob

import freqseg
from freqseg.metrics import compute_dice
from freqseg.models import Card, ExtraView, Outputs, Preprocessing, build_card_network
from freqseg.networks import NETWORKS


@pytest.mark.parametrize("network", ["fbnet", "freqmamba", "funet", "rpfeanet", "unet"])
def test_exported_network_matches_torch(network, tmp_path):
    torch.manual_seed(0)
    views = (ExtraView(flip="horizontal", size=96),) if network == "fbnet" else ()
    card = Card(
        name=network,
        network=network,
        config=NETWORKS[network].presets["tiny"],
        preprocessing=Preprocessing(size=32),
        outputs=Outputs(exclusive=True, extra_views=views),
        classes=("a", "b"),
    )
    model = freqseg.Model(card, build_card_network(card), fast=False)
    path = freqseg.export_model(model, tmp_path / "model.onnx")
    onnx.checker.check_model(path)
    images = np.stack([create_blob(seed, (32, 32))[0] for seed in range(3)])
    (probabilities,) = onnxruntime.InferenceSession(path).run(["probabilities"], {"images": images})
    np.testing.assert_allclose(
        probabilities, model.backend.predict(images).probabilities, atol=1e-3
    )


def test_command_writes_file_that_segments_any_size_and_loads_again(
    run_command, tiny_model, tmp_path
):
    path = tmp_path / "blobs.onnx"
    assert run_command("export-model", tiny_model, "--out", path)[0] == 0
    model, pixels = freqseg.load_model(tiny_model, "cpu"), create_blob(50, (201, 333))[0]
    session = onnxruntime.InferenceSession(path)
    card = json.loads(session.get_modelmeta().custom_metadata_map["freqseg.card"])
    assert tuple(card["classes"]) == model.card.classes
    expected = model.segment(pixels)
    assert (
        compute_dice(session.run(["mask"], {"images": pixels[None]})[0][0] > 0, expected.mask > 0)
        > 0.995
    )
    small_pixels = pixels[::5, ::2]  # One axis is enlarged, and the other reduced.
    (probabilities,) = session.run(["probabilities"], {"images": small_pixels[None]})
    assert np.abs(probabilities[0] - model.segment(small_pixels).class_probabilities).mean() < 0.005
    reloaded_model = freqseg.load_model(path, "cpu")
    np.testing.assert_allclose(
        reloaded_model.segment(pixels).probability, expected.probability, atol=0.004
    )
    assert reloaded_model.card.training_hashes == model.card.training_hashes


def test_other_extension_is_rejected(tiny_model):
    with pytest.raises(freqseg.FreqsegError, match=r"must end in \.onnx"):
        freqseg.export_model(tiny_model, tiny_model / "card.json")
