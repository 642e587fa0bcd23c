"""Replacements, during tracing, for torch calls that do not export or that export slow operators.

On x86, ONNX Runtime keeps feature maps in a blocked layout between convolutions, and converts
them for every operator that lacks it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from freqseg.inference.backends.onnx_scan import SCAN_DOMAIN, SCAN_OPERATOR
from freqseg.networks import selective_scan

_CHANNEL_MULTIPLE = 4
"""The blocked convolution takes only multiples of this channel count."""
_MAX_MULTIPLIED_PLANE_COUNT = 2


class OperatorMode(TorchFunctionMode):
    """A replacement returns None to leave a call as it is."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        replacement = _REPLACEMENTS.get(function)
        output = replacement(*args, **kwargs) if replacement else None
        return function(*args, **kwargs) if output is None else output


class _ScanMarker(torch.autograd.Function):
    """Exports as the marker node of `onnx_scan`."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        return torch.zeros_like(inputs[0])  # Tracing needs only the shape.

    @staticmethod
    def symbolic(graph: Any, *inputs: Any) -> Any:
        return graph.op(f"{SCAN_DOMAIN}::{SCAN_OPERATOR}", *inputs).setType(inputs[0].type())


def _get_static_shape(tensor: Tensor) -> tuple[int, ...]:
    return tuple(map(int, tensor.shape))


def _use_constant_size(function: Callable[..., Tensor]) -> Callable[..., Tensor | None]:
    """ONNX requires a constant kernel size and normalised shape, not traced ones."""

    def call_function(values: Tensor, size: Any, *args: Any, **kwargs: Any) -> Tensor | None:
        if not isinstance(size, tuple):
            return None
        return function(values, tuple(map(int, size)), *args, **kwargs)

    return call_function


def _compute_mean(
    values: Tensor, dim: Any = None, keepdim: bool = False, **options: Any
) -> Tensor | None:
    if values.ndim != 4 or options:
        return None
    if dim == (2, 3):  # Unlike ReduceMean, GlobalAveragePool keeps the blocked layout.
        channel_means = functional.adaptive_avg_pool2d(values, 1)
        return channel_means if keepdim else channel_means.flatten(1)
    if dim == 1 and keepdim:  # ReduceMean over the channels is ten times slower.
        _, channel_count, height, width = _get_static_shape(values)
        weights = torch.tensor([[1 / channel_count] * channel_count])
        means = weights @ values.reshape(-1, channel_count, height * width)
        return means.reshape(-1, 1, height, width)
    return None


def _multiply_by_factor(values: Tensor, factor: Any) -> Tensor | None:
    """A squeeze-and-excitation product keeps the blocked layout only without broadcasting."""
    if not isinstance(factor, Tensor) or values.ndim != 4:
        return None
    batch_size, channel_count, *size = _get_static_shape(values)
    if _get_static_shape(factor) != (batch_size, channel_count, 1, 1) or size == [1, 1]:
        return None
    return values * functional.interpolate(factor, scale_factor=size, mode="nearest")


def _apply_convolution(values: Tensor, weight: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
    """Pad a squeeze-and-excitation bottleneck with zero weights, so that its gate is blocked."""
    output_count, channel_count, *kernel_size = _get_static_shape(weight)
    padding = -channel_count % _CHANNEL_MULTIPLE
    is_bottleneck = kernel_size == [1, 1] and _get_static_shape(values)[1:] == (channel_count, 1, 1)
    if not (is_bottleneck and 0 < padding <= channel_count):
        return None
    # The exporter cannot infer the shape after `pad`.
    zeros = torch.tensor(np.zeros((output_count, padding, 1, 1), np.float32))
    values = torch.cat([values, values[:, :padding]], dim=1)
    return functional.conv2d(values, torch.cat([weight, zeros], dim=1), *args, **kwargs)


def _interpolate_values(
    values: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "", **options: Any
) -> Tensor | None:
    """Resize a few planes of logits by two products. The blocked layout would pad the planes."""
    if mode != "bilinear" or not isinstance(size, tuple) or any(options.values()):
        return None
    if int(values.shape[1]) > _MAX_MULTIPLIED_PLANE_COUNT:
        return None
    rows, columns = (
        functional.interpolate(torch.eye(int(source))[None], int(target), mode="linear")[0].numpy()
        for source, target in zip(values.shape[2:], size, strict=True)
    )
    return torch.tensor(rows.T) @ (values @ torch.tensor(columns))


_REPLACEMENTS: dict[Callable[..., Any], Callable[..., Tensor | None]] = {
    functional.max_pool2d: _use_constant_size(functional.max_pool2d),
    functional.layer_norm: _use_constant_size(functional.layer_norm),
    functional.conv2d: _apply_convolution,
    functional.interpolate: _interpolate_values,
    Tensor.square: lambda values: values * values,
    Tensor.mT.__get__: lambda values: values.transpose(-2, -1),  # type: ignore[attr-defined]
    Tensor.asinh: lambda values: (
        values.sign() * (values.abs() + (values * values + 1).sqrt()).log()
    ),
    selective_scan: _ScanMarker.apply,
    Tensor.mean: _compute_mean,
    Tensor.mul: _multiply_by_factor,
}
