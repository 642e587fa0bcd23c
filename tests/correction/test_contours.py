"""The contour tools, on shapes whose expected result is known."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage
from skimage.data import camera
from skimage.draw import ellipse as ellipse_pixels
from skimage.measure import label as label_components

from freqseg import correction
from freqseg.errors import FreqsegError

SHAPE = (160, 200)
CENTRE = np.array([80, 100])
ROWS, COLUMNS = np.indices(SHAPE) - CENTRE[:, None, None]
RADIUS, ANGLE = np.hypot(ROWS, COLUMNS), np.arctan2(COLUMNS, ROWS)


def compute_iou(first, second):
    return np.logical_and(first, second).sum() / np.logical_or(first, second).sum()


def convert_from_polar(radius, angle):
    return CENTRE + np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def create_walled_cavity(cavity):
    """Class 1 inside a wall of class 2."""
    return np.where(cavity, 1, 2 * (RADIUS < 70))


@given(st.floats(0, 6.3), st.sampled_from([-25, -8, 8, 30]))
def test_dragged_boundary_follows_pointer_and_stays_connected(angle, displacement):
    mask = RADIUS < 40
    result = correction.drag_boundary(
        mask, convert_from_polar(41, angle), convert_from_polar(40 + displacement, angle), 20
    )
    inside, outside = np.rint(convert_from_polar(np.array([38, 42]) + displacement, angle)).astype(
        int
    )
    assert result[tuple(inside)]
    assert not result[tuple(outside)]
    assert label_components(result).max() == label_components(result == 0).max() == 1
    changed = np.argwhere(result != mask)
    assert np.linalg.norm(changed - convert_from_polar(40, angle), axis=1).max() <= 22 + abs(
        displacement
    )


@pytest.mark.parametrize("target_radius", [20, 50])
def test_dragging_shared_boundary_leaves_no_gap(target_radius):
    mask = create_walled_cavity(RADIUS < 35)
    result = correction.drag_boundary(
        mask, convert_from_polar(35, 1), convert_from_polar(target_radius, 1), 18, label=1
    )
    assert np.sign((result == 1).sum() - (mask == 1).sum()) == np.sign(target_radius - 35)
    assert ((result > 0) != (mask > 0)).sum() <= 3


@given(st.floats(0, 3.1), st.integers(20, 45), st.sampled_from([100, 185]))
def test_ellipse_is_recovered_when_truncated_by_border(angle, minor_radius, column):
    mask = np.zeros(SHAPE, np.uint16)
    mask[ellipse_pixels(80, column, 60, minor_radius, SHAPE, angle)] = 7
    ellipse = correction.fit_ellipse(mask, (80, column))
    np.testing.assert_allclose(sorted(ellipse.radii), (minor_radius, 60), atol=0.8)
    np.testing.assert_allclose(ellipse.centre, (80, column), atol=0.8)
    assert compute_iou(correction.draw_ellipse(mask * 0, ellipse), mask) > 0.985


def test_ellipse_replaces_only_its_object():
    mask = (40 + 5 * np.cos(9 * ANGLE) > RADIUS) * 3
    mask[:9, :9], mask[78:83, 98:103] = 3, 2
    result = correction.draw_ellipse(
        mask, correction.fit_ellipse(mask, (70, 90)), replacing=(70, 90)
    )
    assert compute_iou(result[10:], RADIUS[10:] < 40) > 0.96
    assert (result[:9, :9] == 3).all()
    np.testing.assert_array_equal(result == 2, mask == 2)


@given(st.integers(0, 3), st.floats(-3, 3), st.floats(5, 30))
def test_moved_handle_reaches_point_and_opposite_handle_is_fixed(index, angle, step):
    original = correction.Ellipse((50, 60), (30, 20), angle)
    target = original.handles[index] + (step, 3)
    result = original.move_handle(index, target)
    np.testing.assert_allclose(result.handles[index], target)
    np.testing.assert_allclose(result.handles[(index + 2) % 4], original.handles[(index + 2) % 4])


def test_smoothing_removes_high_harmonics_and_preserves_holes():
    coarse_radius = 50 + 8 * np.cos(3 * ANGLE)
    mask = (coarse_radius + 2 * np.cos(30 * ANGLE) > RADIUS) & (RADIUS > 15)
    expected = (coarse_radius > RADIUS) & (RADIUS > 15)
    assert compute_iou(mask, expected) < 0.95
    assert compute_iou(correction.smooth(mask, 8), expected) > 0.98
    assert compute_iou(correction.smooth(mask, 200), mask) > 0.99


def test_repeated_smoothing_preserves_area_and_border_contact():
    mask = result = (RADIUS < 40) | (np.hypot(ROWS + 80, COLUMNS + 100) < 50)
    for _ in range(5):
        result = correction.smooth(result)
    assert compute_iou(result, mask) > 0.98
    assert result[0, 0]


def test_smoothing_one_class_leaves_no_gap_to_adjacent_class():
    mask = create_walled_cavity(35 + 3 * np.cos(20 * ANGLE) > RADIUS)
    result = correction.smooth(mask, 5, at=CENTRE)
    np.testing.assert_array_equal(result > 0, mask > 0)
    assert compute_iou(result == 1, RADIUS < 35) > 0.97


def create_noisy_image(region, seed):
    noise = np.random.default_rng(seed).normal(0, 20, (*SHAPE, 3))
    return (np.where(region[..., None], (150, 90, 90), (90, 90, 110)) + noise).astype(np.uint8)


@given(st.integers(0, 100), st.sampled_from([1, -1]))
def test_freehand_loop_snaps_to_object(seed, direction):
    truth = 45 + 5 * np.cos(4 * ANGLE) > RADIUS
    angles = np.linspace(0, 6.1, 40) * direction + seed
    loop = convert_from_polar(46 + 2 * np.sin(7 * angles), angles)
    result = correction.snap_to_edge(
        np.zeros(SHAPE, int), create_noisy_image(truth, seed), loop, 12, label=4
    )
    assert compute_iou(result == 4, truth) > 0.975


@given(st.floats(0, 6.3), st.sampled_from([-14, 14]), st.sampled_from([1, -1]), st.booleans())
def test_open_line_corrects_arc_of_outline_or_hole(angle, error, direction, hole):
    def build_mask(region):
        return ~region & (RADIUS < 75) if hole else region

    truth = build_mask(RADIUS < 45)
    mask = build_mask(45 + error * (np.cos(ANGLE - angle) > np.cos(0.5)) > RADIUS)
    line = convert_from_polar(49, angle + np.linspace(-0.8, 0.8, 12) * direction)
    result = correction.snap_to_edge(mask, create_noisy_image(truth, 0), line)
    assert (result != truth).sum() < 0.2 * (mask != truth).sum()
    is_far = np.cos(ANGLE - angle) < np.cos(1)
    np.testing.assert_array_equal(result[is_far], mask[is_far])


def test_line_is_unchanged_without_edge():
    line = correction.snap_line(np.full(SHAPE, 90, np.uint8), [(50, 20), (50, 150)], 60)
    np.testing.assert_allclose(line[:, 0], 50, atol=0.01)


@pytest.mark.parametrize("shift", [(0, 0), (7, -11)])
def test_follow_motion_translates_mask_with_image(shift):
    mask = create_walled_cavity(RADIUS < 30)
    frames = [
        camera()[200 - row_shift :, 150 - column_shift :][:160, :200]
        for row_shift, column_shift in ((0, 0), shift)
    ]
    expected = ndimage.shift(mask, shift, order=0)
    np.testing.assert_array_equal(correction.follow_motion(mask, *frames), expected)


@pytest.mark.parametrize(
    ("apply_correction", "message"),
    [
        (lambda mask: correction.drag_boundary(mask, (5, 5), (9, 9), 10), "on a boundary"),
        (lambda mask: correction.drag_boundary(mask, (-50, 5), (9, 9), 10), "on a boundary"),
        (lambda mask: correction.fit_ellipse(mask | True, (5, 5)), "too little outline"),
        (lambda mask: correction.smooth(mask, 0), "at least 1"),
        (lambda mask: correction.snap_to_edge(mask, RADIUS, [(5, 5), (5, 20)]), "near an outline"),
        (lambda mask: correction.snap_to_edge(mask, RADIUS, [(5, 5), (5, 5)]), "longer line"),
        (lambda mask: correction.follow_motion(mask, RADIUS, RADIUS.T), "next_image has shape"),
    ],
)
def test_invalid_argument_raises(apply_correction, message):
    with pytest.raises(FreqsegError, match=message):
        apply_correction(RADIUS < 30)
