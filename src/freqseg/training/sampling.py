"""Draw the training samples of an epoch."""

from collections.abc import Sequence

import numpy as np

from freqseg.datasets import load_public_datasets
from freqseg.errors import FreqsegError
from freqseg.training.data import TrainingData
from freqseg.training.labelled_datasets import LabelledDataset
from freqseg.training.recipe import Sampling


def check_sampling_weights(sampling: Sampling, datasets: Sequence[LabelledDataset]) -> None:
    """Raise if `sampling.weights` names neither one of `datasets` nor a public data set."""
    dataset_names = [dataset.name for dataset in datasets]
    public_titles = {dataset.title for dataset in load_public_datasets().values()}
    if unknown_names := sampling.weights.keys() - dataset_names - public_titles:
        raise FreqsegError(
            f"sampling.weights: no data set is named {min(unknown_names)!r}; "
            f"choose from {', '.join(dataset_names)}"
        )


def draw_epoch_indices(
    data: TrainingData, sampling: Sampling, generator: np.random.Generator
) -> np.ndarray:
    """Return shuffled indices of training examples, each as often as its probability requires."""
    indices = data.get_split_indices("train")
    if sampling == Sampling():
        return generator.permutation(indices)
    sample_count = sampling.epoch_size or len(indices)
    # Systematic sampling: each count is its expected value, rounded up or down.
    cumulative = np.cumsum(compute_sampling_probabilities(data, sampling))
    positions = (np.arange(sample_count) + generator.random()) / sample_count
    return generator.permutation(indices[np.searchsorted(cumulative[:-1], positions)])


def compute_sampling_probabilities(data: TrainingData, sampling: Sampling) -> np.ndarray:
    """Return the probability of drawing each training example."""
    indices = data.get_split_indices("train")
    groups = np.array([data.examples[index].group for index in indices])
    weights = np.zeros(len(indices))
    for dataset_index in np.unique(data.dataset_indices[indices]):
        is_member = data.dataset_indices[indices] == dataset_index
        _, group_ids, sizes = np.unique(groups[is_member], return_inverse=True, return_counts=True)
        group_weights = sizes[group_ids] ** -float(sampling.group_balance)
        dataset_weight = sampling.weights.get(data.datasets[dataset_index].name, 1)
        weights[is_member] = dataset_weight * group_weights / group_weights.mean()
    is_negative = data.is_negative[indices]
    if sampling.negative_fraction and is_negative.any() and not is_negative.all():
        weights[is_negative] *= sampling.negative_fraction / weights[is_negative].sum()
        weights[~is_negative] *= (1 - sampling.negative_fraction) / weights[~is_negative].sum()
    return weights / weights.sum()
