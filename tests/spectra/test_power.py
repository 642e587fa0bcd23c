import numpy as np
import pytest

from freqseg.images import IGNORE_LABEL
from freqseg.spectra.filters import Band
from freqseg.spectra.power import compute_band_energy, compute_radial_power, compute_zone_masks
from freqseg.spectra.scales import FrequencyScale

SHAPE = (200, 320)
PIXELS = FrequencyScale.from_shape(SHAPE, "pixel")
ROWS, COLUMNS = np.mgrid[: SHAPE[0], : SHAPE[1]]
LESION = np.hypot(ROWS - 70, COLUMNS - 230) < 50
TEXTURED = np.rint(
    128
    + 40 * np.where(LESION, np.cos(2 * np.pi * 0.21 * ROWS), np.cos(2 * np.pi * 0.053 * COLUMNS))
).astype(np.uint8)


def test_white_noise_power_equals_variance():
    noise = np.random.default_rng(0).normal(128, 20, SHAPE).clip(0, 255).astype(np.uint8)
    result = compute_radial_power(noise, np.zeros(SHAPE), PIXELS)
    assert list(result.power) == ["Background"]
    np.testing.assert_allclose(
        result.power["Background"][result.frequencies > 0.05], 400, rtol=0.15
    )


def test_each_zone_peaks_at_its_texture_frequency():
    result = compute_radial_power(
        TEXTURED, LESION, FrequencyScale.from_shape(SHAPE, "mm", (0.1, 0.1))
    )
    peaks = {name: result.frequencies[power.argmax()] for name, power in result.power.items()}
    assert list(peaks) == ["Lesion", "Boundary", "Background"]
    assert peaks["Lesion"] == pytest.approx(2.1, rel=0.1)
    assert peaks["Background"] == pytest.approx(0.53, rel=0.1)


def test_zones_partition_image_with_symmetric_boundary():
    zone_masks = compute_zone_masks(LESION)
    assert (sum(zone_masks.values()) == 1).all()
    distance = np.hypot(ROWS - 70, COLUMNS - 230)[zone_masks["Boundary"]]
    assert (distance.min(), distance.max()) == pytest.approx((45.2, 54.8), abs=1)


def test_band_energy_is_local_rms():
    energy = compute_band_energy(TEXTURED, Band(0.15, 0.3), PIXELS)
    assert energy[70, 230] == pytest.approx(40 / np.sqrt(2), rel=0.05)
    assert energy[130, 90] < 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (9, 9)])
def test_tiny_and_uniform_images_give_finite_values(shape):
    pixels, scale = np.zeros(shape, np.uint8), FrequencyScale.from_shape(shape, "pixel")
    assert not compute_radial_power(pixels, np.ones(shape), scale).power["Lesion"].any()
    assert not compute_band_energy(pixels, Band(), scale).any()


@pytest.mark.parametrize("window", [None, np.s_[20:180, 10:200]])
def test_black_border_and_text_on_it_do_not_count(window):
    texture = np.random.default_rng(0).normal(150, 10, SHAPE).astype(np.uint8)
    framed_image = texture * (np.hypot(ROWS - 100, COLUMNS - 200) < 115)
    framed_image[40:160:6, 10:60:3] = 255
    scale = FrequencyScale.from_shape(texture[window or ...].shape, "pixel")
    result = compute_radial_power(framed_image, np.zeros(SHAPE), scale, window)
    power = result.power["Background"]
    np.testing.assert_allclose(power[result.frequencies > 0.08], 100, rtol=0.2)
    assert power.max() < 250


def test_ignored_pixels_are_in_no_zone():
    result = compute_radial_power(TEXTURED, LESION * np.uint16(IGNORE_LABEL), PIXELS)
    assert list(result.power) == ["Background"]
    assert result.power["Background"][np.abs(result.frequencies - 0.21).argmin()] < 30
