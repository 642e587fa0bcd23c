"""HPGFIM, where the two prompts scan each other under the encoder's guidance (section 3.3)."""

import math
from functools import partial

import torch
from timm.layers import Mlp
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.network import MapRecorder
from freqseg.networks.rpfeanet.config import RPFeaNetConfig
from freqseg.networks.scan.layer import SS2D


class PromptBranch(nn.Module):
    """Eq. 11 to 24 for one of the two prompts. All tensors are (B, h, w, width)."""

    def __init__(self, config: RPFeaNetConfig) -> None:
        super().__init__()
        width = config.width
        self.scan = SS2D(width, config.state_size, rank=math.ceil(width / 16))
        self.gate = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Sigmoid())
        self.output = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), Mlp(width, config.mlp_ratio * width))

    def forward(self, prompt: Tensor, other_prompt: Tensor, condition: Tensor) -> Tensor:
        # The scan is cubic in the size of its inputs, so they are normalised first.
        features, guide = (
            functional.layer_norm(tensor + condition, tensor.shape[-1:])  # Eq. 11 and 12
            for tensor in (prompt, other_prompt)
        )
        scanned_features = self.scan(features, guide) + condition  # Eq. 13 to 16
        gated_features = self.output(scanned_features * self.gate(prompt))  # Eq. 17 to 20
        conditioned_features = gated_features + prompt + condition  # Eq. 21 and 22
        return conditioned_features + self.mlp(conditioned_features) + condition  # Eq. 23 and 24


class PromptFusion(nn.Module):
    """Brings one stage's features and the prompts to a shared size and width, and fuses them."""

    def __init__(self, config: RPFeaNetConfig, widths: dict[str, int], stage: int) -> None:
        """`widths` has the channels of "features", "dense_prompt" and "teacher_prompt", if on."""
        super().__init__()
        self.stage = stage
        self.align = nn.ModuleDict(
            {name: nn.Conv2d(width, config.width, 1) for name, width in widths.items()}
        )
        self.branches = nn.ModuleList(PromptBranch(config) for _ in range(2 * config.hpgfim))
        self.fuse = nn.Linear(2 * config.width, config.width)

    def forward(self, sources: dict[str, Tensor], size: list[int], maps: MapRecorder) -> Tensor:
        """(B, C, any, any) sources to (B, width, *size)."""
        aligned_features = {}
        for name, source in sources.items():
            resized_features = _resize_features(self.align[name](source), size)
            resized_features = maps.select_branch(
                name, self.stage, resized_features, partial(torch.zeros_like, resized_features)
            )
            if name != "features":
                maps.record(name, resized_features, self.stage)
            aligned_features[name] = resized_features.permute(0, 2, 3, 1)
        # A source that an ablation leaves out counts as zero.
        zeros = torch.zeros_like(next(iter(aligned_features.values())))
        condition, dense, teacher = (
            aligned_features.get(name, zeros)
            for name in ("features", "dense_prompt", "teacher_prompt")
        )

        def add_prompts() -> Tensor:
            return torch.cat([dense + condition, teacher + condition], dim=3)

        def scan_prompts() -> Tensor:
            first_branch, second_branch = self.branches
            return torch.cat(
                [first_branch(dense, teacher, condition), second_branch(teacher, dense, condition)],
                dim=3,
            )

        refined_features = (
            maps.select_branch("hpgfim", self.stage, scan_prompts, add_prompts)
            if self.branches
            else add_prompts()
        )
        return self.fuse(refined_features).permute(0, 3, 1, 2)


def _resize_features(features: Tensor, size: list[int]) -> Tensor:
    # Bilinear sampling would alias when a map shrinks to less than half.
    while features.shape[2] >= 2 * size[0] and features.shape[3] >= 2 * size[1]:
        half_size = [(side + 1) // 2 for side in features.shape[2:]]
        features = functional.interpolate(features, half_size, mode="bilinear")
    return functional.interpolate(features, size, mode="bilinear")
