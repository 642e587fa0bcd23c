"""The network behind smart clicks: a small U-Net on the first half of a ResNet-18.

It uses plain convolutions only, which have the best throughput per FLOP on any processor.
"""

import torch
from torch import Tensor, nn

from freqseg.networks.blocks import Residual, Standardise, UpStage, build_conv_norm, resize_like
from freqseg.networks.network import NO_MAPS, MapRecorder, Network

PROMPT_PLANES = 7


class Refiner(Network):
    """RGB, the mask and the prompts, (B, 10, H, W) from 0 to 1, to logits (B, 1, H, W)."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.stem = build_conv_norm(3, 64, 7, stride=2)
        self.fine = nn.Sequential(Residual(64), Residual(64))
        self.middle = nn.Sequential(_DownsamplingBlock(64, 128), Residual(128))
        self.prompts = build_conv_norm(PROMPT_PLANES, 16, stride=2)
        self.prompts_in = build_conv_norm(16, 64, stride=2, activate=False)
        self.coarse = nn.Sequential(build_conv_norm(128, 128, stride=2), Residual(128))
        self.coarsest = nn.Sequential(build_conv_norm(128, 128, stride=2), Residual(128))
        self.decoder = nn.ModuleList(
            [UpStage(128, 128, 96), UpStage(96, 128, 64), UpStage(64, 64, 32)]
        )
        self.narrow = nn.Conv2d(32, 16, 1)
        self.head = nn.Sequential(build_conv_norm(32, 16), nn.Conv2d(16, 1, 1))

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        rgb, prompt_planes = (
            part.contiguous(memory_format=torch.channels_last)
            for part in images.split([3, PROMPT_PLANES], dim=1)
        )
        prompts = self.prompts(prompt_planes)
        stem_features = nn.functional.max_pool2d(self.stem(self.standardise(rgb)), 3, 2, 1)
        skips = [self.fine(stem_features + self.prompts_in(prompts))]
        skips.append(self.middle(skips[-1]))
        skips.append(self.coarse(skips[-1]))
        decoded_features = self.coarsest(skips[-1])
        for stage in self.decoder:
            decoded_features = stage(decoded_features, skips.pop())
        joined_features = torch.cat(
            [resize_like(self.narrow(decoded_features), prompts), prompts], dim=1
        )
        return resize_like(self.head(joined_features).float(), images)


class _DownsamplingBlock(nn.Module):
    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            build_conv_norm(in_channels, width, stride=2),
            build_conv_norm(width, width, activate=False),
        )
        self.skip = build_conv_norm(in_channels, width, 1, activate=False, stride=2)

    def forward(self, features: Tensor) -> Tensor:
        return (self.body(features) + self.skip(features)).relu()
