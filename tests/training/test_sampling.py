import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.images import create_blob

from freqseg import FreqsegError
from freqseg.models import DataSource, Preprocessing
from freqseg.training import LabelledDataset, LabelledExample, TrainingData
from freqseg.training.recipe import Sampling
from freqseg.training.sampling import (
    check_sampling_weights,
    compute_sampling_probabilities,
    draw_epoch_indices,
)


def create_dataset(name, groups, negative_count=0):
    def create_example(index, group, split):
        pixels, mask = create_blob(index)
        labels = (mask & (index >= negative_count)).astype(np.uint8)
        return LabelledExample(f"{name}{index}", group, split, lambda: (pixels, labels))

    examples = [create_example(index, group, "train") for index, group in enumerate(groups)]
    return LabelledDataset(DataSource(name=name), (), [*examples, create_example(99, "v", "val")])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    datasets = [create_dataset("videos", "aaab", negative_count=1), create_dataset("stills", "cd")]
    return TrainingData(datasets, Preprocessing(size=32), tmp_path_factory.mktemp("scratch"))


@pytest.mark.parametrize(
    ("sampling", "expected_ratios"),
    [
        (Sampling(weights={"stills": 3}), [1, 1, 1, 1, 3, 3]),
        (Sampling(group_balance=1), [2, 2, 2, 6, 3, 3]),
        (Sampling(negative_fraction=0.5), [5, 1, 1, 1, 1, 1]),
    ],
)
def test_probabilities_follow_the_settings(data, sampling, expected_ratios):
    expected = np.divide(expected_ratios, sum(expected_ratios))
    np.testing.assert_allclose(compute_sampling_probabilities(data, sampling), expected)


@given(st.integers(0, 1000), st.integers(1, 200))
def test_each_training_image_is_drawn_within_one_of_its_expected_count(data, seed, epoch_size):
    sampling = Sampling(weights={"stills": 2.5}, group_balance=0.5, epoch_size=epoch_size)
    indices = draw_epoch_indices(data, sampling, np.random.default_rng(seed))
    counts = np.bincount(indices, minlength=8)[data.get_split_indices("train")]
    assert counts.sum() == len(indices) == epoch_size
    assert np.abs(counts - epoch_size * compute_sampling_probabilities(data, sampling)).max() < 1


def test_weight_for_unknown_dataset_is_rejected(data):
    check_sampling_weights(Sampling(weights={"videos": 2, "PolypGen": 1}), data.datasets)
    with pytest.raises(FreqsegError, match=r"'vidoes'.*videos, stills"):
        check_sampling_weights(Sampling(weights={"vidoes": 2}), data.datasets)
