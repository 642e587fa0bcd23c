import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from napari_freqseg.layers.boundary import compute_boundary, compute_boundary_patch

LABEL_ARRAYS = arrays(np.uint16, (9, 12), elements=st.sampled_from([0, 1, 2, 300]))


@given(LABEL_ARRAYS)
def test_boundary_holds_each_label_that_has_a_different_neighbour(labels):
    expected = np.zeros_like(labels)
    for (row, column), label in np.ndenumerate(labels):
        neighbours = labels[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        expected[row, column] = label if (neighbours != label).any() else 0
    np.testing.assert_array_equal(compute_boundary(labels), expected)


@given(LABEL_ARRAYS, st.integers(0, 7), st.integers(0, 9))
def test_patch_after_an_edit_equals_the_recomputed_boundary(labels, top, left):
    boundary = compute_boundary(labels).astype(np.uint16)
    window = np.s_[top : top + 2, left : left + 3]
    labels[window] = 2
    patch = compute_boundary_patch(labels, window)
    boundary[patch.window] = patch.labels
    np.testing.assert_array_equal(boundary, compute_boundary(labels))
