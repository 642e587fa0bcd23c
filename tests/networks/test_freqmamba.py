import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import ndimage

from freqseg.networks.freqmamba.frequency import CrossModalityGate, FrequencyStream, RadialMask
from freqseg.networks.freqmamba.losses import (
    active_contour_loss,
    compute_boundary_target,
    hausdorff_loss,
    tversky_loss,
)
from freqseg.networks.network import NO_MAPS, MapRecorder
from freqseg.networks.registry import build_network, create_network_config

CONFIG = create_network_config("freqmamba", "tiny")
WEIGHTS = [name for name in type(CONFIG).model_fields if name.endswith("_weight")]


def build_tiny_network(**settings):
    torch.manual_seed(0)
    return build_network(create_network_config("freqmamba", "tiny", **settings), 1, 32).eval()


def draw_square(top, left, side, size=32):
    plane = torch.zeros(1, 1, size, size)
    plane[..., top : top + side, left : left + side] = 1
    return plane


def convert_to_logits(mask):
    return 40 * mask - 20


def test_the_paper_preset_has_the_papers_size():
    with torch.device("meta"):
        network = build_network(create_network_config("freqmamba", "paper"), 1, 352)
    assert sum(item.numel() for item in network.parameters()) == pytest.approx(28.56e6, rel=0.15)
    assert [len(stage.spatial) for stage in network.stages] == [2, 2, 4, 4]


@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from([43, 44]))
def test_radial_mask_passes_frequencies_above_the_cutoff_at_any_size(height, width, side):
    mask = RadialMask(CONFIG, side)(height, width)[0, 0].detach().numpy()
    rows, columns = (np.fft.fftshift(np.fft.fftfreq(count)) for count in (height, width))
    radius = np.hypot(rows[:, None], columns) / 0.5
    blur = 3 / side
    assert np.all(mask[radius < 0.35 - blur] < 0.05)
    assert np.all(mask[radius > 0.35 + blur] > 0.95)


@pytest.mark.parametrize("shape", [(9, 9), (16, 5)])
def test_a_resampled_mask_keeps_its_zero_frequency(shape):
    mask = RadialMask(CONFIG, 8)
    torch.nn.init.normal_(mask.logits)
    centre = mask(*shape)[0, 0, shape[0] // 2, shape[1] // 2]
    torch.testing.assert_close(centre, mask(8, 8)[0, 0, 4, 4])


@pytest.mark.parametrize("position", ["before", "after"])
def test_the_frequency_stream_without_its_layers_is_a_high_pass_filter(position):
    config = create_network_config("freqmamba", mask_logit=30, mask_position=position)
    stream = FrequencyStream(config, 1, side=21, stage=1)
    stream.layers = torch.nn.Identity()
    phase = 2 * torch.pi * torch.arange(21).expand(1, 1, 21, 21) / 21
    slow, fast = torch.cos(2 * phase + 1), torch.sin(7 * phase.mT)
    torch.testing.assert_close(stream(slow + fast, NO_MAPS), fast, atol=1e-4, rtol=0)


def test_cmg_gates_the_spatial_stream_and_adds_the_frequency_stream():
    module = CrossModalityGate(3, stage=2)
    spatial, frequency = torch.randn(2, 1, 3, 4, 5)
    recorder = MapRecorder(["gate"])
    without = module(torch.zeros_like(spatial), frequency, NO_MAPS)
    fused = module(spatial, frequency, recorder)
    torch.testing.assert_close(without, module.refinement(frequency))
    torch.testing.assert_close(fused - without, spatial * recorder.recorded["gate"][2])


def test_tversky_weights_false_negatives_above_false_positives():
    small, large = draw_square(4, 4, 10), draw_square(4, 4, 20)
    false_negative_loss = tversky_loss(convert_to_logits(small), large, *CONFIG.tversky)
    false_positive_loss = tversky_loss(convert_to_logits(large), small, *CONFIG.tversky)
    assert float(false_negative_loss) == pytest.approx(1 - 100 / (100 + 0.7 * 300), abs=0.005)
    assert float(false_positive_loss) == pytest.approx(1 - 100 / (100 + 0.3 * 300), abs=0.005)


@given(st.integers(0, 100), st.integers(1, 3))
def test_the_boundary_is_the_morphological_gradient(seed, radius):
    noise = np.random.default_rng(seed).normal(size=(20, 27))
    mask = (ndimage.gaussian_filter(noise, 3) > 0).astype(np.float32)
    expected = ndimage.morphological_gradient(mask, size=2 * radius + 1, mode="nearest")
    np.testing.assert_array_equal(
        compute_boundary_target(torch.tensor(mask)[None, None], radius)[0, 0], expected
    )


def test_active_contour_is_length_plus_region():
    mask = draw_square(8, 8, 10)
    length = (38 + 2**0.5) / 31**2
    assert float(active_contour_loss(convert_to_logits(mask), mask)) == pytest.approx(
        length, abs=2e-4
    )
    predicted = active_contour_loss(convert_to_logits(mask), torch.zeros_like(mask))
    assert float(predicted) == pytest.approx(length + 100 / 32**2, abs=2e-4)


def test_the_hausdorff_surrogate_grows_with_distance_and_ignores_the_farthest_twentieth():
    truth = draw_square(2, 2, 10, 64)

    def loss(*extras):
        return float(hausdorff_loss(convert_to_logits(truth + sum(extras)), truth, power=1))

    assert loss() == 0
    assert 0 < loss(draw_square(16, 16, 4, 64)) < loss(draw_square(50, 50, 4, 64)) / 3
    near = draw_square(14, 2, 10, 64)
    assert loss(near, draw_square(40, 40, 1, 64)) == pytest.approx(
        loss(near, draw_square(60, 60, 1, 64))
    )


def test_the_shape_losses_rise_from_epoch_20_to_40():
    network, images, targets = build_tiny_network(), torch.rand(1, 3, 32, 32), draw_square(8, 8, 12)
    base = build_tiny_network(shape_losses=False).loss(images, targets, 99).item()
    logits = network(images)
    full = 0.2 * (hausdorff_loss(logits, targets, 1) + active_contour_loss(logits, targets)).item()
    for epoch, weight in {1: 0, 20: 0, 21: 0.05, 30: 0.5, 40: 1, 100: 1}.items():
        added = network.loss(images, targets, epoch - 1).item() - base
        assert added == pytest.approx(weight * full, abs=1e-5)


def test_every_term_is_in_the_loss():
    images, targets = torch.rand(1, 3, 32, 32), draw_square(8, 8, 12)
    zero_weights = dict.fromkeys(WEIGHTS, 0)
    terms = [
        build_tiny_network(**zero_weights | {name: getattr(CONFIG, name)})
        .loss(images, targets, 99)
        .item()
        for name in WEIGHTS
    ]
    assert len(terms) == 7
    assert min(terms) > 0
    assert sum(terms) == pytest.approx(build_tiny_network().loss(images, targets, 99).item())


@pytest.mark.parametrize(
    "settings",
    [
        {"frequency_stream": False},
        {"cmg": False},
        {"barh": False},
        {"mlp_ratio": 0},
        {"stem_stride": 2},
        {"projection_relu": False},
    ],
    ids=str,
)
def test_switches_leave_a_network_that_trains_and_declares_its_maps(settings):
    network, images = build_tiny_network(**settings), torch.rand(1, 3, 32, 32)
    recorder = MapRecorder(spec.name for spec in CONFIG.maps())
    assert not torch.equal(network(images, recorder), build_tiny_network()(images))
    assert recorder.recorded.keys() == {spec.name for spec in network.config.maps()}
    network.loss(images, draw_square(8, 8, 12), 99).backward()
    assert all(item.grad is not None for item in network.parameters())
