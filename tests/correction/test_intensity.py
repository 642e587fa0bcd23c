import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from freqseg import correction
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL

ROWS, COLUMNS = np.indices((60, 80))
VESSEL = np.abs(ROWS - 30 - 8 * np.sin(COLUMNS / 9)) < 1.6
OTHER_VESSEL = ROWS == 5
EMPTY = np.zeros(ROWS.shape, np.uint16)
NOISE = np.random.default_rng(0).integers(-5, 6, (*ROWS.shape, 3))
CENTRE_LINE = [(30 + 8 * np.sin(column / 9), column) for column in range(0, 80, 4)]


def create_image(vessel_colour, ground_colour):
    is_vessel = (VESSEL | OTHER_VESSEL)[..., None]
    return (np.where(is_vessel, vessel_colour, ground_colour) + NOISE).astype(np.uint8)


IMAGES = {
    "dark": create_image((90, 30, 20), (160, 90, 60)),
    "bright grey": create_image(200, 60)[..., 0],
    "equal luminance": create_image((180, 80, 100), (80, 131, 100)),
}


@pytest.mark.parametrize("image", IMAGES.values(), ids=IMAGES)
def test_both_tools_add_and_remove_exactly_the_vessel(image):
    full_mask = EMPTY + 3
    for edit_mask in (
        lambda mask, **options: correction.magic_wand(mask, image, (30, 0), **options),
        lambda mask, **options: correction.threshold_brush(mask, image, CENTRE_LINE, 6, **options),
    ):
        assert np.count_nonzero((edit_mask(EMPTY, label=3) == 3) != VESSEL) <= 2
        assert np.count_nonzero((edit_mask(full_mask, label=3, adds=False) == 0) != VESSEL) <= 2


def test_wand_stops_at_another_label_and_closes_pinholes():
    image, mask = np.full(ROWS.shape, 100, np.uint8), 2 * (COLUMNS == 40)
    image[10, 10] = 255
    np.testing.assert_array_equal(correction.magic_wand(mask, image, (0, 0)), mask + (COLUMNS < 40))


def test_threshold_brush_paints_a_uniform_footprint_whole():
    mask = correction.threshold_brush(EMPTY, create_image(100, 100), [(30, 40)], 5)
    np.testing.assert_array_equal(mask, np.hypot(ROWS - 30, COLUMNS - 40) <= 5)


@given(
    arrays(np.uint16, (9, 11), elements=st.sampled_from([0, 1, 2, IGNORE_LABEL])),
    arrays(np.uint8, (9, 11)),
    st.tuples(st.integers(0, 8), st.integers(0, 10)),
    st.booleans(),
)
def test_only_the_label_and_the_background_change(mask, image, point, adds):
    for result in (
        correction.magic_wand(mask, image, point, 60, adds=adds),
        correction.threshold_brush(mask, image, [point, (-3, 4)], 3, adds=adds),
    ):
        is_changed = result != mask
        assert (mask[is_changed] == (not adds)).all()
        assert (result[is_changed] == adds).all()


@pytest.mark.parametrize(
    ("edit_mask", "expected_text"),
    [
        (lambda: correction.magic_wand(EMPTY, EMPTY[1:], (0, 0)), "image has shape"),
        (lambda: correction.magic_wand(EMPTY, EMPTY, (0, 0), -1), "tolerance"),
        (lambda: correction.magic_wand(EMPTY, EMPTY, (0, 900)), "outside"),
        (lambda: correction.threshold_brush(EMPTY, EMPTY, [(0, 0)], np.nan), "radius"),
    ],
)
def test_invalid_arguments_are_named(edit_mask, expected_text):
    with pytest.raises(FreqsegError, match=expected_text):
        edit_mask()


def test_no_correction_changes_ignored_pixels():
    mask = (np.hypot(ROWS - 30, COLUMNS - 30) < 12).astype(np.uint16)
    mask[:, 40:44] = IGNORE_LABEL
    for result in (
        correction.drag_boundary(mask, (30, 39), (30, 50), 10),
        correction.smooth(mask, 1),
        correction.revert(mask, EMPTY, [(0, 0), (0, 79), (59, 79), (59, 0)]),
    ):
        assert not np.array_equal(result, mask)
        np.testing.assert_array_equal(result == IGNORE_LABEL, mask == IGNORE_LABEL)
