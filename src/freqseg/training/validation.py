"""Validation metrics at the network's resolution: Dice and false alarms, counted separately."""

import torch
from torch import Tensor

from freqseg.training.scoring import FALSE_ALARM_FRACTION


def sum_validation_metrics(logits: Tensor, targets: Tensor, exclusive: bool) -> Tensor:
    """Return (Dice sum, images with objects, false alarms, images without) of one batch.

    `logits` and `targets` are (B, classes, H, W). Dice is the mean over the classes present.
    """
    probabilities = logits.float().sigmoid()
    highest = probabilities.amax(dim=1, keepdim=True)
    foreground = probabilities.sum(dim=1, keepdim=True) if exclusive else highest
    predicted = (foreground > 0.5) & (probabilities == highest)
    areas = (predicted + targets).sum(dim=(2, 3))
    class_dice = 2 * (predicted * targets).sum(dim=(2, 3)) / areas.clamp(min=1)
    dice = class_dice.sum(dim=1) / (areas > 0).sum(dim=1).clamp(min=1)
    is_negative = targets.sum(dim=(1, 2, 3)) == 0
    is_marked = (foreground > 0.5).float().mean(dim=(1, 2, 3)) > FALSE_ALARM_FRACTION
    return torch.stack([dice, ~is_negative, is_negative & is_marked, is_negative]).sum(dim=1)
