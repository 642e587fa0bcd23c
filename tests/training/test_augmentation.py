import contextlib

import pytest
import torch
from hypothesis import given, strategies as st

from freqseg.training.augmentation import augment_batch
from freqseg.training.recipe import Augmentation, load_recipe


def create_batch(seed):
    torch.manual_seed(seed)
    targets = (torch.rand(3, 1, 16, 16) > 0.5).float()
    return targets.expand(3, 3, 16, 16).clone(), targets


@given(st.integers(0, 1000), st.sampled_from(["zeros", "reflection"]))
def test_masks_move_with_their_images(seed, border):
    geometry = {"rotation": 180, "zoom": (0.5, 2), "stretch": 0.4, "shift": 0.2, "warp": 0.03}
    settings = Augmentation(horizontal_flip=True, border=border, **geometry)
    original, targets = create_batch(seed)
    images, transformed_targets = augment_batch(original, targets, settings)
    torch.testing.assert_close(images[:, :1], transformed_targets)
    assert not torch.allclose(transformed_targets, targets)


def test_warp_displacement_matches_the_setting():
    torch.manual_seed(0)
    ramp = torch.linspace(0, 1, 64).expand(50, 1, 64, 64)
    _, warped_ramp = augment_batch(
        ramp.repeat(1, 3, 1, 1), ramp, Augmentation(warp=0.02, border="reflection")
    )
    assert 0.015 < (warped_ramp - ramp).std() < 0.025


def test_autocast_does_not_change_the_result():
    settings = Augmentation(rotation=30, warp=0.02)
    exact = augment_batch(*create_batch(0), settings)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(augment_batch(*create_batch(0), settings), exact)


@given(st.integers(0, 1000))
def test_colour_jitter_keeps_masks_and_the_intensity_range(seed):
    fractions = (
        "brightness",
        "contrast",
        "saturation",
        "tint",
        "gamma",
        "shuffle_channels",
        "grey",
    )
    settings = Augmentation(**dict.fromkeys(fractions, 0.5), noise=0.1, blur=(0.1, 1.5))
    original, targets = create_batch(seed)
    images, new_targets = augment_batch(original, targets, settings)
    torch.testing.assert_close(new_targets, targets)
    assert 0 <= images.min() <= images.max() <= 1
    assert not torch.allclose(images, original)


def test_most_crops_avoid_the_object_and_all_stay_registered():
    torch.manual_seed(0)
    targets = torch.zeros(200, 1, 64, 64)
    targets[..., 20:60, 4:34] = 1
    images, transformed_targets = augment_batch(
        targets.repeat(1, 3, 1, 1), targets, Augmentation(crops=1)
    )
    torch.testing.assert_close(images[:, :1], transformed_targets)
    fractions = transformed_targets.mean(dim=(1, 2, 3))
    assert 0.5 < (fractions < 0.01).float().mean() < 0.9
    assert (fractions > 0.5).any()


def test_crops_shrink_to_fit_beside_a_large_object():
    torch.manual_seed(0)
    targets = torch.zeros(60, 1, 64, 64)
    targets[..., 16:] = 1
    _, transformed_targets = augment_batch(
        targets.repeat(1, 3, 1, 1), targets, Augmentation(crops=1)
    )
    assert (transformed_targets.mean(dim=(1, 2, 3)) < 0.05).float().mean() > 0.5


@pytest.mark.parametrize("recipe_name", ["fbnet-polyp-gpu", "fbnet-thyroid-gpu", "fbnet-gland-gpu"])
def test_augmentation_reads_no_value_back_from_the_device(recipe_name, monkeypatch):
    """Meta tensors have no values, so any host synchronization or CPU operand raises."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    images, targets = (
        torch.empty(4, 3, 64, 64, device="meta"),
        torch.empty(4, 2, 64, 64, device="meta"),
    )
    augmented_batch = augment_batch(images, targets, load_recipe(recipe_name).augmentation)
    assert [tensor.shape for tensor in augmented_batch] == [images.shape, targets.shape]
