"""The two frozen encoders: SAM 2's Hiera with adapters (LFE), and CLIP with prompts (PPTB)."""

from collections.abc import Callable
from typing import Any

import timm
import torch
from timm.data import (
    IMAGENET_DEFAULT_MEAN,
    IMAGENET_DEFAULT_STD,
    OPENAI_CLIP_MEAN,
    OPENAI_CLIP_STD,
)
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import Standardise
from freqseg.networks.rpfeanet.config import RPFeaNetConfig
from freqseg.networks.rpfeanet.pretrained_weights import (
    CLIP_WEIGHTS,
    HIERA_WEIGHTS,
    PretrainedWeights,
)


def _load_trunk(weights: PretrainedWeights, build_trunk: Callable[[str], Any]) -> Any:
    """Build the architecture without initialization, and fill every tensor from the file."""
    with torch.device("meta"):
        trunk = build_trunk(weights.architecture)
    shapes = {name: tensor.shape for name, tensor in trunk.state_dict().items()}
    arrays = weights.read_arrays(shapes)
    trunk.load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays}, assign=True)
    return trunk


def _build_hiera(architecture: str, **sizes: Any) -> Any:
    trunk: Any = timm.create_model(architecture, **sizes)
    del trunk.head
    return trunk


class AdaptedHiera(nn.Module):
    """RGB (B, 3, H, W), with sides that 32 divides, to four (B, width, h, w) maps, finest first."""

    def __init__(self, config: RPFeaNetConfig) -> None:
        super().__init__()
        if config.hiera == "random":
            sizes = {"embed_dim": 8, "stages": (1, 1, 1, 1), "global_att_blocks": ()}
            self.trunk = _build_hiera("sam2_hiera_tiny", **sizes)
        else:
            self.trunk = _load_trunk(HIERA_WEIGHTS[config.hiera], _build_hiera)
        self.trunk.requires_grad_(False)
        self.standardise = Standardise(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        self.widths: list[int] = [stage["num_chs"] for stage in self.trunk.feature_info]
        self.adapters = nn.ModuleList(
            _build_adapter(block.dim, config.adapter_width) for block in self.trunk.blocks
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.trunk._pos_embed(self.trunk.patch_embed(self.standardise(images)))
        stages = []
        for index, (adapter, block) in enumerate(
            zip(self.adapters, self.trunk.blocks, strict=True)
        ):
            tokens = block(tokens + adapter(tokens))  # Eq. 2
            if index in self.trunk.stage_ends:
                stages.append(tokens.permute(0, 3, 1, 2))
        return stages  # Eq. 1


def _build_adapter(width: int, bottleneck: int) -> nn.Module:
    """Eq. 3. Its output is initially zero, so training starts from the pretrained features."""
    up_projection = nn.Linear(bottleneck, width)
    nn.init.zeros_(up_projection.weight)
    nn.init.zeros_(up_projection.bias)
    return nn.Sequential(nn.Linear(width, bottleneck), nn.GELU(), up_projection, nn.GELU())


class PromptedCLIP(nn.Module):
    """RGB (B, 3, H, W) to the teacher prompt, (B, width, clip_size / 16, clip_size / 16)."""

    def __init__(self, config: RPFeaNetConfig) -> None:
        super().__init__()
        self.size = config.clip_size

        def build_trunk(architecture: str, **sizes: Any) -> Any:
            return timm.create_model(architecture, num_classes=0, depth=config.clip_depth, **sizes)

        if config.clip == "random":
            self.trunk = build_trunk(
                CLIP_WEIGHTS["vit-b-16"].architecture, embed_dim=16, num_heads=2
            )
        else:
            self.trunk = _load_trunk(CLIP_WEIGHTS[config.clip], build_trunk)
        self.trunk.requires_grad_(False)
        self.standardise = Standardise(OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
        self.width: int = self.trunk.embed_dim
        self.prompts = nn.Parameter(
            0.02 * torch.randn(config.clip_depth, 1, config.prompt_tokens, self.width)
        )

    def forward(self, images: Tensor) -> Tensor:
        # No antialiasing here or for the positions: older Apple back ends lack it.
        images = functional.interpolate(images, self.size, mode="bilinear")
        patches = self.trunk.patch_embed.proj(self.standardise(images))
        grid = list(patches.shape[2:])
        class_token = self.trunk.cls_token.expand(images.shape[0], -1, -1)
        tokens = torch.cat([class_token, patches.flatten(2).transpose(1, 2)], dim=1)
        positions = resample_abs_pos_embed(
            self.trunk.pos_embed, grid, interpolation="bilinear", antialias=False
        )
        tokens = self.trunk.norm_pre(tokens + positions)
        count = tokens.shape[1]
        for block, prompts in zip(self.trunk.blocks, self.prompts, strict=True):
            joined_tokens = torch.cat([tokens, prompts.expand(images.shape[0], -1, -1)], dim=1)
            tokens = block(joined_tokens)[:, :count]  # Eq. 4
        return self.trunk.norm(tokens[:, 1:]).unflatten(1, grid).permute(0, 3, 1, 2)
