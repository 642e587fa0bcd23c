"""FBE, the frequency-based enhancement module (section 3.2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.blocks import Residual, centre_spectrum
from freqseg.networks.network import MapRecorder


class FrequencyEnhancement(nn.Module):
    """Changes the amplitude spectrum of (B, C, h, w) features and keeps their phase."""

    def __init__(self, width: int, stage: int, normalized: bool = False) -> None:
        super().__init__()
        self.stage = stage
        self.normalized = normalized
        self.channel_attention = nn.Conv1d(1, 1, 5, padding=2, bias=False)
        self.amplitude_mix = nn.Conv2d(width, width, 1, bias=False)
        self.residual = Residual(width)

    def forward(self, features: Tensor, maps: MapRecorder) -> Tensor:
        modulated_features = maps.select_branch(
            "fbe", self.stage, lambda: self._modulate_amplitude(features, maps), features
        )
        return maps.select_branch(  # Eq. 5
            "fbe_residual",
            self.stage,
            lambda: self.residual(modulated_features),
            modulated_features,
        )

    def _modulate_amplitude(self, features: Tensor, maps: MapRecorder) -> Tensor:
        # Half-precision FFTs lose the weak frequencies, and cuFFT refuses most sizes.
        spectrum = torch.fft.fft2(features.float(), norm="ortho")  # Eq. 1
        # The small floor keeps the gradient finite where a frequency is absent.
        amplitude = (spectrum.real.square() + spectrum.imag.square() + 1e-8).sqrt()
        pooled_features = features.mean(dim=(2, 3)).unsqueeze(1)  # (B, 1, C)
        gate = self.channel_attention(pooled_features).sigmoid()  # Eq. 2
        gate = gate.transpose(1, 2).unsqueeze(-1)
        if self.normalized:
            standard_scores = functional.instance_norm(amplitude.log())
            enhanced_amplitude = amplitude * (
                1 + (self.amplitude_mix(standard_scores) * gate).tanh()
            )
        else:
            enhanced_amplitude = (
                self.amplitude_mix(amplitude) * (features * gate) + amplitude
            )  # Eq. 3 and 4
        # Scaling the spectrum keeps its phase without `angle`, whose gradient is unstable.
        ratio = enhanced_amplitude / amplitude
        restored_features = torch.fft.ifft2(spectrum * ratio, norm="ortho").real

        maps.record("amplitude", lambda: centre_spectrum(amplitude), self.stage)
        maps.record(
            "enhanced_amplitude", lambda: _symmetrize_spectrum(enhanced_amplitude).abs(), self.stage
        )
        maps.record("amplitude_ratio", lambda: _symmetrize_spectrum(ratio), self.stage)
        return restored_features.to(features.dtype).contiguous(memory_format=torch.channels_last)


def _symmetrize_spectrum(values: Tensor) -> Tensor:
    """Return, centred, the mean of the uncentred `values` at frequencies k and -k.

    Taking the real part of the inverse FFT has this effect on a gain or an amplitude.
    """
    return centre_spectrum(values + values.flip(2, 3).roll((1, 1), dims=(2, 3))) / 2
