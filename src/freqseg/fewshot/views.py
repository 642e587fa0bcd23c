"""The views of an example that the head is trained on, with their frozen features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from freqseg.images import IGNORE_LABEL
from freqseg.networks import (
    FewShotNetwork,
    compute_window_side,
    convert_to_network_input,
    select_window,
)

UNLABELLED = -1
MAX_ZOOM_SIDE = 0.75
"""Objects whose window is a larger fraction of the image's side gain nothing from a zoom."""
_MAX_ORIENTED_ROTATION = 30


@dataclass(frozen=True)
class View:
    """A square image on the CPU. Each tensor has a batch axis of length 1."""

    pixels: Tensor
    """uint8 (1, size, size, 3)."""
    labels: Tensor
    """int16 (1, size, size): 0 for the background, a class number, or `UNLABELLED`."""
    features: list[Tensor]
    """float16 (1, width, h, w)."""
    base_logits: Tensor | None
    """float16 (1, classes, size, size), of the model that is adapted."""


def create_view(
    network: FewShotNetwork,
    pixels: np.ndarray,
    labels: np.ndarray,
    base_logits: np.ndarray | None,
    is_detail: bool = False,
) -> View:
    """Encode uint8 RGB `pixels`. `labels` and `base_logits` are as in `View`, without its batch."""
    pixel_batch = torch.tensor(pixels)[None]
    with torch.no_grad():
        images = convert_to_network_input(pixel_batch.to(next(network.parameters()).device))
        features = network.extract_features(images, is_detail)
    return View(
        pixel_batch,
        torch.tensor(labels)[None],
        [stage.to("cpu", torch.half, memory_format=torch.channels_last) for stage in features],
        None if base_logits is None else torch.tensor(base_logits, dtype=torch.half)[None],
    )


def resize_labels(labels: np.ndarray, size: int) -> np.ndarray:
    """Convert uint16 (H, W) `labels` to those of a `View`. Thin scribbles are preserved."""
    signed_labels = np.where(labels == IGNORE_LABEL, np.int16(UNLABELLED), labels.astype(np.int16))
    resize = partial(cv2.resize, dsize=(size, size), interpolation=cv2.INTER_AREA)
    return _resample_labels(signed_labels, resize)


def measure_zoom_side(view: View) -> float | None:
    """Return the side of the second pass's window for a perfect first pass; None if empty."""
    is_object = (view.labels > 0)[None]
    return float(select_window(is_object.float()).side) if is_object.any() else None


def create_detail_view(
    network: FewShotNetwork, view: View, has_wide_field: bool, generator: np.random.Generator
) -> View:
    """Return a rotated, tinted and possibly mirrored crop around one object of the whole `view`."""
    matrix = _sample_transform(network, view, has_wide_field, generator)
    warp = partial(
        cv2.warpAffine, M=matrix, dsize=(network.detail_size,) * 2, borderMode=cv2.BORDER_REFLECT
    )
    gains = generator.uniform(0.94, 1.06, 3) * generator.uniform(0.85, 1.15)
    colours = (warp(view.pixels[0].numpy()) / 255) ** np.exp(generator.uniform(-0.25, 0.25))
    pixels = np.clip(255 * gains * colours, 0, 255).astype(np.uint8)
    base_logits = None
    if view.base_logits is not None:
        base_logits = np.stack([warp(plane) for plane in view.base_logits[0].float().numpy()])
    labels = _resample_labels(view.labels[0].numpy(), warp)
    return create_view(network, pixels, labels, base_logits, is_detail=True)


def _sample_transform(
    network: FewShotNetwork, view: View, has_wide_field: bool, generator: np.random.Generator
) -> np.ndarray:
    """Return the (2, 3) affine matrix from `view` to a detail view."""
    is_object = (view.labels[0] > 0).numpy()
    size = len(is_object)
    if (measure_zoom_side(view) or 1) > MAX_ZOOM_SIDE:  # Crop at about the first pass's scale.
        centre, side = generator.uniform(0.25, 0.75, 2) * size, size / 2
    else:
        _, _, statistics, centres = cv2.connectedComponentsWithStats(is_object.view(np.uint8))
        weights = np.sqrt(statistics[1:, cv2.CC_STAT_AREA])
        index = 1 + generator.choice(len(weights), p=weights / weights.sum())
        extent = statistics[index, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max() / size
        centre = centres[index]
        side = size * (0.6 if has_wide_field else float(compute_window_side(torch.tensor(extent))))
    side *= np.exp(generator.uniform(-0.3, 0.4))
    centre = centre + generator.uniform(-0.15, 0.15, 2) * side
    max_rotation = 180 if network.can_mirror else _MAX_ORIENTED_ROTATION
    rotation = generator.uniform(-max_rotation, max_rotation)
    matrix = cv2.getRotationMatrix2D((0, 0), rotation, network.detail_size / side)
    if network.can_mirror and generator.random() < 0.5:
        matrix[0] *= -1
    matrix[:, 2] = (network.detail_size - 1) / 2 - matrix[:, :2] @ centre
    return matrix


def _resample_labels(labels: np.ndarray, resample: Callable[..., np.ndarray]) -> np.ndarray:
    """Give each output pixel the label with the largest coverage, however small."""
    best_coverage = resample(np.zeros(labels.shape, np.float32))
    resampled_labels = np.full(best_coverage.shape, UNLABELLED, np.int16)
    for label in np.flatnonzero(np.bincount(labels[labels != UNLABELLED])):
        coverage = resample((labels == label).astype(np.float32))
        resampled_labels[coverage > best_coverage] = label
        best_coverage = np.maximum(best_coverage, coverage)
    return resampled_labels
