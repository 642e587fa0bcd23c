"""The trainable part of the few-shot network: a context branch and a detail branch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import resize_like

_CONTEXT_WIDTH, _DETAIL_WIDTH = 32, 16
_FEATURE_DROPOUT = 0.3


class FeatureProjection(nn.Module):
    """A 1 x 1 convolution of frozen features, which `mean` and `scale` standardize."""

    mean: Tensor
    scale: Tensor

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(input_width, width)
        self.register_buffer("mean", torch.zeros(input_width))
        self.register_buffer("scale", torch.ones(input_width))

    def forward(self, features: Tensor) -> Tensor:
        # Standardizing and dropping columns of the kernel is far cheaper than of the features.
        scale = functional.dropout(self.scale, _FEATURE_DROPOUT, self.training)
        kernel = self.linear.weight * scale
        bias = self.linear.bias - kernel @ self.mean
        channels_last = features.permute(0, 2, 3, 1).float()
        return functional.linear(channels_last, kernel, bias).permute(0, 3, 1, 2)


class FewShotHead(nn.Module):
    """Its logits share a softmax with the background, whose logit is 0."""

    def __init__(self, feature_widths: Sequence[int], class_count: int) -> None:
        """`feature_widths` are those of the encoder's four stages, then of any transformer."""
        super().__init__()
        width = _DETAIL_WIDTH
        self.projections = nn.ModuleList(
            FeatureProjection(input_width, _CONTEXT_WIDTH if index else width)
            for index, input_width in enumerate(feature_widths)
        )
        self.context = nn.Conv2d(_CONTEXT_WIDTH, width, 1)
        self.coarse_output = nn.Conv2d(width, class_count, 1)
        self.lateral = nn.Conv2d(width, width, 1)
        self.stem = nn.Sequential(
            nn.Conv2d(6, width, 4, 2, 1), nn.ReLU(), nn.Conv2d(width, width, 3, 1, 1)
        )
        self.dilated = nn.Conv2d(width, width, 3, padding=2, dilation=2)
        self.merge = nn.Conv2d(width, width, 3, padding=1)
        self.fine_output = nn.ConvTranspose2d(width, class_count, 2, 2)

    def forward(self, images: Tensor, features: Sequence[Tensor]) -> Tensor:
        colours = encode_colours(images, *compute_colour_statistics(images))
        return self.refine_logits(colours, features[0], *self.encode_context(features))

    def encode_context(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the context and the coarse logits, both at stride 8."""
        _, *projections = self.projections
        stride_8, stride_16, *other_stages = (
            projection(stage) for projection, stage in zip(projections, features[1:], strict=True)
        )
        for stage in other_stages:
            stride_16 = stride_16 + resize_like(stage, stride_16)
        context = self.context((stride_8 + resize_like(stride_16, stride_8)).relu()).relu()
        return context, self.coarse_output(context)

    def refine_logits(
        self, colours: Tensor, first_stage: Tensor, context: Tensor, coarse_logits: Tensor
    ) -> Tensor:
        """Return logits at the resolution of `colours`. The inputs may be aligned crops."""
        guide = self.projections[0](first_stage) + resize_like(self.lateral(context), first_stage)
        detail = self.stem(colours)
        detail = (detail + resize_like(guide, detail)).relu()
        detail = self.merge(detail + self.dilated(detail).relu()).relu()
        return resize_like(self.fine_output(detail), colours) + resize_like(coarse_logits, colours)


def compute_colour_statistics(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (B, 3, 1, 1) mean and the (B, 1, 1, 1) deviation of RGB `images` in [0, 1]."""
    mean = images.mean(dim=(2, 3), keepdim=True)
    return mean, ((images - mean).square().mean(dim=(1, 2, 3), keepdim=True) + 4e-4).sqrt()


def encode_colours(images: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """Return the colours, and a standardized copy that is insensitive to staining and exposure."""
    return torch.cat([4 * images - 2, (images - mean) / deviation], dim=1)
