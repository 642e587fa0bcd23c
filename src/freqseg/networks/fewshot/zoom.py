"""Selecting, cropping and pasting the window of the second pass.

Only tensor operations are used, without data-dependent control flow, so that a pass with a zoom can
be batched, captured in a CUDA graph and exported to ONNX.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_CELL_SIZE = 8
_MIN_RELATIVE_PROBABILITY = 0.4
_FLOOD_STEP_COUNT, _FLOOD_RADIUS = 8, 4
_MARGIN, _MIN_SIDE = 0.09, 0.22


class Window(NamedTuple):
    """One square per image. Each field is (B,), as a fraction of the image's height and width."""

    top: Tensor
    left: Tensor
    side: Tensor


def compute_window_side(object_extent: Tensor) -> Tensor:
    """Return the side of the window around an object. Both are fractions of the image's side."""
    return (2 * object_extent + _MARGIN).clamp(_MIN_SIDE, 1)


def select_window(probability: Tensor) -> Window:
    """Return the window around the most probable object of `probability`, (B, 1, H, W)."""
    cells = functional.avg_pool2d(probability, _CELL_SIZE)
    smoothed_cells = functional.avg_pool2d(cells, 3, 1, 1)
    region = (smoothed_cells >= smoothed_cells.amax(dim=(2, 3), keepdim=True)).float()
    is_object = cells > _MIN_RELATIVE_PROBABILITY * cells.amax(dim=(2, 3), keepdim=True)
    object_cells = torch.maximum(is_object.float(), region)
    for _ in range(_FLOOD_STEP_COUNT):
        dilated_region = functional.max_pool2d(region, 2 * _FLOOD_RADIUS + 1, 1, _FLOOD_RADIUS)
        region = dilated_region * object_cells
    row_centre, height = _measure_interval(region.amax(dim=(1, 3)))
    column_centre, width = _measure_interval(region.amax(dim=(1, 2)))
    side = compute_window_side(torch.maximum(height, width))
    top, left = (
        torch.minimum((centre - side / 2).clamp(min=0), 1 - side)
        for centre in (row_centre, column_centre)
    )
    return Window(top, left, side)


def crop_window(images: Tensor, window: Window, size: int) -> Tensor:
    """Resample `window` of (B, C, H, W) `images` to (B, C, size, size), with antialiasing."""
    return _resample_images(images, window, (size, size))


def resize_images(images: Tensor, size: int) -> Tensor:
    """Equal to `interpolate(antialias=True)`, which has no ONNX operator."""
    origin = images.new_zeros(1)
    return crop_window(images, Window(origin, origin, origin + 1), size)


def blend_window(planes: Tensor, crops: Tensor, window: Window, crop_weight: float) -> Tensor:
    """Return (B, C, H, W) `planes`, mixed inside `window` with its `crops`, (B, C, h, w)."""
    top, left, side = window
    height, width = planes.shape[-2:]
    inverse_window = Window(-top / side, -left / side, 1 / side)
    pasted_crops = _resample_images(crops, inverse_window, (height, width))
    is_in_rows, is_in_columns = (
        (_get_pixel_centres(length, planes) - (start + side / 2)[:, None]).abs() < side[:, None] / 2
        for start, length in ((top, height), (left, width))
    )
    weights = crop_weight * is_in_rows.float()[:, None, :, None] * is_in_columns[:, None, None]
    return planes + weights * (pasted_crops - planes)


def _get_pixel_centres(length: int, reference: Tensor) -> Tensor:
    return (torch.arange(length, device=reference.device) + 0.5) / length


def _measure_interval(occupancy: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centre and the extent of the ones in each row of (B, N) `occupancy`."""
    length = occupancy.shape[1]
    centres = _get_pixel_centres(length, occupancy)
    first, last = 1 - (occupancy * (1 - centres)).amax(dim=1), (occupancy * centres).amax(dim=1)
    return (first + last) / 2, last - first + 1 / length


def _resample_images(images: Tensor, window: Window, shape: tuple[int, int]) -> Tensor:
    """Apply a separable triangle filter. Samples outside `images` are 0."""
    side, matrices = window.side[:, None, None], []
    for start, input_length, length in zip(window[:2], images.shape[-2:], shape, strict=True):
        positions = start[:, None, None] + side * _get_pixel_centres(length, images)[:, None]
        distances = (positions - _get_pixel_centres(input_length, images)).abs()
        weights = (1 - distances / (side / length).clamp(min=1 / input_length)).clamp(min=0)
        matrices.append((weights / weights.sum(dim=2, keepdim=True).clamp(min=1e-6))[:, None])
    return matrices[0] @ images @ matrices[1].transpose(2, 3)
