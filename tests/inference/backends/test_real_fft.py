"""The real-valued replacements give torch.fft's results."""

import pytest
import torch
from hypothesis import given, strategies as st
from torch import fft

from freqseg.inference.backends.real_fft import RealFftMode

FUNCTIONS = {
    "amplitude": lambda x, norm: fft.fftshift(fft.fft2(x, norm=norm), dim=(-2, -1)).abs(),
    "phase": lambda x, norm: fft.fft2(torch.complex(x, x + 1), norm=norm).angle().cos(),
    "filter": lambda x, norm: fft.ifft2(fft.fft2(x, norm=norm).conj() * x / 2, norm=norm).imag,
    "complex": lambda x, norm: fft.fft2(torch.complex(x, x.flip(1)), norm=norm).imag,
    "unshift": lambda x, norm: fft.ifftshift(x, dim=(1, 2)),
    "real": lambda x, norm: fft.irfft(
        fft.rfft(x, dim=1, norm=norm) * torch.complex(x, x)[:, :1], x.shape[1], dim=1, norm=norm
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@given(st.integers(2, 9), st.integers(1, 9), st.sampled_from([None, "ortho", "forward"]))
def test_replacement_matches_torch(name, height, width, norm):
    values = torch.rand(2, height, width, generator=torch.Generator().manual_seed(0))
    with RealFftMode():
        actual = FUNCTIONS[name](values, norm)
    torch.testing.assert_close(actual, FUNCTIONS[name](values, norm), atol=1e-3, rtol=1e-3)
