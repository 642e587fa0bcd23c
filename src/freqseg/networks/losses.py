"""Loss terms that several networks share. Logits and targets are (B, classes, H, W)."""

from torch import Tensor
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

# Marking this fraction of an image without objects costs half of the maximum loss.
_EMPTY_MASK_SMOOTHING_FRACTION = 0.02


def overlap_loss(overlap: Tensor, total: Tensor, targets: Tensor) -> Tensor:
    """Return the mean of 1 - `overlap` / `total`; both are pixel counts, (B, classes)."""
    # Smoothing makes an empty prediction of an empty mask perfect. There it must exceed
    # one pixel, or a false alarm of any size would cost the same and leave no gradient.
    is_empty = targets.amax(dim=(2, 3)) <= 0.5
    smoothing = 1 + is_empty * (
        _EMPTY_MASK_SMOOTHING_FRACTION * targets.shape[2] * targets.shape[3]
    )
    return (1 - (overlap + smoothing) / (total + smoothing)).mean()


def dice_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """One minus soft Dice with a squared denominator, averaged over images and classes."""
    probability = logits.float().sigmoid()
    overlap = (probability * targets).sum(dim=(2, 3))
    total = (probability.square() + targets.square()).sum(dim=(2, 3))
    return overlap_loss(2 * overlap, total, targets)


def bce_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits.float(), targets)


def dice_bce_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return dice_loss(logits, targets) + bce_loss(logits, targets)


def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Focal loss with gamma 2, and equal weights for foreground and background."""
    return sigmoid_focal_loss(logits.float(), targets, alpha=-1, reduction="mean")
