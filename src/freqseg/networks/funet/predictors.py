"""The three kinds of network that map an image's frequencies to a mask's."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import build_conv_norm


def _build_conv_block(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        build_conv_norm(in_channels, out_channels), build_conv_norm(out_channels, out_channels)
    )


class SpectrumUNet(nn.Module):
    """A standard U-Net (section 4.1): (B, inputs, w, w) to (B, outputs, w, w)."""

    def __init__(self, in_channels: int, out_channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            _build_conv_block(*pair) for pair in pairwise([in_channels, *widths])
        )
        decoder_width_pairs = list(pairwise(reversed(widths)))
        self.grow = nn.ModuleList(
            nn.ConvTranspose2d(*pair, 2, stride=2) for pair in decoder_width_pairs
        )
        self.up = nn.ModuleList(
            _build_conv_block(2 * width, width) for _, width in decoder_width_pairs
        )
        self.head = nn.Conv2d(widths[0], out_channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            features = block(functional.max_pool2d(features, 2) if skips else features)
            skips.append(features)
        for upsample, block, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            features = block(torch.cat([upsample(features), skip], dim=1))
        return self.head(features)


class SpectrumEncoder(nn.Module):
    """EncoderFFT (section 4.5): (B, inputs, w, w) to (B, outputs, w, w), with no decoder.

    With `long_skips` (EncoderFFT1) the last block sees every earlier block's features. Without
    (EncoderFFT2), each block sees those of the two before it.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        widths: Sequence[int],
        dense: int,
        window: int,
        long_skips: bool,
    ) -> None:
        super().__init__()
        last_level = len(widths) - 1
        self.skip_counts = [*[1] * (last_level - 1), last_level] if long_skips else [2] * last_level
        self.first = _build_conv_block(in_channels, widths[0])
        self.blocks = nn.ModuleList(
            _build_conv_block(sum(widths[:level][-skip_count:]), widths[level])
            for level, skip_count in enumerate(self.skip_counts, start=1)
        )
        self.head = nn.Sequential(
            nn.Linear(widths[-1], dense),
            nn.ReLU(inplace=True),
            nn.Linear(dense, out_channels * window**2),
            nn.Unflatten(1, (out_channels, window, window)),
        )

    def forward(self, planes: Tensor) -> Tensor:
        levels = [self.first(planes)]
        for block, skip_count in zip(self.blocks, self.skip_counts, strict=True):
            side = levels[-1].shape[-1] // 2
            pooled_features = [
                functional.max_pool2d(level, level.shape[-1] // side)
                for level in levels[-skip_count:]
            ]
            levels.append(block(torch.cat(pooled_features, dim=1)))
        return self.head(levels[-1].mean(dim=(2, 3)))


class _Branch(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_channels, 32, batch_first=True, bidirectional=True)
        self.dense = nn.Linear(2 * 32, out_channels)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.dense(self.lstm(tokens)[0])


class SpectrumBiLSTM(nn.Module):
    """BiLSTM_FFT (section 4.4): (B, inputs, ...) to (B, outputs, ...), read in row-major order.

    With `split` (BiLSTM_FFT2) the real and the imaginary parts each have their own branch.
    """

    def __init__(self, in_channels: int, out_channels: int, split: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_channels, 64, num_layers=2, batch_first=True, bidirectional=True)
        self.heads = nn.ModuleList(
            [_Branch(2 * 64, out_channels // 2), _Branch(2 * 64, out_channels // 2)]
            if split
            else [nn.Sequential(nn.Linear(2 * 64, 32), nn.ReLU(), nn.Linear(32, out_channels))]
        )

    def forward(self, planes: Tensor) -> Tensor:
        shared_features = self.lstm(planes.flatten(2).transpose(1, 2))[0]  # (B, tokens, 128)
        predicted = torch.cat([head(shared_features) for head in self.heads], dim=2)
        return predicted.transpose(1, 2).unflatten(2, planes.shape[2:])
