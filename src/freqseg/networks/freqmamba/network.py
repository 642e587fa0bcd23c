"""FreqMamba-Net's encoder, decoder, boundary-aware refinement head and hybrid loss."""

import math
from functools import partial
from typing import NamedTuple

import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn

from freqseg.networks.blocks import UpStage, build_conv_norm, resize_like
from freqseg.networks.freqmamba.config import FreqMambaConfig
from freqseg.networks.freqmamba.frequency import CrossModalityGate, FrequencyStream
from freqseg.networks.freqmamba.losses import (
    active_contour_loss,
    compute_boundary_target,
    hausdorff_loss,
    tversky_loss,
)
from freqseg.networks.freqmamba.spatial import VSSBlock
from freqseg.networks.losses import bce_loss, dice_loss, focal_loss
from freqseg.networks.network import NO_MAPS, MapRecorder, Network


class DualStreamStage(nn.Module):
    """Halves the size of (B, C, h, w) features, runs both streams on them and fuses the two."""

    def __init__(self, config: FreqMambaConfig, in_channels: int, size: int, stage: int) -> None:
        super().__init__()
        self.stage = stage
        width = config.widths[stage - 1]
        side = math.ceil(size / (config.stem_stride * 2 ** (stage - 1)))
        self.embed = nn.Sequential(nn.Conv2d(in_channels, width, 3, 2, 1), LayerNorm2d(width))
        self.spatial = nn.Sequential(
            *(VSSBlock(config, width) for _ in range(config.depths[stage - 1]))
        )
        has_frequency_stream = config.frequency_stream
        self.frequency = (
            FrequencyStream(config, width, side, stage) if has_frequency_stream else None
        )
        self.gate = CrossModalityGate(width, stage) if has_frequency_stream and config.cmg else None

    def forward(self, features: Tensor, maps: MapRecorder) -> Tensor:
        embedded_features = self.embed(features)
        spatial = maps.select_branch(
            "spatial_stream",
            self.stage,
            lambda: self.spatial(embedded_features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2),
            embedded_features,
        )
        if self.frequency is None:
            return spatial
        frequency = maps.select_branch(
            "frequency_stream",
            self.stage,
            partial(self.frequency, embedded_features, maps),
            lambda: torch.zeros_like(embedded_features),
        )
        return spatial + frequency if self.gate is None else self.gate(spatial, frequency, maps)


class Prediction(NamedTuple):
    """Logits at the decoder's size. Without BARH there is only `mask`."""

    mask: Tensor
    initial: Tensor | None = None
    boundary: Tensor | None = None


class BoundaryRefinementHead(nn.Module):
    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()

        def build_branch(in_channels: int) -> nn.Module:
            return nn.Sequential(
                build_conv_norm(in_channels, width), nn.Conv2d(width, class_count, 1)
            )

        self.initial = build_branch(width)
        self.boundary = build_branch(width)
        self.refinement = build_branch(width + 2 * class_count)

    def forward(self, features: Tensor, maps: MapRecorder) -> Prediction:
        initial, boundary = self.initial(features), self.boundary(features)
        maps.record("boundary", boundary.sigmoid)
        mask = maps.select_branch(
            "barh", 1, lambda: self._refine_mask(features, initial, boundary), initial
        )
        return Prediction(mask, initial, boundary)

    def _refine_mask(self, features: Tensor, initial: Tensor, boundary: Tensor) -> Tensor:
        parts = [features, initial.sigmoid(), boundary.sigmoid()]
        # Joined channels last; with one class, torch cannot tell the layout from the tensors.
        joined_features = torch.cat([part.permute(0, 2, 3, 1) for part in parts], dim=3)
        return self.refinement(joined_features.permute(0, 3, 1, 2))


class FreqMambaNet(Network):
    def __init__(
        self, config: FreqMambaConfig, class_count: int, size: int, pretrained: bool
    ) -> None:
        super().__init__()
        self.config = config
        skips = [math.ceil(config.widths[0] / 2), *config.widths[:3]]
        self.stem = build_conv_norm(3, skips[0], stride=config.stem_stride // 2)
        self.stages = nn.ModuleList(
            DualStreamStage(config, in_channels, size, stage)
            for stage, in_channels in enumerate(skips, 1)
        )
        widths = config.decoder_widths
        deep_widths = [config.widths[3], *widths[:3]]
        self.decoder = nn.ModuleList(
            map(UpStage, deep_widths, reversed(skips), widths, strict=True)
        )
        self.auxiliary_heads = nn.ModuleList(
            nn.Conv2d(width, class_count, 1) for width in widths[:3]
        )
        self.head = (
            BoundaryRefinementHead(widths[3], class_count)
            if config.barh
            else nn.Conv2d(widths[3], class_count, 1)
        )

    def _predict_logits(self, images: Tensor, maps: MapRecorder) -> tuple[Prediction, list[Tensor]]:
        """The head's logits, and the features of the decoder's earlier stages, coarsest first."""
        encoded_features = [self.stem(images)]
        for stage in self.stages:
            encoded_features.append(stage(encoded_features[-1], maps))
        decoded_features = [encoded_features.pop()]
        for stage in self.decoder:
            decoded_features.append(stage(decoded_features[-1], encoded_features.pop()))
        final_features = decoded_features.pop()
        prediction = (
            self.head(final_features, maps)
            if self.config.barh
            else Prediction(self.head(final_features))
        )
        return prediction, decoded_features[1:]

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        return self.normalize_logits(
            resize_like(self._predict_logits(images, maps)[0].mask, images)
        )

    def loss(self, images: Tensor, targets: Tensor, epoch: int) -> Tensor:
        config = self.config
        prediction, decoded_features = self._predict_logits(images, NO_MAPS)
        logits = self.normalize_logits(resize_like(prediction.mask, targets))
        loss = (
            config.dice_weight * dice_loss(logits, targets)
            + config.focal_weight * focal_loss(logits, targets)
            + config.tversky_weight * tversky_loss(logits, targets, *config.tversky)
        )
        auxiliary = [
            head(features)
            for head, features in zip(self.auxiliary_heads, decoded_features, strict=True)
        ]
        if prediction.initial is not None and prediction.boundary is not None:
            auxiliary.append(prediction.initial)
            boundary = resize_like(prediction.boundary, targets)
            boundary_target = compute_boundary_target(targets, config.boundary_radius)
            loss = loss + config.boundary_weight * bce_loss(boundary, boundary_target)
        for coarse_logits in auxiliary:
            loss = loss + config.auxiliary_weight * dice_loss(
                resize_like(coarse_logits, targets), targets
            )
        if shape_weight := self._get_shape_loss_weight(epoch):
            loss = loss + shape_weight * (
                config.hausdorff_weight * hausdorff_loss(logits, targets, config.hausdorff_power)
                + config.contour_weight * active_contour_loss(logits, targets)
            )
        return loss

    def _get_shape_loss_weight(self, epoch: int) -> float:
        # The ramp's epochs count from 1, as the paper's do.
        start, end = self.config.shape_ramp
        ramp_fraction = (epoch + 1 - start) / max(1, end - start)
        return min(1, max(0, ramp_fraction)) if self.config.shape_losses else 0
