"""Training the few-shot head: its context branch on whole views, its detail branch on crops."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freqseg.fewshot.views import UNLABELLED, View
from freqseg.images import IGNORE_LABEL
from freqseg.metrics import compute_mean_dice
from freqseg.networks import (
    FeatureProjection,
    FewShotHead,
    compute_colour_statistics,
    convert_to_network_input,
    encode_colours,
)
from freqseg.progress import CancellationToken, raise_if_cancelled

STEP_COUNT = 200
_VIEWS_PER_STEP, _CROPS_PER_VIEW = 4, 2
_CELL_SIZE, _CELLS_PER_CROP = 8, 6
_LEARNING_RATE, _WEIGHT_DECAY = 6e-3, 0.3
_COLOUR_NOISE = 0.15
_FEATURE_GAINS = (0.3, 0.2, 0.1, 0.03, 0.1)
"""For each encoder stage and DINOv2. Wide, deep features would otherwise swamp the others."""
_CORRECTION_PENALTY = 0.003
_LOGIT_ADJUSTMENT, _MAX_LOGIT_SHIFT = 0.55, 2
_BALANCED_BACKGROUND_RATIO, _FULL_SHIFT_VIEW_COUNT = 3, 10
_STATISTICS_SAMPLE_COUNT = 8192


class _Crop(NamedTuple):
    """Aligned (B, channels, h, w) windows. The first four are the inputs of `refine_logits`."""

    colours: Tensor
    first_stage: Tensor
    context: Tensor
    coarse_logits: Tensor
    targets: Tensor
    base_logits: Tensor


class _PreparedView(NamedTuple):
    view: View
    colour_statistics: tuple[Tensor, Tensor]
    cell_targets: Tensor
    cell_base_logits: Tensor | float


def train_head(
    views: Sequence[View],
    class_count: int,
    step_fraction: float = 1,
    cancelled: CancellationToken | None = None,
) -> FewShotHead:
    """Return a new head, trained on the CPU for `step_fraction` of `STEP_COUNT` steps."""
    step_count, generator = round(step_fraction * STEP_COUNT), np.random.default_rng(0)
    view_stream = _iterate_shuffled([_prepare_view(view, class_count) for view in views], generator)
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(0)
        head = _create_head(views, class_count)
        optimizer = torch.optim.AdamW(
            head.parameters(), betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY, fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, _LEARNING_RATE, step_count, pct_start=0.1, cycle_momentum=False
        )
        for step in range(step_count):
            raise_if_cancelled(cancelled)
            batch = list(islice(view_stream, min(_VIEWS_PER_STEP, len(views))))
            optimizer.zero_grad()
            _compute_batch_loss(head, batch, step, generator).backward()
            optimizer.step()
            schedule.step()
    return head.eval()


@torch.no_grad()
def favour_rare_classes(head: FewShotHead, whole_views: Sequence[View]) -> None:
    """Raise the logits of classes with few pixels, by less as the count of views grows.

    A few masks show little of an object's variety, and unfamiliar parts default to background.
    """
    bias = cast(Tensor, head.fine_output.bias)
    labels = torch.cat([view.labels[view.labels != UNLABELLED] for view in whole_views])
    counts = torch.bincount(labels.int(), minlength=1 + len(bias))
    log_odds = (counts[0] / (_BALANCED_BACKGROUND_RATIO * counts[1:].clamp(min=1))).log()
    shift = (_LOGIT_ADJUSTMENT * log_odds).clamp(0, _MAX_LOGIT_SHIFT)
    bias += shift * min(1, _FULL_SHIFT_VIEW_COUNT / len(whole_views)) ** 0.5


@torch.no_grad()
def predict_view(head: FewShotHead | None, view: View) -> Tensor:
    """Return (1 + classes, size, size) logits, without a zoom. Without `head`, the base model's."""
    logits = torch.zeros(()) if view.base_logits is None else view.base_logits.float()
    if head:
        logits = logits + head(convert_to_network_input(view.pixels), view.features)
    return _prepend_background(logits)[0]


def score_head(head: FewShotHead | None, view: View) -> float:
    """Return the mean class Dice of `predict_view`."""
    logits = predict_view(head, view)
    predicted_labels, class_count = logits.max(dim=0).indices.numpy(), len(logits) - 1
    labels = view.labels[0].numpy()
    true_labels = np.where(labels == UNLABELLED, np.uint16(IGNORE_LABEL), labels.astype(np.uint16))
    return compute_mean_dice(predicted_labels.astype(np.uint16), true_labels, class_count)


def _create_head(views: Sequence[View], class_count: int) -> FewShotHead:
    head = FewShotHead([stage.shape[1] for stage in views[0].features], class_count)
    for index, projection in enumerate(cast(Sequence[FeatureProjection], head.projections)):
        stages = [view.features[index][0].flatten(1).T for view in views]
        stride = sum(map(len, stages)) // _STATISTICS_SAMPLE_COUNT | 1
        samples = torch.cat([stage[::stride] for stage in stages]).float()
        projection.mean = samples.mean(dim=0)
        projection.scale = _FEATURE_GAINS[index] / (samples.std(dim=0) + 0.01)
    if views[0].base_logits is None:
        torch.nn.init.constant_(cast(Tensor, head.coarse_output.bias), -2)
    else:  # Training starts from exactly the base model's prediction.
        for parameter in (*head.coarse_output.parameters(), *head.fine_output.parameters()):
            torch.nn.init.zeros_(parameter)
    return head.to(memory_format=torch.channels_last)


def _prepare_view(view: View, class_count: int) -> _PreparedView:
    base_logits = view.base_logits
    return _PreparedView(
        view,
        compute_colour_statistics(convert_to_network_input(view.pixels[:, ::2, ::2])),
        functional.avg_pool2d(_encode_one_hot(view.labels, class_count), _CELL_SIZE),
        0.0 if base_logits is None else functional.avg_pool2d(base_logits.float(), _CELL_SIZE),
    )


def _iterate_shuffled[Item](
    items: Sequence[Item], generator: np.random.Generator
) -> Iterator[Item]:
    while True:
        yield from (items[index] for index in generator.permutation(len(items)))


def _compute_batch_loss(
    head: FewShotHead, batch: Sequence[_PreparedView], step: int, generator: np.random.Generator
) -> Tensor:
    coarse_losses, crops = [], []
    crop_count = _CROPS_PER_VIEW * _VIEWS_PER_STEP // len(batch)
    for prepared in batch:
        context, coarse_logits = head.encode_context(prepared.view.features)
        logits = coarse_logits + prepared.cell_base_logits
        coarse_losses.append(_compute_loss(logits, prepared.cell_targets))
        for cell in _sample_cells(logits.detach(), prepared.cell_targets, crop_count, generator):
            crops.append(_cut_crop(prepared, context, coarse_logits, cell))
    crop = _augment_crops(_Crop(*map(torch.cat, zip(*crops, strict=True))), step)
    logits = head.refine_logits(*crop[:4])
    loss = (
        _compute_loss(logits + crop.base_logits, crop.targets) + torch.stack(coarse_losses).mean()
    )
    has_base = batch[0].view.base_logits is not None
    return loss + _CORRECTION_PENALTY * logits.square().mean() if has_base else loss


def _sample_cells(
    logits: Tensor, targets: Tensor, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the (count, 2) top left cells of crops, mostly around errors and boundaries."""
    labelled_fraction = targets[0].sum(dim=0)
    fractions = targets[0] / labelled_fraction.clamp(min=1e-6)
    errors = (_prepend_background(logits)[0].softmax(dim=0) - fractions).abs()
    scores = (errors / 2 + fractions * (1 - fractions)).sum(dim=0) + 0.1 * (1 - fractions[0]) + 1e-3
    indices = torch.multinomial((scores * labelled_fraction).ravel(), count, replacement=True)
    centres = np.stack(np.divmod(indices.numpy(), len(scores)), axis=1)
    corners = centres - _CELLS_PER_CROP // 2 + generator.integers(-1, 2, centres.shape)
    return np.clip(corners, 0, len(scores) - _CELLS_PER_CROP)


def _cut_crop(
    prepared: _PreparedView, context: Tensor, coarse_logits: Tensor, cell: np.ndarray
) -> _Crop:
    def get_window(elements_per_cell: int) -> tuple[slice, slice]:
        (top, left), side = (cell * elements_per_cell).tolist(), _CELLS_PER_CROP * elements_per_cell
        return slice(top, top + side), slice(left, left + side)

    view, pixel_window, cell_window = prepared.view, get_window(_CELL_SIZE), get_window(1)
    images = convert_to_network_input(view.pixels[:, *pixel_window])
    first_stage = view.features[0]
    return _Crop(
        encode_colours(images, *prepared.colour_statistics),
        first_stage[..., *get_window(first_stage.shape[-1] // context.shape[-1])],
        context[..., *cell_window],
        coarse_logits[..., *cell_window],
        _encode_one_hot(view.labels[:, *pixel_window], coarse_logits.shape[1]),
        torch.zeros(1, 1, 1, 1)
        if view.base_logits is None
        else view.base_logits[..., *pixel_window].float(),
    )


def _augment_crops(crop: _Crop, step: int) -> _Crop:
    """Mix and shift each crop's colours, and apply the dihedral transform number `step`."""
    count = len(crop.colours)
    gains = 1 + _COLOUR_NOISE * torch.randn(count, 1, 1)
    mixing = gains * torch.eye(3) + 0.6 * _COLOUR_NOISE * torch.randn(count, 3, 3)
    colours = torch.einsum("nij,ngjhw->ngihw", mixing, crop.colours.unflatten(1, (2, 3)))
    offsets = _COLOUR_NOISE * (torch.randn(count, 1, 1, 1) + torch.randn(count, 6, 1, 1))
    flip_axes = [axis for axis, bit in ((2, 1), (3, 2)) if step & bit]
    tensors = (tensor.flip(flip_axes) for tensor in (colours.flatten(1, 2) + offsets, *crop[1:]))
    tensors = (tensor.transpose(2, 3) if step & 4 else tensor for tensor in tensors)
    return _Crop(*(tensor.contiguous(memory_format=torch.channels_last) for tensor in tensors))


def _encode_one_hot(labels: Tensor, class_count: int) -> Tensor:
    """Return float (B, 1 + class_count, H, W), which is all 0 where `labels` is unlabelled."""
    return (labels[:, None] == torch.arange(class_count + 1)[:, None, None]).float()


def _prepend_background(logits: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(logits[:, :1]), logits], dim=1).contiguous()


def _compute_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus Dice loss. `targets` sum to each element's labelled fraction."""
    log_probabilities = _prepend_background(logits).log_softmax(dim=1)
    cross_entropy = -(targets * log_probabilities).sum() / targets.sum().clamp(min=1e-3)
    probabilities = log_probabilities[:, 1:].exp()
    overlap = (probabilities * targets[:, 1:]).sum(dim=(0, 2, 3))
    total = (probabilities * targets.sum(dim=1, keepdim=True) + targets[:, 1:]).sum(dim=(0, 2, 3))
    return cross_entropy + 1 - ((2 * overlap + 1) / (total + 1)).mean()
