import pytest
import torch

from freqseg.training.augmentation import augment_batch
from freqseg.training.recipe import Augmentation


def augment_grey_batch(**settings):
    torch.manual_seed(0)
    images = (0.2 + 0.2 * torch.rand(16, 1, 64, 64)).repeat(1, 3, 1, 1)
    return images, *augment_batch(images, torch.ones(16, 1, 64, 64), Augmentation(**settings))


@pytest.mark.parametrize("setting", ["doppler", "annotations"])
def test_overlay_changes_a_minority_of_pixels_and_no_target(setting):
    original, images, targets = augment_grey_batch(**{setting: 1})
    changed_fractions = ((images - original).abs().amax(1) > 0.05).float().mean(dim=(1, 2))
    assert 0 < changed_fractions.min() <= changed_fractions.max() < 0.5
    torch.testing.assert_close(targets, torch.ones_like(targets))


def test_doppler_has_red_and_blue_flow():
    red, _, blue = augment_grey_batch(doppler=1)[1].unbind(1)
    assert (red - blue > 0.5).float().mean() > 0.005
    assert (blue - red > 0.5).float().mean() > 0.005


def test_blank_images_have_empty_targets():
    assert not augment_grey_batch(blank=1)[2].any()


def test_targets_are_cleared_exactly_on_glass():
    _, images, targets = augment_grey_batch(glass=1)
    assert 0.1 < targets.mean() < 0.9
    assert torch.equal(images.amin(1) > 0.7, targets[:, 0] < 0.5)
