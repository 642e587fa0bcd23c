"""SS2D: the selective scan over an image's rows and columns, forwards and backwards."""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.scan.interface import selective_scan

DIRECTIONS = 4


# Never evicted, since a CUDA graph keeps their addresses. Training must be able to save them.
@cache
@torch.inference_mode(False)
def get_scan_orders(height: int, width: int, device: torch.device) -> Tensor:
    """(4, height * width): along the rows, down the columns, and both in reverse."""
    indices = torch.arange(height * width, device=device)
    forwards = torch.stack([indices, indices.view(height, width).T.flatten()])
    return torch.cat([forwards, forwards.flip(1)])


class SS2D(nn.Module):
    """Scans (B, h, w, C) features. Initialized as in Mamba."""

    def __init__(self, width: int, state_size: int, rank: int) -> None:
        super().__init__()
        self.sizes = (rank, state_size, state_size)
        self.selection = nn.Linear(width, DIRECTIONS * sum(self.sizes), bias=False)
        # The steps are a low-rank function of the features. The last row is their bias.
        weights = torch.empty(DIRECTIONS, rank, width).uniform_(-(rank**-0.5), rank**-0.5)
        steps = torch.empty(DIRECTIONS, 1, width).uniform_(math.log(1e-3), math.log(0.1)).exp()
        self.step_weights = nn.Parameter(torch.cat([weights, steps.expm1().log()], dim=1))
        rates = torch.arange(1.0, state_size + 1).unsqueeze(1)
        self.log_rates = nn.Parameter(rates.log().repeat(DIRECTIONS, 1, width))
        self.skip = nn.Parameter(torch.ones(width))
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        """`guide`, of the same shape, selects what the scan stores and reads at each position."""
        selected = self.selection(guide.flatten(1, 2)).unflatten(2, (DIRECTIONS, -1))
        low_rank, writes, reads = selected.transpose(1, 2).split(self.sizes, dim=3)  # (B, K, L, _)
        # The scan takes fp32, and making its largest input so is quicker than converting it.
        with torch.autocast(features.device.type, enabled=False):
            steps = functional.pad(low_rank.float(), (0, 1), value=1) @ self.step_weights
        orders = get_scan_orders(features.shape[1], features.shape[2], features.device)
        rates = -self.log_rates.exp()
        scanned = selective_scan(features.flatten(1, 2), steps, rates, writes, reads, orders)
        return self.norm(torch.addcmul(scanned.reshape(features.shape), features, self.skip))
