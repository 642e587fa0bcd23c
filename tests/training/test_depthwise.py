import copy

import pytest
import torch

from freqseg.training.depthwise import optimize_depthwise_convolutions


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2)])
def test_gradients_are_those_of_the_plain_layer(kernel, stride):
    torch.manual_seed(0)
    plain_layer = torch.nn.Conv2d(16, 16, kernel, stride, kernel // 2, groups=16, bias=False)
    optimized_layer = copy.deepcopy(plain_layer)
    optimize_depthwise_convolutions(optimized_layer)
    assert type(optimized_layer) is not type(plain_layer)
    features = torch.randn(2, 16, 9, 12).bfloat16()
    gradients = []
    for layer, inputs in ((plain_layer, features.float()), (optimized_layer, features.clone())):
        output = layer(inputs.requires_grad_())
        gradients.append(torch.autograd.grad(output.float().square().sum(), [inputs, layer.weight]))
    for expected, actual in zip(*gradients, strict=True):
        assert (actual - expected).norm() < 0.02 * expected.norm()
