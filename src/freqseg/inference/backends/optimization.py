"""Inference-only optimisation of a network: folded batch norms, bf16 and CUDA graphs."""

import logging
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from timm.models.efficientnet import EfficientNetFeatures
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from freqseg.errors import format_error
from freqseg.inference.backends.devices import has_native_bfloat16
from freqseg.memory import enable_heap_reuse
from freqseg.networks import NO_MAPS, MapRecorder, Network

_SEQUENTIAL_BLOCK_MODULES = (
    "timm.models._efficientnet_blocks",
    "timm.models.efficientnet",
    "timm.models.mobilenetv3",
    "timm.models.resnet",
)


class OptimizedNetwork:
    """Has the call signature of `network`, which it modifies in place. FFTs and scans use fp32."""

    def __init__(self, network: Network, device: torch.device) -> None:
        enable_heap_reuse()
        fold_batch_norms(network.eval().requires_grad_(False))
        self.network = network.move_to_device(device)
        self.device = device
        self.uses_bfloat16 = network.supports_bfloat16 and has_native_bfloat16(device)
        if self.uses_bfloat16:
            _cast_to_bfloat16(network)
        self._graph_by_shape: dict[torch.Size, Callable[[Tensor], Tensor]] = {}

    def __call__(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        if self.device.type != "cuda" or not maps.is_inactive:
            return self._run_network(images, maps)
        if images.shape not in self._graph_by_shape:
            with torch.cuda.device(self.device):
                self._graph_by_shape[images.shape] = _capture_cuda_graph(self._run_network, images)
        return self._graph_by_shape[images.shape](images)

    def _run_network(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        if not self.uses_bfloat16:
            return self.network(images, maps)
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
            return self.network(images, maps)


class _Float32Sequential(nn.Sequential):
    """Layers that run in fp32 under autocast."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float())


def _cast_to_bfloat16(module: nn.Module) -> None:
    if isinstance(module, EfficientNetFeatures):
        # Rounding in the stem and the first block causes most mask differences from fp32.
        module.conv_stem = _Float32Sequential(module.conv_stem)
        module.blocks[0] = _Float32Sequential(module.blocks[0])
    if isinstance(module, nn.Conv2d | nn.Linear):
        module.to(torch.bfloat16)
    elif not isinstance(module, _Float32Sequential):
        for child in module.children():
            _cast_to_bfloat16(child)


def fold_batch_norms(network: nn.Module) -> None:
    """Fold each batch norm into the preceding convolution, if it is that layer's only consumer.

    This holds in `nn.Sequential` and in the blocks of _SEQUENTIAL_BLOCK_MODULES.
    """
    for parent in list(network.modules()):
        if type(parent) is nn.Sequential or type(parent).__module__ in _SEQUENTIAL_BLOCK_MODULES:
            for (_, layer), (name, norm) in pairwise(list(parent.named_children())):
                if type(layer) is nn.Conv2d and type(norm) in (nn.BatchNorm2d, BatchNormAct2d):
                    _fold_batch_norm(layer, norm)
                    setattr(parent, name, getattr(norm, "act", nn.Identity()))


def _fold_batch_norm(layer: nn.Conv2d, norm: Any) -> None:
    statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    layer.weight, layer.bias = fuse_conv_bn_weights(layer.weight, layer.bias, *statistics)


def _capture_cuda_graph(
    run_network: Callable[[Tensor], Tensor], example_input: Tensor
) -> Callable[[Tensor], Tensor]:
    """Return `run_network` as a CUDA graph, to save kernel launches; unchanged if capture fails."""
    # FFT plans, kernels and the scan's self-test are created on first use, which capture forbids.
    expected_output = run_network(example_input)
    static_input, graph = torch.zeros_like(example_input), torch.cuda.CUDAGraph()

    def replay_graph(images: Tensor) -> Tensor:
        static_input.copy_(images)
        graph.replay()
        return static_output.clone()

    try:
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            static_output = run_network(static_input)
        if not torch.allclose(replay_graph(example_input), expected_output, rtol=0.05, atol=0.05):
            raise RuntimeError("the replayed output differs from the eager output")
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        logging.getLogger(__name__).warning("Running without a CUDA graph: %s", format_error(error))
        return run_network
    return replay_graph
