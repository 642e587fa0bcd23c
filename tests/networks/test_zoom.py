import torch
from hypothesis import given, strategies
from torch.nn import functional

from freqseg.networks.fewshot.zoom import blend_window, crop_window, resize_images, select_window

SIZE = 128
POSITIONS, EXTENTS = strategies.integers(0, 88), strategies.integers(8, 40)


@given(POSITIONS, POSITIONS, EXTENTS, EXTENTS)
def test_window_contains_the_object_and_pastes_back_in_position(top, left, height, width):
    mask = torch.zeros(1, 1, SIZE, SIZE)
    mask[..., top : top + height, left : left + width] = 1
    window = select_window(mask)
    pasted_mask = blend_window(torch.zeros_like(mask), crop_window(mask, window, SIZE), window, 1)
    assert float(window.side) <= 2 * (max(height, width) + 16) / SIZE + 0.1
    assert ((pasted_mask > 0.5) != mask).sum() <= 4  # The corners may be rounded.


def test_resize_equals_antialiased_interpolation():
    images = torch.rand(2, 3, 50, 20, generator=torch.Generator().manual_seed(0))
    expected = functional.interpolate(images, 28, mode="bilinear", antialias=True)
    torch.testing.assert_close(resize_images(images, 28), expected, atol=1e-4, rtol=0)
