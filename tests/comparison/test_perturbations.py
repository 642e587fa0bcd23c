import numpy as np
import pytest
from support.images import create_blob

from freqseg.comparison.perturbations import NARROW_BAND, PERTURBATIONS, apply_perturbations


def test_perturbations_are_seeded_by_case_name():
    pixels, _ = create_blob(0, (240, 320))
    first_images, second_images = (
        dict(apply_perturbations(pixels, "a")),
        dict(apply_perturbations(pixels, "a")),
    )
    assert list(first_images) == list(PERTURBATIONS)
    for name, image in first_images.items():
        assert (image.shape, image.dtype) == (pixels.shape, np.uint8)
        assert (image == second_images[name]).all()
        assert (image != pixels).any()
    assert (dict(apply_perturbations(pixels, "b"))["noise 5%"] != first_images["noise 5%"]).any()


def test_perturbations_have_their_stated_strength():
    images = dict(apply_perturbations(np.full((200, 200, 3), 120, np.uint8), "grey"))
    assert NARROW_BAND not in images
    assert images["noise 5%"].std() == pytest.approx(0.05 * 255, rel=0.02)
    assert (images["darker"].mean(), images["brighter"].mean()) == (60, 180)


def test_narrow_band_ignores_the_red_channel():
    pixels = np.array([[[200, 90, 60], [120, 90, 60]]], np.uint8)
    image = dict(apply_perturbations(pixels, "mucosa"))[NARROW_BAND]
    assert (image[0, 0] == image[0, 1]).all()
    assert image.mean() == pytest.approx(pixels.mean(), abs=1)
