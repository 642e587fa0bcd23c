import numpy as np
import pytest
from hypothesis import given, strategies as st

from freqseg import read_region, write_region
from freqseg.images import create_label_store, open_label_levels


@pytest.fixture(scope="module")
def pyramid(tmp_path_factory):
    """The path of a label pyramid, and the labels that have been written to it."""
    path = tmp_path_factory.mktemp("labels") / "a.ome.zarr"
    create_label_store(path, (70, 2101), ["gland"])
    return path, np.zeros((70, 2101), np.uint16)


@given(st.integers(0, 40), st.integers(0, 2070), st.integers(1, 30), st.integers(1, 31))
def test_written_region_reaches_every_level(pyramid, top, left, height, width):
    path, expected = pyramid
    labels = np.random.default_rng(left).integers(0, 400, (height, width))
    write_region(path, top, left, labels)
    expected[top : top + height, left : left + width] = labels
    assert np.array_equal(read_region(path, (top, left, height, width)), labels)
    levels = open_label_levels(path)
    assert len(levels) == 3
    for level, array in enumerate(levels):
        assert np.array_equal(array[:], expected[:: 2**level, :: 2**level])
