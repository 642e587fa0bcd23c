"""The frequency stream with its radial mask, and CMG, the gate that joins the two streams."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import build_conv_norm, centre_spectrum
from freqseg.networks.freqmamba.config import FreqMambaConfig
from freqseg.networks.network import MapRecorder


def _get_centred_frequencies(count: int) -> Tensor:
    """A centred spectrum's frequencies along one axis, in cycles per pixel."""
    return (torch.arange(count) - count // 2) / count


class RadialMask(nn.Module):
    """A learned weight from 0 to 1 for each frequency, starting as a high-pass filter."""

    initial_logits: Tensor

    def __init__(self, config: FreqMambaConfig, side: int) -> None:
        super().__init__()
        radius = 2 * torch.hypot(
            _get_centred_frequencies(side).unsqueeze(1), _get_centred_frequencies(side)
        )
        logits = torch.where(radius > config.cutoff, config.mask_logit, -config.mask_logit)
        self.register_buffer(
            "initial_logits", logits.float().view(1, 1, side, side), persistent=False
        )
        self.logits = nn.Parameter(self.initial_logits.clone())

    def forward(self, height: int, width: int) -> Tensor:
        """(1, 1, height, width), centred. At any size a frequency keeps its weight."""
        return self._resample_weights(self.logits, height, width)

    def compute_change(self, height: int, width: int) -> Tensor:
        """Return the weights minus those before training, shaped like `forward`'s."""
        weights = self._resample_weights(self.logits, height, width)
        return weights - self._resample_weights(self.initial_logits, height, width)

    @staticmethod
    def _resample_weights(logits: Tensor, height: int, width: int) -> Tensor:
        side = logits.shape[-1]
        if (height, width) == (side, side):
            return logits.sigmoid()
        # Plain resizing would displace the zero frequency.
        rows, columns = (
            (_get_centred_frequencies(count) * side + side // 2).clamp(0, side - 1)
            for count in (height, width)
        )
        positions = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        grid = ((2 * positions + 1) / side - 1).unsqueeze(0).to(logits.device)
        return functional.grid_sample(logits, grid, align_corners=False).sigmoid()


class FrequencyStream(nn.Module):
    """FFT, mask, convolutions and inverse FFT of (B, C, h, w) features."""

    def __init__(self, config: FreqMambaConfig, width: int, side: int, stage: int) -> None:
        super().__init__()
        self.stage = stage
        self.mask_first = config.mask_position == "before"
        self.mask = RadialMask(config, side)
        first_width, second_width = config.frequency_widths
        self.layers = nn.Sequential(
            build_conv_norm(2 * width, first_width),
            build_conv_norm(first_width, second_width),
            build_conv_norm(second_width, 2 * width, 1, activate=config.projection_relu),
        )

    def forward(self, features: Tensor, maps: MapRecorder) -> Tensor:
        # Half-precision FFTs lose the weak frequencies, and cuFFT refuses most sizes.
        spectrum = centre_spectrum(torch.fft.fft2(features.float(), norm="ortho"))
        parts = torch.cat([spectrum.real, spectrum.imag], dim=1)
        batch_size, _, height, width = features.shape
        weights = self.mask(height, width)
        mask = maps.select_branch(
            "radial_mask", self.stage, weights, lambda: torch.ones_like(weights)
        )
        parts = self.layers(parts * mask) if self.mask_first else self.layers(parts) * mask
        spectrum = torch.complex(*torch.fft.ifftshift(parts.float(), dim=(2, 3)).chunk(2, dim=1))
        restored_features = torch.fft.ifft2(spectrum, norm="ortho").real
        restored_features = restored_features.to(features.dtype).contiguous(
            memory_format=torch.channels_last
        )

        maps.record("radial_mask", mask.expand(batch_size, -1, -1, -1), self.stage)
        maps.record(
            "radial_mask_change",
            lambda: self.mask.compute_change(height, width).expand(batch_size, -1, -1, -1),
            self.stage,
        )
        maps.record("frequency_response", restored_features.abs, self.stage)
        return restored_features


class CrossModalityGate(nn.Module):
    def __init__(self, width: int, stage: int) -> None:
        super().__init__()
        self.stage = stage
        self.gate = nn.Sequential(nn.Conv2d(width, width, 1), nn.Sigmoid())
        self.refinement = nn.Conv2d(width, width, 1)

    def forward(self, spatial: Tensor, frequency: Tensor, maps: MapRecorder) -> Tensor:
        gate = maps.select_branch(
            "gate", self.stage, lambda: self.gate(frequency), lambda: torch.ones_like(spatial)
        )
        maps.record("gate", gate, self.stage)
        return spatial * gate + self.refinement(frequency)
