"""Conversions between images and centred spectra.

A spectrum is complex (B, C, h, w) with zero frequency at (h // 2, w // 2). It has Eq. 4's factor
1 / RC and the paper's scale of 0 to 255, so its values do not depend on the image size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from freqseg.networks.blocks import centre_spectrum

MAX_INTENSITY = 255


def compute_central_spectrum(images: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the central `shape` frequencies of `images`, (B, C, H, W) in [0, 1]."""
    return (
        crop_or_pad_spectrum(centre_spectrum(torch.fft.fft2(images.float(), norm="forward")), shape)
        * MAX_INTENSITY
    )


def reconstruct_image(spectrum: Tensor, shape: Sequence[int]) -> Tensor:
    """Return images of `shape`, roughly in [0, 1], by inverse FFT of the padded `spectrum`."""
    full_spectrum = torch.fft.ifftshift(
        crop_or_pad_spectrum(spectrum / MAX_INTENSITY, shape), dim=(-2, -1)
    )
    return torch.fft.ifft2(full_spectrum, norm="forward").real


def crop_or_pad_spectrum(spectrum: Tensor, shape: Sequence[int]) -> Tensor:
    """Crop, or pad with zeros, to `shape` around the zero frequency."""
    margins: list[int] = []
    for old_size, new_size in zip(spectrum.shape[-2:], shape, strict=True):
        leading_margin = new_size // 2 - old_size // 2
        margins = [leading_margin, new_size - old_size - leading_margin, *margins]
    return functional.pad(spectrum, margins)


def split_complex_planes(spectrum: Tensor) -> Tensor:
    """Complex (B, C, ...) to real (B, 2C, ...): the real parts, then the imaginary ones."""
    return torch.cat([spectrum.real, spectrum.imag], dim=1)


def join_complex_planes(planes: Tensor) -> Tensor:
    return torch.complex(*planes.float().chunk(2, dim=1))


def compute_magnitude(spectrum: Tensor) -> Tensor:
    """Eq. 8, averaged over colours: (B, 1, h, w)."""
    return spectrum.abs().mean(dim=1, keepdim=True)
