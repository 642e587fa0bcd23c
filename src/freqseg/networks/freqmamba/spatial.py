"""The spatial stream's VSS block."""

import math

from timm.layers import Mlp
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.freqmamba.config import FreqMambaConfig
from freqseg.networks.scan.layer import SS2D


class VSSBlock(nn.Module):
    """A gated selective scan and an MLP, each with a skip connection, on (B, h, w, C)."""

    def __init__(self, config: FreqMambaConfig, width: int) -> None:
        super().__init__()
        inner_width = config.expansion * width
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, inner_width, bias=False)
        self.gate = nn.Linear(width, inner_width, bias=False)
        self.local = nn.Conv2d(inner_width, inner_width, 3, padding=1, groups=inner_width)
        self.scan = SS2D(inner_width, config.state_size, rank=math.ceil(width / 16))
        self.reduce = nn.Linear(inner_width, width, bias=False)
        self.mlp = (
            nn.Sequential(nn.LayerNorm(width), Mlp(width, config.mlp_ratio * width))
            if config.mlp_ratio
            else None
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normalised_tokens = self.norm(tokens)
        local = self.local(self.expand(normalised_tokens).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        local = functional.silu(local)
        gated_tokens = self.scan(local, local) * functional.silu(self.gate(normalised_tokens))
        tokens = tokens + self.reduce(gated_tokens)
        return tokens if self.mlp is None else tokens + self.mlp(tokens)
