"""The size, operation count and speed of a model."""

import copy
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from freqseg.errors import FreqsegError
from freqseg.inference import Model

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class ModelCost:
    """Each field is None where it is unknown. The field names are CSV columns."""

    parameters: int | None = None
    """Including frozen ones."""
    gflops: float | None = None
    """Billions of multiply-adds in one forward pass."""
    frames_per_second: float | None = None
    """From the median time of `Model.segment` on the scored images."""


def count_gflops(network: nn.Module, size: int) -> float:
    """Count the convolutions and matrix products on one (size, size) image, as papers do.

    FFTs and the selective scan's recurrence are not counted.
    """
    # Imported here, because a comparison of prediction directories requires no torch.
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    # The counter does not cover the CPU's fused attention kernel.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, size, size))
    return counter.get_total_flops() / 2e9


def measure_model_size(model: Model) -> ModelCost:
    """Return the parameter and operation counts, which are unknown without a torch network."""
    with suppress(FreqsegError):
        network = model.get_torch_network()
        parameter_count = sum(parameter.numel() for parameter in network.parameters())
        return ModelCost(parameter_count, count_gflops(network, model.card.preprocessing.size))
    return ModelCost()
