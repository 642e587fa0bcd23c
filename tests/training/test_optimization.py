import pytest
import torch

import freqseg
from freqseg.networks import build_network
from freqseg.training.optimization import (
    apply_stochastic_depth,
    check_frozen_prefixes,
    create_optimizer,
)


def build_tiny_network(name, **changes):
    recipe = freqseg.load_recipe("fbnet-compact", network=name, preset="tiny", **changes)
    return build_network(recipe.create_network_config(), 1, 64), recipe


@pytest.mark.parametrize(("scope", "decays_all"), [("kernels", False), ("all", True)])
def test_weight_decay_scope(scope, decays_all):
    network, recipe = build_tiny_network("freqmamba", weight_decay_scope=scope)
    initial_values = {name: value.clone() for name, value in network.named_parameters()}
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(parameter)
    create_optimizer(network, recipe).step()
    decayed_names = {
        name for name, value in network.named_parameters() if not value.equal(initial_values[name])
    }
    assert "stem.0.weight" in decayed_names
    for suffix in ("log_rates", "step_weights", "mask.logits", "norm.weight", "local.bias"):
        assert any(name.endswith(suffix) for name in decayed_names) == decays_all


def test_stochastic_depth_is_random_only_in_training():
    torch.manual_seed(0)
    network, _ = build_tiny_network("fbnet", settings={"encoder": "efficientnet_b0"})
    images = torch.rand(8, 3, 64, 64)
    expected = network.eval()(images)
    apply_stochastic_depth(network, 0.9)
    torch.testing.assert_close(network.eval()(images), expected)
    assert not torch.allclose(network.train()(images), network(images))


def test_stochastic_depth_requires_residual_blocks():
    with pytest.raises(freqseg.FreqsegError, match="stochastic_depth"):
        apply_stochastic_depth(build_tiny_network("freqmamba")[0], 0.1)


def test_unknown_frozen_prefix_is_rejected():
    with pytest.raises(freqseg.FreqsegError, match=r"'encodr'.*encoder"):
        check_frozen_prefixes(*build_tiny_network("fbnet", frozen=["head", "encodr"]))
