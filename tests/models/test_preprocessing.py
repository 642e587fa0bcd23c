import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.images import create_blob

from freqseg.models import Crop, Preprocessing, create_network_input, is_featureless, select_crop

CROPPING = Preprocessing(size=64, crop_to_field=True)


@given(st.sampled_from([0, 16, 128, 255]), st.lists(st.integers(0, 400), min_size=4, max_size=4))
def test_uniform_bars_are_cropped_off(value, widths):
    top, left, bottom, right = widths
    pixels = np.random.default_rng(0).integers(150, 240, (120, 160), dtype=np.uint8)
    padded_image = np.pad(
        pixels, [(top * (value == 0), bottom * (value == 0)), (left, right)], constant_values=value
    )
    crop = select_crop(padded_image, CROPPING)
    assert np.abs(np.subtract(crop.shape, pixels.shape)).max() <= 12
    assert abs(crop.left - left) <= 6
    assert select_crop(padded_image, Preprocessing(size=64)).is_whole_image


def test_text_margin_is_cropped_off():
    pixels = np.pad(create_blob(0, (300, 300))[0] // 2 + 60, [(0, 0), (0, 200), (0, 0)])
    cv2.putText(pixels, "GAIN 54", (340, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    assert 300 <= select_crop(pixels, CROPPING).right <= 306


def test_uniform_background_around_an_object_is_kept():
    pixels = cv2.circle(np.full((200, 200), 200, np.uint8), (100, 100), 50, 60, cv2.FILLED)
    assert select_crop(pixels, CROPPING).is_whole_image


@given(st.integers(0, 100), st.integers(0, 200), st.sampled_from([(50, 70), (300, 600)]))
def test_pasted_plane_registers_with_the_image(top, left, shape):
    crop = Crop(top, left, top + 200, left + 400, (300, 600))
    plane = cv2.GaussianBlur(
        cv2.circle(np.zeros((64, 64), np.float32), (20, 40), 8, 1, -1), (0, 0), 2
    )
    moments = cv2.moments(crop.paste_plane(plane, shape))
    centroid = np.array([moments["m01"], moments["m10"]]) / moments["m00"]
    expected = (top + 40.5 * 200 / 64, left + 20.5 * 400 / 64)
    np.testing.assert_allclose((centroid + 0.5) * crop.image_shape / shape, expected, atol=0.5)


@pytest.mark.parametrize("noise_level", [0, 4])
def test_noise_is_featureless_but_a_small_or_faint_object_is_not(noise_level):
    pixels = np.random.default_rng(0).normal(128, noise_level, (256, 256, 3)).astype(np.uint8)
    assert is_featureless(pixels)
    for size, contrast in [(4, 100), (60, 10)]:
        with_object = pixels.copy()
        with_object[96 : 96 + size, 96 : 96 + size] += np.uint8(contrast)
        assert not is_featureless(with_object)


@pytest.mark.parametrize(("tint", "is_inpainted"), [((1, 1, 1), True), ((1, 0.8, 0.5), False)])
def test_colour_overlay_is_inpainted_only_in_a_greyscale_image(tint, is_inpainted):
    clean_image = (np.linspace(60, 180, 64)[:, None, None] * np.ones((64, 1)) * tint).astype(
        np.uint8
    )
    preprocessing = Preprocessing(size=64, inpaint_overlays=True)
    np.testing.assert_array_equal(create_network_input(clean_image, preprocessing), clean_image)
    pixels = cv2.circle(clean_image.copy(), (30, 30), 6, (230, 40, 20), cv2.FILLED)
    expected = clean_image if is_inpainted else pixels
    np.testing.assert_allclose(create_network_input(pixels, preprocessing), expected, atol=12)
