"""FUNet's forward pass and loss (section 4), for all nine variants."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import rgb_to_grayscale

from freqseg.networks.funet.config import MASK_THRESHOLD, FUNetConfig
from freqseg.networks.funet.predictors import SpectrumBiLSTM, SpectrumEncoder, SpectrumUNet
from freqseg.networks.funet.spectrum import (
    compute_central_spectrum,
    compute_magnitude,
    crop_or_pad_spectrum,
    join_complex_planes,
    reconstruct_image,
    split_complex_planes,
)
from freqseg.networks.network import NO_MAPS, MapRecorder, Network

# Reconstructed values of 0 and 1 become probabilities of 0.02 and 0.98. A steeper sigmoid would
# leave steps in the outline when the probabilities are enlarged to the image's size.
LOGIT_GAIN = 8
_LOSSES = {"mse": functional.mse_loss, "mae": functional.l1_loss}


def _build_predictor(config: FUNetConfig, class_count: int) -> nn.Module:
    # A sorted token also holds its row, column and magnitude.
    in_channels = (6 if config.colour else 2) + (3 if config.selection == "sorted" else 0)
    out_channels = 2 * class_count
    if config.predictor == "unet":
        return SpectrumUNet(in_channels, out_channels, config.widths)
    if config.predictor.startswith("bilstm"):
        return SpectrumBiLSTM(in_channels, out_channels, split=config.predictor == "bilstm2")
    long_skips = config.predictor == "encoder1"
    return SpectrumEncoder(
        in_channels, out_channels, config.widths, config.dense, config.window, long_skips
    )


class _Selection:
    """The frequencies of a batch that the predictor reads, and predicts for the masks."""

    def __init__(self, config: FUNetConfig, images: Tensor) -> None:
        is_sorted = config.selection == "sorted"
        self.shape = tuple(images.shape[-2:]) if is_sorted else (config.window, config.window)
        spectrum = compute_central_spectrum(
            images if config.colour else rgb_to_grayscale(images), self.shape
        )
        magnitude = compute_magnitude(spectrum)
        if config.magnitude_threshold:  # Sections 4.2 and 4.3
            max_magnitude = magnitude.amax(dim=(2, 3), keepdim=True)
            spectrum = spectrum * (magnitude > config.magnitude_threshold * max_magnitude)
        self.order: Tensor | None = None
        """(B, 1, tokens): the flat positions of sorted frequencies."""
        if is_sorted:  # Section 4.4.2
            count = min(config.window**2, self.shape[0] * self.shape[1])
            self.order = magnitude.flatten(2).topk(count).indices
        self.values = self.gather_frequencies(spectrum)

    def gather_frequencies(self, spectrum: Tensor) -> Tensor:
        if self.order is None:
            return spectrum
        return spectrum.flatten(2).take_along_dim(self.order, dim=2)

    def scatter_frequencies(self, values: Tensor) -> Tensor:
        """Undo `pick`, with zeros at the frequencies that were left out."""
        if self.order is None:
            return values
        empty_spectrum = values.new_zeros(*values.shape[:2], self.shape[0] * self.shape[1])
        return empty_spectrum.scatter(2, self.order.expand_as(values), values).unflatten(
            2, self.shape
        )

    def build_features(self) -> Tensor:
        planes = split_complex_planes(self.values)
        if self.order is None:
            return planes
        height, width = self.shape
        rows, columns = self.order // width - height // 2, self.order % width - width // 2
        return torch.cat([rows, columns, planes, compute_magnitude(self.values)], dim=1)


class FUNet(Network):
    # Rounding a predicted phase moves the whole mask.
    supports_bfloat16 = False

    def __init__(self, config: FUNetConfig, class_count: int, size: int, pretrained: bool) -> None:
        super().__init__()
        self.config = config
        self.predictor = _build_predictor(config, class_count)

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        size = images.shape[-2:]
        selection = _Selection(self.config, images)  # Eq. 4
        spectrum = selection.scatter_frequencies(
            join_complex_planes(self._predict_spectrum(selection))
        )
        reconstruction = reconstruct_image(spectrum, size)

        def reconstruct_from_window(side: int) -> Tensor:
            return reconstruct_image(crop_or_pad_spectrum(spectrum, (side, side)), size)

        maps.record("input_window", lambda: selection.scatter_frequencies(selection.values).abs())
        maps.record("predicted_spectrum", spectrum.abs)
        maps.record("predicted_phase", spectrum.angle)
        maps.record("rebuilt_mask", reconstruction)
        for stage in (2, 3, 4):
            side = self.config.window // 2 ** (stage - 1)
            maps.record("rebuilt_mask", partial(reconstruct_from_window, side), stage)
        return self.normalize_logits(LOGIT_GAIN * (reconstruction - MASK_THRESHOLD))

    def loss(self, images: Tensor, targets: Tensor, epoch: int) -> Tensor:
        selection = _Selection(self.config, images)
        expected = split_complex_planes(
            selection.gather_frequencies(compute_central_spectrum(targets, selection.shape))
        )
        return _LOSSES[self.config.loss](self._predict_spectrum(selection).float(), expected)

    def _predict_spectrum(self, selection: _Selection) -> Tensor:
        features = selection.build_features()
        return self.predictor(features.asinh() if self.config.compress else features)
