"""Avoid oneDNN's slow bf16 gradients of depthwise convolutions on the CPU.

Those of a strided or a 5 x 5 one take 5 to 100 times as long as in fp32, which is half of an
EfficientNet's whole training step.
"""

from typing import Any

import torch
from torch import Tensor, nn


class _DepthwiseConvolutionFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, features: Tensor, weight: Tensor, stride: int, padding: int
    ) -> Tensor:
        context.save_for_backward(features, weight)
        context.geometry = stride, padding
        kernel = weight.to(features.dtype)
        return torch.conv2d(features, kernel, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        features, weight = context.saved_tensors
        stride, padding = context.geometry
        geometry = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], len(weight)

        def compute_gradient(index: int, is_slow: bool) -> Tensor:
            dtype = torch.float32 if is_slow else features.dtype
            tensors = [tensor.to(dtype) for tensor in (gradients[0], features, weight)]
            output_mask = [position == index for position in range(3)]
            return torch.ops.aten.convolution_backward(*tensors, None, *geometry, output_mask)[
                index
            ]

        with torch.autocast("cpu", enabled=False):
            return (
                compute_gradient(0, stride > 1),
                compute_gradient(1, weight.shape[-1] > 3),
                None,
                None,
            )


class _DepthwiseConv2d(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        if not (features.is_cpu and features.dtype == torch.bfloat16):
            return super().forward(features)
        return _DepthwiseConvolutionFunction.apply(
            features, self.weight, self.stride[0], self.padding[0]
        )


def optimize_depthwise_convolutions(network: nn.Module) -> None:
    """Patch `network` in place. Its weights and results stay equal up to rounding."""
    for module in network.modules():
        if (
            type(module) is nn.Conv2d
            and module.groups == module.in_channels == module.out_channels > 1
            and module.bias is None
            and module.dilation == (1, 1)
            and module.padding_mode == "zeros"
            and len(set(module.stride)) == len(set(module.padding)) == 1
        ):
            module.__class__ = _DepthwiseConv2d
