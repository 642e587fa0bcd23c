"""FFTs and complex tensors as real matrix products and real pairs, for tracing to ONNX.

ONNX has no complex dtype, and for feature-map sizes ONNX Runtime's DFT operator is slower than
dense matrix products. The networks' code is unchanged: `RealFftMode` intercepts its calls.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_ZERO_ANGLE_EPSILON = 1e-30


@dataclass(frozen=True)
class ComplexPair:
    """A complex tensor. A method that is not defined here must be linear, such as `flatten`."""

    real: Tensor
    imag: Tensor

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> ComplexPair:
        """Apply a linear `function`, such as `pad` or `roll`, to each part."""
        return cls(
            *(_call_on_part(function, part, args, kwargs or {}) for part in ("real", "imag"))
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "device"):
            return getattr(self.real, name)
        method = getattr(Tensor, name)
        return lambda *args, **kwargs: self.__torch_function__(method, (), (self, *args), kwargs)

    def __getitem__(self, index: Any) -> ComplexPair:
        return ComplexPair(self.real[index], self.imag[index])

    def __mul__(self, factor: Any) -> ComplexPair:
        if not isinstance(factor, ComplexPair):
            return ComplexPair(self.real * factor, self.imag * factor)
        return ComplexPair(
            self.real * factor.real - self.imag * factor.imag,
            self.real * factor.imag + self.imag * factor.real,
        )

    __rmul__ = __mul__

    def __truediv__(self, divisor: Tensor | float) -> ComplexPair:
        return self * (1 / divisor)

    def conj(self) -> ComplexPair:
        return ComplexPair(self.real, -self.imag)

    def abs(self) -> Tensor:
        return (self.real * self.real + self.imag * self.imag).sqrt()

    def angle(self) -> Tensor:
        # The half-angle form of atan2, which ONNX lacks; it is singular on the negative real axis.
        is_negative_real = (self.imag == 0) & (self.real < 0)
        tangent = self.imag / (self.abs() + self.real).clamp(min=_ZERO_ANGLE_EPSILON)
        return torch.where(is_negative_real, math.pi, 2 * tangent.atan())


class RealFftMode(TorchFunctionMode):
    """Within this mode, `torch.fft` and `torch.complex` return `ComplexPair`s."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _REPLACEMENTS.get(function, function)(*args, **(kwargs or {}))


def _call_on_part(function: Callable[..., Any], part: str, args: Any, kwargs: Any) -> Tensor:
    arguments = (
        getattr(value, part) if isinstance(value, ComplexPair) else value for value in args
    )
    return function(*arguments, **kwargs)


def _compute_dft_matrix(size: int, norm: str | None, is_inverse: bool) -> np.ndarray:
    """Return the symmetric complex128 (size, size) matrix of a 1D transform."""
    transform: Callable[..., np.ndarray] = np.fft.ifft if is_inverse else np.fft.fft
    return transform(np.eye(size), norm=norm)


def _create_constant(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _compute_fft2(
    values: Tensor | ComplexPair, *, is_inverse: bool, norm: str | None = None
) -> ComplexPair:
    """Transform the last two axes in three real products per part, instead of six.

    The real part of a DFT matrix is even in the frequency and its imaginary part is odd, so the
    products with their sum give those with their difference by reversing the rows.
    """
    height, width = map(int, values.shape[-2:])
    rows, columns = (_compute_dft_matrix(size, norm, is_inverse) for size in (height, width))
    row_sum = _create_constant(rows.real + rows.imag)
    column_sum = _create_constant((columns.real + columns.imag) / 2)
    column_difference = _create_constant((columns.real - columns.imag) / 2)
    negated_indices = torch.tensor(-np.arange(height) % height)

    def reverse_rows(part: Tensor) -> Tensor:
        return part.index_select(part.ndim - 2, negated_indices)

    def compute_real_part(real: Tensor, imag: Tensor) -> Tensor:
        sum_term = (reverse_rows(real) - imag) @ column_sum
        return row_sum @ (sum_term + (real + reverse_rows(imag)) @ column_difference)

    if isinstance(values, ComplexPair):
        # The exporter drops a part that is not used.
        return ComplexPair(
            compute_real_part(values.real, values.imag),
            compute_real_part(values.imag, -values.real),
        )
    row_product = row_sum @ values
    sum_product, difference_product = row_product @ column_sum, row_product @ column_difference
    return ComplexPair(
        reverse_rows(sum_product) + difference_product,
        sum_product - reverse_rows(difference_product),
    )


def _multiply_rows(matrix: np.ndarray, values: Tensor | ComplexPair) -> ComplexPair:
    """Return the product of the complex `matrix` and the last two axes of `values`."""
    real, imag = _create_constant(matrix.real), _create_constant(matrix.imag)
    if not isinstance(values, ComplexPair):
        return ComplexPair(real @ values, imag @ values)
    return ComplexPair(
        real @ values.real - imag @ values.imag, imag @ values.real + real @ values.imag
    )


def _compute_fft(values: Any, norm: str | None, is_inverse: bool) -> ComplexPair:
    """Transform axis -2 by one Cooley-Tukey step. A dense matrix for 3,136 tokens takes 79 MB."""
    *leading_shape, size, channel_count = values.shape
    size = int(size)
    first_size = max(factor for factor in range(1, math.isqrt(size) + 1) if size % factor == 0)
    second_size = size // first_size
    exponents = np.outer(np.arange(first_size), np.arange(second_size))[..., None] / size
    twiddles = np.exp((2j if is_inverse else -2j) * np.pi * exponents)
    first_pass = _multiply_rows(
        _compute_dft_matrix(first_size, norm, is_inverse),
        values.reshape(-1, first_size, second_size * channel_count),
    ).reshape(-1, first_size, second_size, channel_count)
    second_pass = _multiply_rows(
        _compute_dft_matrix(second_size, norm, is_inverse),
        first_pass * ComplexPair(_create_constant(twiddles.real), _create_constant(twiddles.imag)),
    )
    return second_pass.transpose(1, 2).reshape(*leading_shape, size, channel_count)


def _compute_rfft(values: Tensor, *, dim: int = -1, norm: str | None = None) -> ComplexPair:
    spectrum = _compute_fft(values.transpose(dim, -2), norm, is_inverse=False)
    return spectrum[..., : int(values.shape[dim]) // 2 + 1, :].transpose(dim, -2)


def _compute_irfft(
    values: ComplexPair, n: int, *, dim: int = -1, norm: str | None = None
) -> Tensor:
    size = int(n)
    frequencies = np.arange(size)
    # A negative frequency is the conjugate of the positive one.
    indices = torch.tensor(np.minimum(frequencies, size - frequencies))
    signs = _create_constant(np.sign(size / 2 - frequencies)[:, None])
    spectrum = values.transpose(dim, -2).index_select(values.ndim - 2, indices)
    spectrum = ComplexPair(spectrum.real, spectrum.imag * signs)
    return _compute_fft(spectrum, norm, is_inverse=True).real.transpose(dim, -2)


def _shift_spectrum(values: Any, dim: Sequence[int], *, sign: int) -> Any:
    return values.roll([sign * (int(values.shape[axis]) // 2) for axis in dim], list(dim))


_REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.fft.fft2: partial(_compute_fft2, is_inverse=False),
    torch.fft.ifft2: partial(_compute_fft2, is_inverse=True),
    torch.fft.rfft: _compute_rfft,
    torch.fft.irfft: _compute_irfft,
    torch.fft.fftshift: partial(_shift_spectrum, sign=1),
    torch.fft.ifftshift: partial(_shift_spectrum, sign=-1),
    torch.complex: ComplexPair,
}
