import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.images import create_blob

from freqseg.errors import FreqsegError
from freqseg.images import resize_to_square_rgb
from freqseg.spectra.filters import Band, Filter, FourierTransform
from freqseg.spectra.scales import PER_IMAGE, FrequencyScale
from freqseg.spectra.sweeps import create_sweep_steps, downsample_to_input_size, sweep_bands

SHAPE = (120, 200)
SPACING = (0.5, 0.2)
MM = FrequencyScale.from_shape(SHAPE, "mm", SPACING)
INNER = np.s_[20:-20, 20:-20]
SIDES = st.integers(1, 70)


def create_wave(cycles_per_mm, degrees):
    row_mm, column_mm = np.mgrid[: SHAPE[0], : SHAPE[1]] * np.reshape(SPACING, (2, 1, 1))
    along = column_mm * math.cos(math.radians(degrees)) - row_mm * math.sin(math.radians(degrees))
    return 30 * np.cos(2 * np.pi * cycles_per_mm * along)


@pytest.mark.parametrize(
    "band",
    [
        Band(0.45, 0.8),
        Band(start_angle=10, angular_width=45),
        Band(start_angle=170, angular_width=65),
    ],
)
@pytest.mark.parametrize(
    ("action", "gains"), [("remove", (0, 1)), ("keep", (1, 0)), ("boost", (2, 1))]
)
def test_filter_scales_only_the_wave_in_its_band(band, action, gains):
    inside, outside = create_wave(0.6, 30), create_wave(0.25, 110)
    filtered = Filter(band, MM, action).apply(np.rint(128 + inside + outside).astype(np.uint8))
    error = filtered - (128 + gains[0] * inside + gains[1] * outside)
    assert error[INNER].std() < 1.5


@given(SIDES, SIDES, st.booleans(), st.integers(0, 99))
def test_all_pass_filter_is_identity(height, width, colour, seed):
    shape = (height, width, 3) if colour else (height, width)
    pixels = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    scale = FrequencyScale.from_shape(shape, "pixel")
    for band_filter in (
        Filter(Band(), scale, "keep"),
        Filter(Band(0.2, 0.2), scale, "remove"),
        Filter(Band(start_angle=40, angular_width=0), scale, "remove"),
        Filter(Band(0.1, 0.3), scale, "boost", 1),
    ):
        np.testing.assert_array_equal(band_filter.apply(pixels), pixels)


@given(st.floats(0.01, 0.6), st.floats(0, 179), st.floats(1, 179))
def test_adjacent_bands_sum_to_image(edge, start_angle, angular_width):
    pixels = create_blob(1)[0][..., 0]
    transform = FourierTransform(pixels, FrequencyScale.from_shape(pixels.shape, "pixel"))
    rings = Band(high=edge), Band(low=edge)
    wedges = (
        Band(start_angle=start_angle, angular_width=angular_width),
        Band(start_angle=start_angle + angular_width, angular_width=180 - angular_width),
    )
    for bands in (rings, wedges):
        total = sum(transform.apply_gain(transform.compute_band_weights(band)) for band in bands)
        np.testing.assert_allclose(total + transform.mean, pixels, atol=0.01)


def test_removing_all_frequencies_leaves_mean_colour():
    pixels = create_blob(2)[0]
    filtered = Filter(Band(), PER_IMAGE).apply(pixels)
    assert np.abs(filtered - pixels.mean(axis=(0, 1))).max() <= 0.5


def test_border_does_not_wrap_to_opposite_border():
    ramp = np.tile(np.linspace(20, 235, 200), (100, 1)).astype(np.uint8)
    blurred = Filter(Band(low=20), PER_IMAGE).apply(ramp)
    assert np.abs(blurred - ramp.astype(int)).max() < 10


def test_reversed_band_raises():
    with pytest.raises(FreqsegError, match="low <= high"):
        Band(0.3, 0.1)


@given(st.integers(8, 200), st.integers(8, 200))
def test_downsampling_preserves_model_input(height, width):
    pixels = create_blob(0, (height, width))[0]
    np.testing.assert_array_equal(
        resize_to_square_rgb(downsample_to_input_size(pixels, 64), 64),
        resize_to_square_rgb(pixels, 64),
    )


@pytest.mark.parametrize(
    ("removal", "expected_edges"),
    [("band", [8]), ("above", [1, 2, 4, 8]), ("below", [16, 32])],
)
def test_sweep_finds_the_required_frequency(removal, expected_edges):
    stripes = np.cos(2 * np.pi * 11 * (np.arange(300) + 0.5) / 300)
    pixels = np.tile(128 + 100 * stripes, (90, 1)).astype(np.uint8)
    unfiltered_output, output_by_step = sweep_bands(
        lambda image: image.std() > 35, pixels, 64, removal
    )
    assert unfiltered_output
    edges = [step.band.high if removal == "below" else step.band.low for step in output_by_step]
    assert [
        edge for edge, kept in zip(edges, output_by_step.values(), strict=True) if not kept
    ] == expected_edges


@given(st.integers(32, 1024))
def test_octaves_span_one_cycle_to_nyquist(size):
    bands = [step.band for step in create_sweep_steps(size, "band")]
    assert bands[0].low == 1
    assert [band.high for band in bands[:-1]] == [band.low for band in bands[1:]]
    assert bands[-1].low <= size / 2 < bands[-1].high
