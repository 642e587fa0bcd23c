"""Morphological and object corrections, against scipy and scikit-image."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage
from skimage.draw import disk
from skimage.measure import label as label_components

from freqseg import correction
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL


@st.composite
def generate_masks(draw, labels=3):
    """Smooth regions of several labels that touch each other and the image border."""
    generator = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = (draw(st.integers(1, 40)), draw(st.integers(1, 40)))
    fields = ndimage.gaussian_filter(generator.normal(size=(labels + 1, *shape)), (0, 1.5, 1.5))
    return fields.argmax(axis=0).astype(np.uint16)


def draw_discs(*circles, shape=(60, 100)):
    mask = np.zeros(shape, np.uint16)
    for row, column, radius, label in circles:
        mask[disk((row, column), radius, shape=shape)] = label
    return mask


@given(generate_masks(labels=1))
def test_fill_holes_matches_scipy(mask):
    np.testing.assert_array_equal(correction.fill_holes(mask), ndimage.binary_fill_holes(mask))


def test_hole_containing_another_label_is_not_filled():
    mask = draw_discs(
        (30, 30, 25, 2), (30, 30, 12, 0), (30, 30, 9, 1), (30, 30, 2, 0), (30, 11, 2, 0)
    )
    expected = draw_discs((30, 30, 25, 2), (30, 30, 12, 0), (30, 30, 9, 1))
    np.testing.assert_array_equal(correction.fill_holes(mask), expected)


@given(generate_masks(), st.integers(1, 30))
def test_small_and_largest_components_are_found_per_label(mask, min_area):
    components = label_components(mask)
    areas = np.bincount(components.ravel())[components]
    cleaned_mask = correction.drop_specks(mask, smaller_than=min_area)
    np.testing.assert_array_equal(cleaned_mask, mask * (areas >= min_area))
    largest_mask = correction.keep_largest(mask)
    assert ((largest_mask == mask) | (largest_mask == 0)).all()
    for label in (1, 2, 3):
        assert (largest_mask == label).sum() == areas[mask == label].max(initial=0)


def test_default_min_area_is_relative_to_largest_object():
    mask = draw_discs((30, 30, 25, 700), (30, 70, 6, 2), (5, 90, 2, 3))
    assert set(np.unique(correction.drop_specks(mask))) == {0, 2, 700}
    assert set(np.unique(correction.keep_largest(mask, instances=True))) == {0, 700}


@given(generate_masks(), st.integers(0, 5), st.sampled_from([None, 2]))
def test_grow_and_shrink_use_euclidean_distance(mask, pixels, label):
    selected_labels = [value for value in np.unique(mask) if value and label in (None, value)]
    grown, shrunk = correction.grow(mask, pixels, label), correction.shrink(mask, pixels, label)
    distances = {value: ndimage.distance_transform_edt(mask != value) for value in selected_labels}
    nearest = np.min([np.full(mask.shape, np.inf), *distances.values()], axis=0)
    np.testing.assert_array_equal(grown != mask, (mask == 0) & (nearest <= pixels))
    expected = mask.copy()
    for value in selected_labels:
        is_added = (grown == value) & (mask == 0)
        np.testing.assert_allclose(distances[value][is_added], nearest[is_added])
        if (mask != value).any():
            expected[
                (mask == value) & (ndimage.distance_transform_edt(mask == value) <= pixels)
            ] = 0
    np.testing.assert_array_equal(shrunk, expected)


@given(generate_masks(), st.booleans())
def test_delete_removes_one_object(mask, instances):
    objects = mask if instances else label_components(mask)
    for point in np.argwhere(mask)[::97]:
        result = correction.delete_object(mask, point, instances)
        np.testing.assert_array_equal(result, mask * (objects != objects[tuple(point)]))


@given(st.floats(-15, 15), st.booleans())
def test_split_at_any_angle_is_reversed_by_merge(slant, instances):
    mask = draw_discs((30, 32, 20, 300), (30, 66, 20, 300), (3, 96, 3, 301))
    cut = correction.split(mask, [(-5, 49 - slant), (65, 49 + slant)], instances)
    assert label_components(cut)[30, 32] != label_components(cut)[30, 66]
    assert set(np.unique(cut)) == {0, 300, 301} | ({302} if instances else set())
    assert 0 <= np.count_nonzero(mask) - np.count_nonzero(cut) <= (0 if instances else 60)
    merged_mask = correction.merge(cut, [(30, 32), (30, 66)], instances)
    assert label_components(merged_mask).max() == 2
    assert merged_mask[30, 32] == merged_mask[30, 66]
    assert ((merged_mask > 0) != (mask > 0)).sum() < 20


def test_merge_bridges_gap_and_preserves_other_class():
    mask = draw_discs((30, 20, 12, 1), (30, 50, 12, 1), (30, 80, 12, 2))
    merged_mask = correction.merge(mask, [(30, 20), (30, 80)])
    assert label_components(merged_mask == 1).max() == 1
    np.testing.assert_array_equal(merged_mask[:, 60:], mask[:, 60:])


def test_revert_restores_polygon_or_changed_area_at_point():
    prediction = draw_discs((30, 30, 10, 1))
    mask = draw_discs((30, 30, 14, 1), (30, 70, 8, 2))
    np.testing.assert_array_equal(
        correction.revert(mask, prediction, [(30, 70)]), draw_discs((30, 30, 14, 1))
    )
    half = correction.revert(mask, prediction, [(-9, -9), (-9, 30), (70, 30), (70, -9)])
    np.testing.assert_array_equal(half, np.hstack([prediction[:, :31], mask[:, 31:]]))
    outside = correction.revert(mask, prediction, [(-9, -9), (-9, -3), (-5, -5)])
    np.testing.assert_array_equal(outside, mask)


@pytest.mark.parametrize(
    ("apply_correction", "message"),
    [
        (lambda mask: correction.fill_holes(mask[None]), "H, W"),
        (lambda mask: correction.fill_holes(mask / 3), "array of integers"),
        (lambda mask: correction.grow(mask, -1), ">= 0"),
        (lambda mask: correction.delete_object(mask, (-30, 30)), "no object"),
        (lambda mask: correction.delete_object(mask, (np.nan, 30)), "must be finite"),
        (lambda mask: correction.split(mask, [(0, 30), (30, 30)]), "right across"),
        (lambda mask: correction.split(mask, [(0, 90), (30, 90)]), "right across"),
        (lambda mask: correction.merge(mask, [(30, 25), (30, 35)]), "to another"),
        (lambda mask: correction.revert(mask, mask.T, [(1, 1)]), "prediction has shape"),
    ],
)
def test_invalid_argument_raises(apply_correction, message):
    with pytest.raises(FreqsegError, match=message):
        apply_correction(draw_discs((30, 30, 10, 1)))


@pytest.mark.parametrize(
    "apply_correction",
    [
        correction.fill_holes,
        correction.drop_specks,
        correction.grow,
        correction.shrink,
        correction.smooth,
        lambda mask: correction.keep_largest(mask, instances=True),
        lambda mask: correction.split(mask, [(0, 20), (59, 20)], instances=True),
    ],
)
def test_ignored_pixels_are_unchanged(apply_correction):
    mask = draw_discs(
        (30, 20, 15, 1),
        (30, 55, 12, IGNORE_LABEL),
        (30, 55, 4, 0),
        (3, 55, 1, IGNORE_LABEL),
        (30, 85, 9, 2),
    )
    np.testing.assert_array_equal(apply_correction(mask) == IGNORE_LABEL, mask == IGNORE_LABEL)
