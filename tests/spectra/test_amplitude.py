import numpy as np
import pytest
from hypothesis import given, strategies as st

from freqseg.spectra.amplitude import compute_log_amplitude


@given(st.integers(60, 131), st.integers(60, 131), st.floats(-0.4, 0.4), st.floats(0.1, 0.4))
def test_grating_peaks_at_its_frequency(height, width, row_frequency, column_frequency):
    rows, columns = np.mgrid[:height, :width]
    wave = np.cos(2 * np.pi * (row_frequency * rows + column_frequency * columns))
    spectrum = compute_log_amplitude((128 + 100 * wave).astype(np.uint8))
    right_half = spectrum.values * (spectrum.get_frequencies(1) > 0)
    row, column = np.unravel_index(right_half.argmax(), right_half.shape)
    assert spectrum.get_frequencies(0)[row] == pytest.approx(row_frequency, abs=1 / height)
    assert spectrum.get_frequencies(1)[column] == pytest.approx(column_frequency, abs=1 / width)
