import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from pydantic import ValidationError
from torch.nn import functional

from freqseg.networks.network import NO_MAPS, MapRecorder
from freqseg.networks.registry import build_network, create_network_config
from freqseg.networks.rpfeanet.decoder import SelectiveFrequency
from freqseg.networks.rpfeanet.interaction import PromptBranch
from freqseg.networks.rpfeanet.network import weighted_iou_bce_loss

CONFIG = create_network_config("rpfeanet", "tiny")


def create_ablation_config(names):
    """Every way of turning some, but not all, of three switches off."""
    rows = itertools.product([True, False], repeat=3)
    return [dict(zip(names, row, strict=True)) for row in rows if any(row) and not all(row)]


@pytest.mark.parametrize(
    "settings",
    [
        *create_ablation_config(["ppgm", "hpgfim", "dsfd"]),
        *create_ablation_config(["lfe", "pptb", "ppsb"]),
        {"ppgm": False, "hpgfim": False, "dsfd": False},
        {"patch_size": 16, "patch_weight": 1},
    ],
    ids=str,
)
def test_every_ablation_trains_and_declares_its_maps(settings):
    network = build_network(create_network_config("rpfeanet", "tiny", **settings), 3, 32)
    images = torch.rand(2, 3, 30, 40)
    recorder = MapRecorder(spec.name for spec in CONFIG.maps())
    assert network(images, recorder).shape == (2, 3, 30, 40)
    assert recorder.recorded.keys() == {spec.name for spec in network.config.maps()}
    network.loss(images, images.round(), 0).backward()
    for name, parameter in network.named_parameters():
        assert (parameter.grad is None) == (".trunk." in name), name


def test_config_without_any_input_branch_is_rejected():
    with pytest.raises(ValidationError, match="at least one"):
        create_network_config("rpfeanet", ppgm=False, lfe=False)


def test_downloads_name_the_encoders_in_use():
    hiera, clip = "facebook/sam2.1-hiera-tiny", "timm/vit_base_patch16_clip_224.openai"
    assert create_network_config("rpfeanet", "compact").downloads().keys() == {hiera, clip}
    assert create_network_config("rpfeanet", ppgm=False).downloads().keys() == {hiera}
    assert create_network_config("rpfeanet", lfe=False).downloads().keys() == {clip}


def test_hpgfim_is_equations_11_to_24():
    branch = PromptBranch(CONFIG)
    dense, teacher, condition = torch.randn(3, 2, 4, 5, CONFIG.width)
    u = functional.layer_norm(dense + condition, [CONFIG.width])
    v = functional.layer_norm(teacher + condition, [CONFIG.width])
    y = branch.scan(u, guide=v) + condition
    g = functional.silu(branch.gate[0](dense)).sigmoid()
    h = branch.output(y * g) + dense
    expected = h + condition + branch.mlp(h + condition) + condition
    torch.testing.assert_close(branch(dense, teacher, condition), expected)
    assert not torch.allclose(branch(dense, teacher.flip(1), condition), expected)


@given(st.integers(1, 6), st.integers(1, 6), st.sampled_from(["frequency", "image"]))
def test_dsfd_is_equations_25_to_31(height, width, gate):
    torch.manual_seed(0)
    config = create_network_config("rpfeanet", "tiny", decoder_residual=False, branch_gate=gate)
    module = SelectiveFrequency(config, stage=1).requires_grad_(False)
    features = torch.randn(1, config.width, height, width)
    recorder = MapRecorder(["branch_weights"])
    actual = module(features, recorder)
    weights = recorder.recorded["branch_weights"][1][0, 0].numpy()
    np.testing.assert_allclose(weights.sum(axis=0), 1, atol=1e-6)
    assert gate == "frequency" or np.ptp(weights, axis=1).max() < 1e-6

    tokens = module.norm(features[0].flatten(1).T).numpy()
    spectrum = torch.tensor(np.fft.rfft(tokens, axis=0, norm="ortho"))
    mixed = sum(
        weight[:, None] * (branch(spectrum.real) + 1j * branch(spectrum.imag)).numpy()
        for weight, branch in zip(weights, module.branches, strict=True)
    )
    expected = np.fft.irfft(mixed, height * width, axis=0, norm="ortho")
    np.testing.assert_allclose(actual[0].flatten(1).T, expected, atol=1e-5)
    assert module(features, NO_MAPS).shape == features.shape


def test_the_loss_is_weighted_iou_plus_a_tenth_of_weighted_bce():
    torch.manual_seed(0)
    logits, targets = torch.randn(1, 1, 100, 100), torch.rand(1, 1, 100, 100).round()
    actual = logits.sigmoid()
    right = torch.where(targets > 0, actual, 1 - actual)
    weights = 1 + 5 * (1 - right) ** 2
    both = actual * targets
    iou = (weights * both).sum() / (weights * (actual + targets - both)).sum()
    expected = 1 - iou - 0.1 * (weights * right.log()).sum() / weights.sum()
    actual_loss = weighted_iou_bce_loss(logits, targets, CONFIG)
    torch.testing.assert_close(actual_loss, expected, atol=1e-3, rtol=0)


def test_outline_weights_make_an_error_at_the_outline_cost_more():
    config = create_network_config("rpfeanet", hard_pixels="outline")
    targets = torch.zeros(1, 1, 40, 80)
    targets[..., :20] = 1
    near, far = 20 * targets - 10, 20 * targets - 10
    near[..., 20] = far[..., 70] = 10
    losses = [weighted_iou_bce_loss(item, targets, config) for item in (near, far)]
    assert losses[0] > 2 * losses[1]
