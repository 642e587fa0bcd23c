"""The 8-bit view keeps the contrast of the stored values."""

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.image_files import write_dicom, write_image, write_nifti

from freqseg import read_image
from freqseg.images import convert_to_8bit, lazy_stack, read_format1_pixels

RAMP = np.tile(np.linspace(0, 1, 256), (24, 1))
RAMP_12BIT = np.rint(4095 * RAMP).astype(np.uint16)


def count_grey_levels(path):
    return len(np.unique(read_image(path).pixels))


@pytest.mark.parametrize("peak", [0.003, 1.2, 20])
def test_low_range_floats_keep_their_contrast(tmp_path, peak):
    values = (peak * RAMP).astype(np.float32)
    assert count_grey_levels(write_image(tmp_path / "a.tif", values)) == 256
    assert count_grey_levels(write_nifti(tmp_path / "a.nii.gz", values)) == 256


@given(st.floats(-6, 6), st.sampled_from([0, -1, 20]))
def test_any_scale_and_offset_of_a_ramp_keeps_some_contrast(exponent, offset):
    assert len(np.unique(convert_to_8bit((RAMP + offset) * 10**exponent))) >= 16


@pytest.mark.parametrize("saturated_row_count", [1, 16])
def test_saturated_pixels_do_not_darken_12bit_data(tmp_path, saturated_row_count):
    values = RAMP_12BIT.copy()
    values[:saturated_row_count, 1:] = 65535
    pixels = read_image(write_image(tmp_path / "a.tif", values)).pixels
    assert np.array_equal(pixels[-1], np.arange(256))
    assert pixels[0, 1] == 255


def test_12bit_colour_png_is_not_reduced_to_its_high_byte(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([RAMP_12BIT] * 3)))
    assert np.array_equal(read_image(tmp_path / "a.png").pixels[0, :, 1], np.arange(256))
    assert np.array_equal(read_format1_pixels(tmp_path / "a.png")[..., 1], RAMP_12BIT >> 8)


@pytest.mark.parametrize("padding", [-30000, -1500])
def test_dicom_padding_is_excluded_from_the_window(tmp_path, padding):
    values = np.rint(1000 * RAMP).astype(np.int16)
    values[:6] = padding
    pixels = read_image(write_dicom(tmp_path / "a.dcm", values, PixelPaddingValue=padding)).pixels
    assert (pixels[6:].min(), pixels[6:].max(), pixels[:6].max()) == (0, 255, 0)


def test_slices_of_one_dicom_series_share_a_window(tmp_path):
    paths = []
    for peak in (900, 3000):
        values = np.rint(peak * RAMP).astype(np.uint16)
        values[0] = 600
        paths.append(write_dicom(tmp_path / f"{peak}.dcm", values, SeriesInstanceUID="1.2.3"))
    assert [read_image(path).pixels[0, 0] for path in paths] == [51, 51]
    assert [read_format1_pixels(path)[0, 0] for path in paths] == [170, 51]


def test_tiff_pages_share_a_window(tmp_path):
    pages = np.array([200, 4095], np.uint16)[:, None, None] * np.ones((5, 6), np.uint16)
    path = write_image(tmp_path / "a.tif", pages, photometric="minisblack")
    assert np.asarray(lazy_stack(path))[:, 0, 0].tolist() == [12, 255]
