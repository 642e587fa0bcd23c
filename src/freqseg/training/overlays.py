"""Augmentations that draw over a batch: Doppler colour, calipers, text, glass and blank frames.

Images are (B, 3, H, W) from 0 to 1. Callers set the default device to that of the images.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from freqseg.training.recipe import Augmentation

_CALIPER_PAIR_COUNT = 2
_TEXT_BLOCK_COUNT = 3


def draw_overlays(images: Tensor, targets: Tensor, settings: Augmentation) -> tuple[Tensor, Tensor]:
    if settings.glass:
        is_glass = _sample_half_planes(images) & _sample_events(images, settings.glass)
        glass = _sample_uniform(images, 0.78, 1) + _sample_uniform(images, -0.03, 0.03, 3)
        images, targets = torch.where(is_glass, glass, images), targets * ~is_glass
    if settings.blank:
        is_blank = _sample_events(images, settings.blank)
        images, targets = torch.where(is_blank, _draw_blanks(images), images), targets * ~is_blank
    if settings.doppler:
        images = torch.where(
            _sample_events(images, settings.doppler), _draw_doppler(images), images
        )
    if settings.annotations:
        calipers = _draw_calipers(images) & _sample_events(images, settings.annotations)
        text = _draw_text(images) & _sample_events(images, settings.annotations)
        tint = _sample_uniform(images, 0, 1, 3) * _sample_events(images, 0.4)
        images = torch.where(calipers | text, _sample_uniform(images, 0.7, 1) - tint, images)
    return images.clamp(0, 1), targets


def _sample_uniform(images: Tensor, low: float, high: float, channel_count: int = 1) -> Tensor:
    return low + (high - low) * torch.rand(len(images), channel_count, 1, 1)


def _sample_events(images: Tensor, probability: float) -> Tensor:
    return _sample_uniform(images, 0, 1) < probability


def _sample_smooth_noise(images: Tensor, knot_count: int) -> Tensor:
    knots = torch.randn(len(images), 1, knot_count, knot_count)
    return functional.interpolate(knots, images.shape[2:], mode="bicubic")


def _get_coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return broadcastable row and column coordinates from 0 to 1."""
    height, width = images.shape[2:]
    return torch.linspace(0, 1, height).view(-1, 1), torch.linspace(0, 1, width)


def _sample_box_distances(images: Tensor, heights: Tensor, widths: Tensor) -> Tensor:
    """Return the signed distance to a box at a random position, negative inside it."""
    rows, columns = _get_coordinates(images)
    return torch.maximum(
        (rows - _sample_uniform(images, 0.05, 0.95)).abs() - heights / 2,
        (columns - _sample_uniform(images, 0.05, 0.95)).abs() - widths / 2,
    )


def _sample_half_planes(images: Tensor) -> Tensor:
    rows, columns = _get_coordinates(images)
    angles = _sample_uniform(images, 0, 2 * math.pi)
    distances = (rows - 0.5) * angles.sin() + (columns - 0.5) * angles.cos()
    return distances + 0.05 * _sample_smooth_noise(images, 6) > _sample_uniform(images, -0.2, 0.4)


def _draw_blanks(images: Tensor) -> Tensor:
    """Return smooth gradients in the images' mean colour or a random grey, with noise."""
    colours = images.mean(dim=(2, 3), keepdim=True) * _sample_uniform(images, 0.6, 1.6)
    colours = torch.where(_sample_events(images, 0.5), colours, _sample_uniform(images, 0, 1))
    shading = 1 + _sample_smooth_noise(images, 2) * _sample_uniform(images, 0, 0.15)
    noise = torch.randn_like(images[:, :1]) * _sample_uniform(images, 0, 0.2).square()
    # Black borders stay in half of the images, as with a covered endoscope.
    is_border = (images.amax(dim=1, keepdim=True) < 0.02) & _sample_events(images, 0.5)
    return (colours * shading + noise) * ~is_border


def _draw_doppler(images: Tensor) -> Tensor:
    """Draw red-to-yellow and blue-to-cyan flow inside an outlined box."""
    distances = _sample_box_distances(
        images, _sample_uniform(images, 0.3, 1.8), _sample_uniform(images, 0.3, 1.8)
    )
    coarse_weight = _sample_uniform(images, 0, 1)
    flow = _sample_smooth_noise(images, 10) * coarse_weight.sqrt()
    flow = flow + _sample_smooth_noise(images, 32) * (1 - coarse_weight).sqrt()
    speed = flow.abs() - _sample_uniform(images, 0.9, 1.9)
    primary = (_sample_uniform(images, 0.6, 1) + speed).clamp(max=1)
    green = _sample_uniform(images, 0, 0.35) + speed * _sample_uniform(images, 0, 0.8)
    secondary = _sample_uniform(images, 0, 0.15).expand_as(primary)
    colours = torch.cat([primary, green, secondary], dim=1)
    colours = torch.where(flow > 0, colours, colours.flip(1))
    images = torch.where((speed > 0) & (distances < 0), colours, images)
    is_outline = distances.abs() < 0.6 / images.shape[3]
    return torch.where(is_outline, _sample_uniform(images, 0.3, 1, 3), images)


def _draw_calipers(images: Tensor) -> Tensor:
    """Return a bool mask of pairs of crosses that are joined by dotted lines."""
    rows, columns = _get_coordinates(images)
    thickness = _sample_uniform(images, 0.5, 1.1) / images.shape[3]
    arm_length = _sample_uniform(images, 0.01, 0.03)
    mask = torch.zeros_like(images[:, :1], dtype=torch.bool)
    for _ in range(_CALIPER_PAIR_COUNT):
        ends = [_sample_uniform(images, 0.1, 0.9, 2).chunk(2, dim=1) for _ in range(2)]
        for row, column in ends:
            down, across = (rows - row).abs(), (columns - column).abs()
            mask |= (down.minimum(across) < thickness) & (down.maximum(across) < arm_length)
        (row, column), (last_row, last_column) = ends
        height, width = last_row - row, last_column - column
        length = torch.hypot(height, width) + 1e-6
        along = ((rows - row) * height + (columns - column) * width) / length
        offset = ((rows - row) * width - (columns - column) * height) / length
        is_dot = along % arm_length < arm_length / 3
        mask |= (offset.abs() < thickness) & (along > 0) & (along < length) & is_dot
    return mask


def _draw_text(images: Tensor) -> Tensor:
    """Return a bool mask of blocks of random glyphs in character cells."""
    rows, columns = _get_coordinates(images)
    line_height = _sample_uniform(images, 0.03, 0.06)
    cell_width = 0.6 * line_height
    is_cell = (rows % line_height < 0.7 * line_height) & (columns % cell_width < 0.8 * cell_width)
    is_block = torch.zeros_like(is_cell)
    for _ in range(_TEXT_BLOCK_COUNT):
        sizes = _sample_uniform(images, 0.03, 0.12), _sample_uniform(images, 0.05, 0.35)
        is_block |= _sample_box_distances(images, *sizes) < 0
    return is_block & is_cell & (_sample_smooth_noise(images, images.shape[3] // 2).abs() < 0.45)
