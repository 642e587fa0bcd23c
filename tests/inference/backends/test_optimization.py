"""An optimised network gives the masks of the eager fp32 network."""

import copy

import pytest
import torch
from torch import nn

from freqseg.inference.backends.optimization import fold_batch_norms
from freqseg.networks import build_network, create_network_config


@pytest.mark.parametrize(
    "encoder", ["test_resnet", "test_efficientnet", "test_byobnet", "densenet121", "resnetv2_18"]
)
def test_folding_batch_norms_preserves_output(encoder):
    torch.manual_seed(0)
    network = build_network(create_network_config("fbnet", "tiny", encoder=encoder), 1, 64)
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.data.uniform_(0.5, 1)
    folded_network = copy.deepcopy(network.eval())
    fold_batch_norms(folded_network)
    assert sum(isinstance(module, nn.BatchNorm2d) for module in folded_network.modules()) < len(
        norms
    )
    images = torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        torch.testing.assert_close(folded_network(images), network(images), rtol=1e-3, atol=1e-3)
