import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from freqseg.reports import create_spectrum_panel
from freqseg.spectra.amplitude import compute_phase
from freqseg.spectra.scales import FrequencyScale, compute_wave_direction

SPACINGS = st.floats(0.2, 0.5)


@given(
    st.integers(90, 161),
    st.integers(90, 161),
    SPACINGS,
    SPACINGS,
    st.floats(0.4, 0.9),
    st.floats(-75, 75),
)
def test_grating_peaks_at_its_cycles_per_mm_and_angle(
    height, width, row_mm, column_mm, cycles, degrees
):
    row_frequency, column_frequency = (
        -cycles * math.sin(math.radians(degrees)),
        cycles * math.cos(math.radians(degrees)),
    )
    rows, columns = np.mgrid[:height, :width]
    wave = np.cos(
        2 * np.pi * (row_frequency * rows * row_mm + column_frequency * columns * column_mm)
    )
    scale = FrequencyScale.from_shape(wave.shape, "mm", (row_mm, column_mm))
    panel = create_spectrum_panel((128 + 100 * wave).astype(np.uint8), scale)
    right_half = panel.values * (np.arange(width) > width // 2)
    row, column = np.unravel_index(right_half.argmax(), right_half.shape)
    left, top, box_width, box_height = panel.extent
    x, y = left + (column + 0.5) / width * box_width, top + (row + 0.5) / height * box_height
    assert x == pytest.approx(column_frequency, abs=0.51 / scale.width)
    assert y == pytest.approx(row_frequency, abs=0.51 / scale.height)
    assert compute_wave_direction(row_frequency, column_frequency) == pytest.approx(degrees % 180)
    assert "cycles per mm" in panel.axis_labels[0]


def test_phase_is_relative_to_cosine():
    rows, columns = np.mgrid[:64, :96]
    wave = 128 + 100 * np.cos(2 * np.pi * (5 * rows / 64 + 12 * columns / 96) + 1.1)
    assert compute_phase(wave.astype(np.uint8)).values[32 + 5, 48 + 12] == pytest.approx(
        1.1, abs=0.01
    )


def test_uncalibrated_image_uses_pixel_unit():
    scale = FrequencyScale.from_shape((50, 80), "mm", None)
    assert scale.format_frequency(-0.1, 0) == "0.1 cycles per pixel at 90°"
