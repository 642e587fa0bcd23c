"""Small layers that several networks share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def build_conv_norm(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 3,
    activate: bool = True,
    stride: int = 1,
) -> nn.Sequential:
    """Return convolution, batch normalisation and, if `activate`, ReLU, with same padding."""
    layers = nn.Sequential(
        nn.Conv2d(
            in_channels, out_channels, kernel_size, stride, padding=kernel_size // 2, bias=False
        ),
        nn.BatchNorm2d(out_channels),
    )
    return layers.append(nn.ReLU(inplace=True)) if activate else layers


def resize_like(features: Tensor, reference: Tensor) -> Tensor:
    """Bilinearly resize (B, C, h, w) to the height and width of `reference`."""
    return functional.interpolate(features, size=reference.shape[-2:], mode="bilinear")


def centre_spectrum(spectrum: Tensor) -> Tensor:
    """Move a full 2D spectrum's zero frequency to the centre, as in frequency maps."""
    return torch.fft.fftshift(spectrum, dim=(-2, -1))


class Residual(nn.Module):
    """Two convolutions and a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            build_conv_norm(width, width), build_conv_norm(width, width, activate=False)
        )

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.body(features))


class UpStage(nn.Module):
    """A U-Net decoder's stage: upsample, join the skip connection, and convolve twice."""

    def __init__(self, deep_width: int, skip_width: int, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            build_conv_norm(deep_width + skip_width, width), build_conv_norm(width, width)
        )

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.body(torch.cat([resize_like(deep, skip), skip], dim=1))


class Standardise(nn.Module):
    """Shift and scale RGB from 0 to 1 as a pretrained encoder expects."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer(
            "deviation", torch.tensor(deviation).view(1, -1, 1, 1), persistent=False
        )

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation
