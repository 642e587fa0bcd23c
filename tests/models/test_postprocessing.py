import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from freqseg import Result
from freqseg.models import Crop, Outputs, postprocess_outputs
from freqseg.networks import Network


def create_result(probabilities, **outputs):
    crop = Crop.from_whole_image(probabilities[0])
    planes = postprocess_outputs(probabilities, Outputs(**outputs), crop)
    return Result.from_probabilities(planes, np.zeros(crop.shape, np.uint8), keep_floats=False)


@given(st.integers(0, 1000), st.integers(2, 4))
def test_sigmoids_of_normalized_logits_equal_the_softmax(seed, class_count):
    logits = 4 * torch.randn(
        2, class_count + 1, 3, 3, generator=torch.Generator().manual_seed(seed)
    )
    network = Network()
    network.exclusive_class_count = class_count
    normalized_logits = network.normalize_logits(logits)
    expected = torch.cat([logits[:, :-1], 0 * logits[:, :1]], 1).softmax(1)[:, :-1]
    torch.testing.assert_close(normalized_logits[:, :-1].sigmoid(), expected)
    assert normalized_logits[:, -1].equal(logits[:, -1])


@pytest.mark.parametrize(("exclusive", "expected"), [(True, [1, 1, 2, 0]), (False, [1, 0, 0, 0])])
def test_exclusive_classes_leave_no_hole_where_they_meet(exclusive, expected):
    probabilities = np.float32([[[0.9, 0.48, 0.45, 0.2]], [[0.05, 0.45, 0.48, 0.2]]])
    assert create_result(probabilities, exclusive=exclusive).mask[0].tolist() == expected


def test_boundary_output_separates_touching_objects():
    foreground, boundary = np.zeros((2, 40, 60), np.float32)
    foreground[5:35, 5:55] = boundary[5:35, 5:55] = 1
    boundary[8:32, 8:27] = boundary[8:32, 33:52] = 0
    assert create_result(foreground[None]).instances.max() == 1
    instances = create_result(np.stack([foreground, boundary]), boundary=True).instances
    assert np.bincount(instances.ravel())[1:].tolist() == [30 * 24, 30 * 24]


def test_boundary_model_handles_an_empty_prediction():
    assert not create_result(np.zeros((2, 8, 8), np.float32), boundary=True).instances.any()


def test_small_objects_are_removed():
    probabilities = np.zeros((1, 20, 20), np.float32)
    probabilities[0, :2, :2] = probabilities[0, 10:, 10:] = 1
    assert create_result(probabilities, min_object_fraction=0.02).mask.sum() == 100


def test_touching_classes_are_separate_instances():
    assert create_result(np.float32([[[1, 0, 1]], [[0, 1, 0]]])).instances.tolist() == [[1, 2, 3]]
