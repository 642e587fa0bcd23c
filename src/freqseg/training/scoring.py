"""Score a finished model on the test split of its data."""

from collections.abc import Iterable, Sequence

import numpy as np

from freqseg.images import IGNORE_LABEL
from freqseg.inference import Model, find_seen_images
from freqseg.metrics import compute_bootstrap_interval, compute_mean_dice
from freqseg.models import Card, Score
from freqseg.training.data import TrainingData

FALSE_ALARM_FRACTION = 0.002
"""Marking a larger fraction of an image without objects is a false alarm."""


def score_test_split(
    model: Model, data: TrainingData, teachers: Sequence[Card] = ()
) -> tuple[Score, ...]:
    """Return one score per source, without images that the model or `teachers` were fitted on."""
    seen_indices = find_seen_images(data.hashes, [model.card, *teachers])
    scores = []
    for source_index, source in enumerate(data.data_sources):
        image_pairs = (
            data.examples[index].load()
            for index in data.get_split_indices("test")
            if data.dataset_indices[index] == source_index and index not in seen_indices
        )
        label_table = data.label_tables[source_index]
        mask_pairs = (
            (model.segment(pixels).mask, label_table[truth]) for pixels, truth in image_pairs
        )
        if score := score_masks(source.name, mask_pairs, len(data.classes)):
            scores.append(score)
    return tuple(scores)


def score_masks(
    dataset_name: str, mask_pairs: Iterable[tuple[np.ndarray, np.ndarray]], class_count: int
) -> Score | None:
    """Score (predicted, true) masks. Return None if no true mask has an object."""
    dice_scores, false_alarms = [], []
    for predicted, truth in mask_pairs:
        is_counted = np.not_equal(truth, np.uint16(IGNORE_LABEL))
        predicted, truth = predicted * is_counted, truth * is_counted
        if truth.any():
            dice_scores.append(compute_mean_dice(predicted, truth, class_count))
        else:
            false_alarms.append(np.count_nonzero(predicted) > FALSE_ALARM_FRACTION * truth.size)
    if not dice_scores:
        return None
    lower_bound, upper_bound = compute_bootstrap_interval(dice_scores)
    return Score(
        data=dataset_name,
        images=len(dice_scores),
        dice=round(float(np.mean(dice_scores)), 4),
        interval=(round(lower_bound, 4), round(upper_bound, 4)),
        empty_images=len(false_alarms),
        false_alarms=sum(false_alarms),
    )
