"""DSFD, the dynamic selective-frequency decoder (section 3.4), and the ablations' U-Net decoder."""

import torch
from timm.layers import Mlp
from torch import Tensor, nn

from freqseg.networks.blocks import UpStage, build_conv_norm, resize_like
from freqseg.networks.network import MapRecorder
from freqseg.networks.rpfeanet.config import RPFeaNetConfig


class SelectiveFrequency(nn.Module):
    """One stage, on (B, C, h, w). Its FFT is one-dimensional, along the tokens row by row."""

    def __init__(self, config: RPFeaNetConfig, stage: int) -> None:
        super().__init__()
        self.config = config
        self.stage = stage
        self.norm = nn.LayerNorm(config.width)
        # A bias on every frequency would come back as one spike on the first token.
        self.branches = nn.ModuleList(
            Mlp(config.width, config.mlp_ratio * config.width, bias=False)
            for _ in range(config.branches)
        )
        self.gate = nn.Linear(config.width, config.branches)

    def forward(self, features: Tensor, maps: MapRecorder) -> Tensor:
        return maps.select_branch(
            "dsfd", self.stage, lambda: self._mix_frequencies(features, maps), features
        )

    def _mix_frequencies(self, features: Tensor, maps: MapRecorder) -> Tensor:
        tokens = self.norm(features.flatten(2).transpose(1, 2))  # Eq. 25
        # Half-precision FFTs lose the weak frequencies, and cuFFT refuses most sizes.
        spectrum = torch.fft.rfft(tokens.float(), dim=1, norm="ortho")  # Eq. 26
        parts = torch.stack([spectrum.real, spectrum.imag])  # (2, B, frequencies, C)
        log_power = parts.square().sum(dim=0).log1p()
        if self.config.branch_gate == "image":
            log_power = log_power.mean(dim=1, keepdim=True).expand_as(log_power)
        weights = self.gate(log_power).float().softmax(dim=2)  # Eq. 28
        maps.record("branch_weights", weights.mT.unsqueeze(1), self.stage)

        mixture = torch.zeros_like(parts)
        for weight, branch in zip(weights.split(1, dim=2), self.branches, strict=True):
            mixture = mixture + weight * branch(parts)  # Eq. 27 and 29
        spectrum = torch.complex(mixture[0], mixture[1])
        tokens = torch.fft.irfft(spectrum, tokens.shape[1], dim=1, norm="ortho")  # Eq. 30
        restored_features = (
            tokens.to(features.dtype).contiguous().mT.reshape(features.shape)
        )  # Eq. 31
        return features + restored_features if self.config.decoder_residual else restored_features


class FrequencyDecoder(nn.Module):
    """Four (B, width, h, w) stages, finest first, to one map of the finest's size."""

    def __init__(self, config: RPFeaNetConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(SelectiveFrequency(config, stage) for stage in (1, 2, 3, 4))
        self.fuse = nn.Sequential(
            build_conv_norm(4 * config.width, config.width, 1),
            build_conv_norm(config.width, config.width),
        )

    def forward(self, stages: list[Tensor], maps: MapRecorder) -> Tensor:
        finest, *coarser = (
            stage(features, maps) for stage, features in zip(self.stages, stages, strict=True)
        )
        upsampled_features = [resize_like(features, finest) for features in coarser]  # Eq. 32
        return self.fuse(torch.cat([finest, *upsampled_features], dim=1))  # Eq. 33


class UNetDecoder(nn.Module):
    def __init__(self, config: RPFeaNetConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(UpStage(*[config.width] * 3) for _ in range(3))

    def forward(self, stages: list[Tensor], maps: MapRecorder) -> Tensor:
        decoded_features = stages[3]
        for stage, skip in zip(self.stages, reversed(stages[:3]), strict=True):
            decoded_features = stage(decoded_features, skip)
        return decoded_features
