import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from pydantic import ValidationError
from torch import nn

from freqseg.networks.funet.config import FUNetConfig
from freqseg.networks.funet.spectrum import (
    compute_central_spectrum,
    reconstruct_image,
    split_complex_planes,
)
from freqseg.networks.network import MapRecorder
from freqseg.networks.registry import build_network, create_network_config
from freqseg.training import load_recipe

VARIANTS = sorted(FUNetConfig.presets.keys() - {"paper", "compact", "tiny"})
SIDES = st.integers(5, 40)


def build_tiny_network(preset="tiny", classes=1, **settings):
    torch.manual_seed(0)
    return build_network(create_network_config("funet", preset, **settings), classes, 64)


def create_noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(1))


def convert_to_grey(images):
    return images.expand(-1, 3, -1, -1)


def record_maps(network, images):
    maps = MapRecorder(spec.name for spec in network.config.maps())
    with torch.no_grad():
        return network.eval()(images, maps), maps.recorded


class StubPredictor(nn.Module):
    """Stands in for the predictor, and keeps what it was given."""

    def __init__(self, output):
        super().__init__()
        self.answer = output

    def forward(self, features):
        self.features = features
        return self.answer(features)


@given(SIDES, SIDES, st.integers(1, 5))
def test_the_window_is_equation_4_around_zero(height, width, window):
    image = create_noise(height, width)
    steps = np.arange(window) - window // 2
    rows = np.exp(-2j * np.pi * np.outer(steps, np.arange(height)) / height)
    columns = np.exp(-2j * np.pi * np.outer(np.arange(width), steps) / width)
    expected = rows @ (255 * image.numpy()) @ columns / (height * width)
    np.testing.assert_allclose(
        compute_central_spectrum(image, (window, window)), expected, atol=1e-3
    )


@given(SIDES, SIDES, st.integers(40, 45))
def test_window_wider_than_the_image_is_lossless(height, width, window):
    image = create_noise(height, width)
    reconstructed = reconstruct_image(
        compute_central_spectrum(image, (window, window)), (height, width)
    )
    torch.testing.assert_close(reconstructed, image)


def test_there_are_nine_different_variants():
    assert len({create_network_config("funet", name) for name in VARIANTS}) == 9


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_learns_and_records_its_maps(variant):
    window = min(16, create_network_config("funet", variant).window // 2)
    network = build_tiny_network(variant, classes=2, widths=(6, 6, 6, 6), dense=16, window=window)
    images, targets = create_noise(2, 3, 37, 45), torch.zeros(2, 2, 37, 45)
    targets[:, 0, 5:20, 5:20] = targets[:, 1, 22:35, 20:40] = 1
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    losses = []
    for _ in range(6):
        optimizer.zero_grad()
        losses.append(network.loss(images, targets, 0))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert all(parameter.grad.any() for parameter in network.parameters())
    logits, maps = record_maps(network, images)
    assert logits.shape == targets.shape
    assert maps.keys() == {spec.name for spec in network.config.maps()}
    with torch.autocast("cpu", torch.bfloat16), torch.backends.mkldnn.flags(False, allow_tf32=None):
        assert network(images[:1]).dtype == torch.float32


@pytest.mark.parametrize(("level", "actual"), [(121.9, False), (122.1, True)])
def test_a_logit_above_zero_means_above_122_of_255(level, actual):
    planes = torch.zeros(1, 2, 16, 16)
    planes[0, 0, 8, 8] = level
    network = build_tiny_network()
    network.predictor = StubPredictor(lambda features: planes)
    assert ((network(create_noise(1, 3, 33, 50)) > 0) == actual).all()


@pytest.mark.parametrize(
    ("preset", "parts"), [("tiny", slice(0, 2)), ("bilstm2-sorted", slice(2, 4))]
)
def test_passing_the_spectrum_through_finds_an_off_centre_object(preset, parts):
    mask = torch.zeros(1, 1, 48, 80)
    mask[..., 6:22, 45:70] = 1
    network = build_tiny_network(preset, compress=False)
    network.predictor = StubPredictor(lambda features: features[:, parts])
    logits, maps = record_maps(network, convert_to_grey(mask))
    assert ((logits > 0) != mask).sum() < 0.05 * mask.sum()
    assert network.loss(convert_to_grey(mask), mask, 0) < 1e-5
    errors = [(maps["rebuilt_mask"][stage] - mask).square().mean() for stage in (1, 2, 3, 4)]
    assert errors == sorted(set(errors))


def test_the_loss_is_on_the_window_alone():
    network = build_tiny_network()
    network.predictor = StubPredictor(lambda features: torch.zeros(1, 2, 16, 16))
    columns = torch.arange(64).expand(1, 1, 64, 64)
    inside, outside = (torch.cos(2 * torch.pi * cycles * columns / 64) for cycles in (3, 20))
    images = create_noise(1, 3, 64, 64)
    assert network.loss(images, outside, 0) < 1e-6
    # A cosine is two real terms of half its height.
    assert network.loss(images, inside, 0) == pytest.approx(2 * 127.5**2 / (2 * 16 * 16), rel=1e-4)


def test_the_magnitude_threshold_drops_weak_frequencies():
    phase = 2 * torch.pi * torch.arange(64.0).expand(1, 1, 40, 64) / 64
    images = convert_to_grey(0.5 + 0.012 * torch.cos(3 * phase) + 0.008 * torch.cos(5 * phase))
    _, maps = record_maps(build_tiny_network(magnitude_threshold=0.01), images)
    assert maps["input_window"][1][0, 0].nonzero().tolist() == [[8, 5], [8, 8], [8, 11]]


def test_sorted_tokens_are_the_strongest_frequencies_wherever_they_lie():
    rows, columns = torch.meshgrid(torch.arange(40.0), torch.arange(64.0), indexing="ij")
    image = 0.5 + 0.2 * torch.sin(2 * torch.pi * (7 * rows / 40 + 25 * columns / 64))
    network = build_tiny_network("bilstm1-sorted", window=8, compress=False)
    network.predictor = StubPredictor(lambda features: features[:, 2:4])
    network(convert_to_grey(image[None, None]))
    tokens = network.predictor.features[0].T.numpy()
    assert tokens.shape == (64, 5)
    expected = [[-7, -25, 0, 25.5, 25.5], [0, 0, 127.5, 0, 127.5], [7, 25, 0, -25.5, 25.5]]
    np.testing.assert_allclose(sorted(tokens[:3].tolist()), expected, atol=0.02)


def test_the_spectrum_maps_are_the_predictors_own_tensors():
    network, received = build_tiny_network(colour=True), []
    network.predictor.register_forward_hook(
        lambda _, inputs, out: received.extend([inputs[0], out])
    )
    _, maps = record_maps(network, create_noise(1, 3, 40, 56))
    predicted = torch.polar(maps["predicted_spectrum"][1], maps["predicted_phase"][1])
    torch.testing.assert_close(split_complex_planes(predicted), received[1])
    torch.testing.assert_close(
        maps["input_window"][1], torch.hypot(*received[0].sinh().chunk(2, 1))
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"selection": "sorted"}, "only the BiLSTM"), ({"window": 24}, "multiple of 16")],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(ValidationError, match=message):
        create_network_config("funet", **settings)


@pytest.mark.parametrize("preset", ["paper", "compact"])
def test_the_recipes_keep_the_papers_window(preset):
    assert load_recipe(f"funet-{preset}").create_network_config().window == 32
