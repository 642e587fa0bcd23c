"""BGF, the bidirectional guided fusion, and SEA, its structure and edge awareness (section 3.3)."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import Residual, build_conv_norm, resize_like
from freqseg.networks.fbnet.config import FBNetConfig
from freqseg.networks.network import MapRecorder


class Guidance(nn.Module):
    """Shallow and deep features, both (B, C, h, w), gate each other."""

    def __init__(self, config: FBNetConfig, width: int) -> None:
        super().__init__()
        local = config.guidance_pool == "local"
        self.pool = nn.AvgPool2d(3, stride=1, padding=1) if local else nn.AdaptiveAvgPool2d(1)
        self.detail = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, shallow: Tensor, deep: Tensor) -> tuple[Tensor, Tensor]:
        guided_shallow = self.pool(deep).sigmoid() * shallow  # Eq. 6
        guided_deep = self.detail(shallow).sigmoid() * deep  # Eq. 7
        return guided_shallow, guided_deep


class DirectionalGate(nn.Module):
    """Eq. 8 to 10. Pooling along an axis equals permuting it into the channels' place first."""

    def __init__(self, config: FBNetConfig, axis: int) -> None:
        super().__init__()
        self.axis = axis
        self.with_maximum = config.sea_pool == "mean+max"
        # A 1 x 1 convolution over the one or two pooled planes, written as a weighted sum.
        self.weight = nn.Parameter(torch.full((1 + self.with_maximum,), 0.5))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        gate_logits = self.weight[0] * features.mean(self.axis, keepdim=True) + self.bias
        if self.with_maximum:
            # Pooling is several times quicker than `amax` on features with their channels last.
            kernel_size = (features.shape[2], 1) if self.axis == 2 else (1, features.shape[3])
            gate_logits = gate_logits + self.weight[1] * functional.max_pool2d(
                features, kernel_size
            )
        return gate_logits.sigmoid()


class StructureEdgeAwareness(nn.Module):
    def __init__(self, config: FBNetConfig, stage: int) -> None:
        super().__init__()
        self.stage = stage
        self.column_gate = DirectionalGate(config, axis=2)
        self.row_gate = DirectionalGate(config, axis=3)

    def forward(self, features: Tensor, maps: MapRecorder) -> Tensor:
        directional = self.column_gate(features) + self.row_gate(features)  # Eq. 9
        deviation = features - features.mean(dim=1, keepdim=True)
        variance = deviation.square().mean(dim=1, keepdim=True)  # Eq. 11
        weights = variance.sigmoid()  # Eq. 12
        attention = maps.select_branch(
            "variance_attention",
            self.stage,
            weights,
            lambda: weights.mean(dim=(2, 3), keepdim=True).expand_as(weights),
        )

        maps.record("variance", variance, self.stage)
        maps.record("variance_attention", attention, self.stage)
        maps.record("directional_attention", lambda: directional / 2, self.stage)
        return features * (directional + attention) / 3  # Eq. 10, 13 and 14


class GuidedFusion(nn.Module):
    """One decoder stage: fuses the stage below into this stage's features."""

    def __init__(self, config: FBNetConfig, width: int, deep_width: int, stage: int) -> None:
        super().__init__()
        self.stage = stage
        self.concatenate = config.merge == "concatenate"
        self.reduce = build_conv_norm(deep_width, width, 1, activate=False)
        self.guidance = Guidance(config, width) if config.guidance else None
        self.merge = build_conv_norm(2 * width if self.concatenate else width, width, 1)
        self.awareness = StructureEdgeAwareness(config, stage) if config.sea else None
        self.residual = Residual(width)

    def forward(self, shallow: Tensor, deep: Tensor, maps: MapRecorder) -> Tensor:
        # A 1 x 1 convolution commutes with upsampling, and costs a quarter before it.
        deep = resize_like(self.reduce(deep), shallow)
        join_unguided = partial(self._join_features, shallow, deep)
        if (guidance := self.guidance) is None:
            joined_features = join_unguided()
        else:
            joined_features = maps.select_branch(
                "guidance",
                self.stage,
                lambda: self._join_features(*guidance(shallow, deep)),
                join_unguided,
            )
        fused_features = self.merge(joined_features)
        if self.awareness is not None:
            fused_features = maps.select_branch(
                "sea", self.stage, partial(self.awareness, fused_features, maps), fused_features
            )
        return self.residual(fused_features)

    def _join_features(self, shallow: Tensor, deep: Tensor) -> Tensor:
        return torch.cat([shallow, deep], 1) if self.concatenate else shallow + deep
