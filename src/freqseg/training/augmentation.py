"""Random transforms of a whole batch, on the batch's device, drawn from torch's global seed."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from freqseg.training.overlays import draw_overlays
from freqseg.training.recipe import Augmentation

# Crops are squares on a grid with this many cells per side.
_GRID_SIZE = 32
_CROP_CELL_RANGE = (7, 20)
_BACKGROUND_CROP_PROBABILITY = 2 / 3
_WARP_KNOT_COUNT = 5


def augment_batch(images: Tensor, targets: Tensor, settings: Augmentation) -> tuple[Tensor, Tensor]:
    """Transform `images` (B, 3, H, W) and `targets` (B, outputs, H, W), both in [0, 1]."""
    if settings == Augmentation():
        return images, targets
    # Tensors are created on the device, so that the host never waits for it. Half precision would
    # displace the sampling grid by up to a pixel.
    with images.device, torch.autocast(images.device.type, enabled=False):
        channels = torch.cat([_apply_colour_jitter(images, settings), targets], dim=1)
        transforms = _sample_affine_transforms(len(images), settings)
        if settings.crops:
            transforms = _apply_random_crops(transforms, targets, settings.crops)
        grid = _compute_sampling_grid(transforms, channels, settings.warp)
        channels = functional.grid_sample(
            channels, grid, padding_mode=settings.border, align_corners=False
        )
        images, targets = draw_overlays(channels[:, :3], channels[:, 3:], settings)
    return images.contiguous(memory_format=torch.channels_last), targets


def _sample_uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def _sample_affine_transforms(count: int, settings: Augmentation) -> Tensor:
    """Return (count, 2, 3) matrices from output to input coordinates."""
    angle = _sample_uniform(-1, 1, count) * math.radians(settings.rotation)
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1)
    log_zoom = _sample_uniform(math.log(settings.zoom[0]), math.log(settings.zoom[1]), count, 1)
    log_stretch = _sample_uniform(-0.5, 0.5, count, 1) * settings.stretch
    scale = (torch.cat([log_stretch, -log_stretch], dim=1) - log_zoom).exp()
    flips_enabled = (settings.horizontal_flip, settings.vertical_flip)
    is_flipped = torch.stack([torch.rand(count) < enabled / 2 for enabled in flips_enabled], dim=1)
    linear = rotation.view(count, 2, 2) * torch.where(is_flipped, -scale, scale).unsqueeze(1)
    translation = _sample_uniform(-2, 2, count, 2, 1) * settings.shift
    return torch.cat([linear, translation], dim=2)


def _compute_sampling_grid(transforms: Tensor, channels: Tensor, warp: float) -> Tensor:
    """Return (B, H, W, 2): the input coordinates of each output pixel."""
    grid = functional.affine_grid(transforms, list(channels.shape), align_corners=False)
    if not warp:
        return grid
    knots = 2 * warp * torch.randn(len(grid), 2, _WARP_KNOT_COUNT, _WARP_KNOT_COUNT)
    # In output coordinates, so that a crop is deformed no more than a whole image.
    knots = torch.einsum("bij,bjhw->bihw", transforms[:, :, :2], knots)
    offsets = functional.interpolate(knots, grid.shape[1:3], mode="bicubic", align_corners=True)
    return grid + offsets.permute(0, 2, 3, 1)


def _apply_random_crops(transforms: Tensor, targets: Tensor, probability: float) -> Tensor:
    """Restrict each of `transforms` to a small square of its image with `probability`."""
    count = len(targets)
    occupancy = functional.adaptive_max_pool2d(targets.amax(1, keepdim=True), _GRID_SIZE)
    occupancy = occupancy * (torch.rand(count, 1, 1, 1) < _BACKGROUND_CROP_PROBABILITY)
    # (count, sides, rows, columns): nonzero if the square has an object or leaves the image.
    obstruction = torch.cat(
        [
            functional.pad(functional.max_pool2d(occupancy, side, 1), (0, side - 1) * 2, value=1)
            for side in range(*_CROP_CELL_RANGE)
        ],
        dim=1,
    )
    # Take the largest free square up to a random size, at a random position.
    sides = torch.arange(*_CROP_CELL_RANGE).view(1, -1, 1, 1)
    is_allowed = (obstruction == 0) & (sides <= torch.randint(*_CROP_CELL_RANGE, (count, 1, 1, 1)))
    priority, index = (is_allowed * (sides + torch.rand_like(obstruction))).flatten(1).max(dim=1)
    side = (index // _GRID_SIZE**2 + _CROP_CELL_RANGE[0]).view(-1, 1, 1)
    corner = torch.stack([index % _GRID_SIZE, index // _GRID_SIZE % _GRID_SIZE], dim=1)[..., None]
    linear = transforms[:, :, :2] * side / _GRID_SIZE
    crop_transforms = torch.cat([linear, (2 * corner + side) / _GRID_SIZE - 1], dim=2)
    is_cropped = (priority > 0) & (torch.rand(count) < probability)
    return torch.where(is_cropped.view(-1, 1, 1), crop_transforms, transforms)


def _apply_colour_jitter(images: Tensor, settings: Augmentation) -> Tensor:
    count = len(images)

    def sample_factors(max_deviation: float, channel_count: int = 1) -> Tensor:
        return _sample_uniform(1 - max_deviation, 1 + max_deviation, count, channel_count, 1, 1)

    def sample_events(probability: float) -> Tensor:
        return torch.rand(count, 1, 1, 1) < probability

    if settings.shuffle_channels:
        order = torch.rand(count, 3, 1, 1).argsort(dim=1)
        shuffled_images = images.gather(1, order.expand_as(images))
        images = torch.where(sample_events(settings.shuffle_channels), shuffled_images, images)
    if settings.colour_transfer:
        means = images.mean(dim=(2, 3), keepdim=True) + 0.01
        gains = torch.where(sample_events(settings.colour_transfer), means.roll(1, 0) / means, 1)
        images = images * gains
    grey = images.mean(dim=1, keepdim=True)
    images = grey.lerp(images, sample_factors(settings.saturation) * ~sample_events(settings.grey))
    images = grey.mean(dim=(2, 3), keepdim=True).lerp(images, sample_factors(settings.contrast))
    images = images * (sample_factors(settings.brightness) * sample_factors(settings.tint, 3))
    if settings.gamma:
        images = images.clamp(0, 1) ** sample_factors(settings.gamma)
    if settings.blur:
        images = _blur_images(images, _sample_uniform(*settings.blur, count, 1))
    if settings.noise:
        images = images + torch.randn_like(grey) * (sample_factors(1) * (settings.noise / 2))
    return images.clamp(0, 1)


def _blur_images(images: Tensor, sigmas: Tensor) -> Tensor:
    """Blur each image with a 5 x 5 Gaussian of its own standard deviation; `sigmas` is (B, 1)."""
    taps = (-0.5 * (torch.arange(-2, 3) / sigmas).square()).softmax(dim=1).T[..., None, None, None]
    blurred_images = functional.pad(images, (2, 2, 2, 2), mode="reflect")
    for axis in (2, 3):
        shifted_views = [
            blurred_images.narrow(axis, offset, images.shape[axis]) for offset in range(5)
        ]
        blurred_images = shifted_views[0] * taps[0]
        for offset in range(1, 5):
            blurred_images.addcmul_(shifted_views[offset], taps[offset])
    return blurred_images
