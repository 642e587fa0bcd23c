"""A reference mask, and the Dice of any model's mask against it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from freqseg.images import IGNORE_LABEL
from freqseg.metrics import compute_dice, compute_mean_dice


@dataclass(frozen=True, eq=False)
class GroundTruth:
    class_labels: np.ndarray
    """uint16 (H, W): 0, the 1-based class, or `IGNORE_LABEL`."""
    class_names: Sequence[str] = ()

    def compute_dice(self, mask: np.ndarray, model_classes: Sequence[str]) -> float:
        """Return the Dice of `mask`, whose label n is `model_classes[n - 1]`.

        It is the mean over the classes that both sides name. If there are none, the foregrounds
        are compared. Ignored pixels are not counted.
        """
        is_counted = self.class_labels != IGNORE_LABEL
        predicted, truth = mask * is_counted, self.class_labels * is_counted
        shared_names = [name for name in model_classes if name in self.class_names]
        if not shared_names:
            return compute_dice(predicted > 0, truth > 0)
        return compute_mean_dice(
            _renumber_classes(predicted, model_classes, shared_names),
            _renumber_classes(truth, self.class_names, shared_names),
            len(shared_names),
        )


def _renumber_classes(
    labels: np.ndarray, class_names: Sequence[str], shared_names: Sequence[str]
) -> np.ndarray:
    lookup_table = np.zeros(IGNORE_LABEL, np.uint16)
    for label, name in enumerate(shared_names, start=1):
        lookup_table[class_names.index(name) + 1] = label
    return lookup_table[labels]
