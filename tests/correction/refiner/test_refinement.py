"""The constraints on a prompt's changes for arbitrary logits, and the bundled refiner."""

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage
from support.images import create_blob

import freqseg
from freqseg.correction.prompts import Box, Click, Stroke
from freqseg.correction.refiner.crop_selection import REFINER_INPUT_SIZE
from freqseg.correction.refiner.network import REFINER_DIRECTORY
from freqseg.correction.refiner.refinement import refine_mask
from freqseg.training import find_optimal_click


def create_block_mask(generator, shape, values):
    coarse_labels = generator.choice(values, (5, 5)).astype(np.uint16)
    return cv2.resize(coarse_labels, shape[::-1], interpolation=cv2.INTER_NEAREST)


def create_random_refiner(generator):
    def predict_logits(planes):
        assert (
            planes.shape == (REFINER_INPUT_SIZE, REFINER_INPUT_SIZE, 10)
            and planes.dtype == np.uint8
        )
        noise = generator.normal(generator.choice([-9, 0, 9]), 6, (6, 6)).astype(np.float32)
        return cv2.resize(
            noise, (REFINER_INPUT_SIZE, REFINER_INPUT_SIZE), interpolation=cv2.INTER_CUBIC
        )

    return predict_logits


def apply_patch(mask, patch):
    new_mask = mask.copy()
    new_mask[patch.window] = patch.labels
    return new_mask


def compute_iou(first, second):
    return np.sum((first > 0) & (second > 0)) / np.sum((first > 0) | (second > 0))


SIDES = st.sampled_from([1, 2, 37, 128, 300, 1100])


@given(seed=st.integers(0, 10**6), height=SIDES, width=SIDES, adds=st.booleans())
def test_click_applies_is_monotonic_and_preserves_painted_pixels(seed, height, width, adds):
    generator, shape = np.random.default_rng(seed), (height, width)
    mask, painted = (
        create_block_mask(generator, shape, [0, 0, 1, 2, 300]),
        create_block_mask(generator, shape, [0, 0, 1]) > 0,
    )
    original_mask = mask.copy()
    index = tuple(generator.choice([0, side - 1, generator.integers(side)]) for side in shape)
    image = np.zeros(shape, np.uint8)
    patch = refine_mask(
        image, mask, [Click(*index, adds)], 2, painted, create_random_refiner(generator)
    )
    new_mask = apply_patch(mask, patch)
    np.testing.assert_array_equal(mask, original_mask)
    assert new_mask[index] == (2 if adds else 0)
    is_changed = new_mask != mask
    assert set(new_mask[is_changed]) <= {2 if adds else 0}
    assert set(mask[is_changed]) <= {0, mask[index]} or (not adds and mask[index] == 0)
    is_changed[index] = True
    assert (
        ndimage.label(is_changed | (new_mask == 2) & adds)[1]
        <= ndimage.label(mask == 2)[1] * adds + 1
    )
    is_changed[index] = False
    assert not (is_changed & painted).any()


@given(seed=st.integers(0, 10**6), adds=st.booleans())
def test_box_changes_only_its_interior_and_stroke_applies_along_its_line(seed, adds):
    generator, shape = np.random.default_rng(seed), (150, 420)
    image, mask = np.zeros(shape, np.uint8), create_block_mask(generator, shape, [0, 1])
    first_corner, second_corner = generator.integers(0, shape, (2, 2))
    new_mask = apply_patch(
        mask,
        refine_mask(
            image,
            mask,
            [Box(first_corner, second_corner, adds)],
            predict_logits=create_random_refiner(generator),
        ),
    )
    (top, left), (bottom, right) = np.sort([first_corner, second_corner], axis=0)
    assert adds or not new_mask[top : bottom + 1, left : right + 1].any()
    new_mask[top : bottom + 1, left : right + 1] = mask[top : bottom + 1, left : right + 1]
    np.testing.assert_array_equal(new_mask, mask)

    stroke = Stroke([(top, left), (top, right + 1000)], adds)
    new_mask = apply_patch(
        mask, refine_mask(image, mask, [stroke], predict_logits=create_random_refiner(generator))
    )
    assert (new_mask[top, left:] == adds).all()


def test_change_disconnected_from_click_is_dropped():
    image = np.zeros((200, 200), np.uint8)
    image[20:90, 20:90] = image[110:180, 110:180] = 255
    mask = np.zeros(image.shape, np.uint16)
    patch = refine_mask(
        image, mask, [Click(50, 50)], predict_logits=lambda planes: planes[..., 0] / 16 - 8
    )
    new_mask = apply_patch(mask, patch)
    assert ndimage.label(new_mask)[1] == 1
    assert compute_iou(new_mask[:100, :100], image[:100, :100]) > 0.95


@pytest.mark.parametrize("barrier", ["label", "painted"])
def test_click_adds_no_fragments_behind_other_labels_or_painted_pixels(barrier):
    image = np.zeros((600, 600), np.uint8)
    image[100:500, 100:500] = 255
    grid = np.zeros(image.shape, bool)
    grid[::80], grid[:, ::80] = True, True
    mask = np.uint16(2) * (grid & (barrier == "label"))
    painted = grid if barrier == "painted" else None
    patch = refine_mask(
        image, mask, [Click(280, 280)], 1, painted, lambda planes: planes[..., 0] / 16 - 8
    )
    expected = np.zeros(image.shape, bool)
    expected[241:320, 241:320] = True
    np.testing.assert_array_equal(apply_patch(mask, patch) == 1, expected)


def test_small_object_in_large_image_is_segmented_at_full_resolution():
    image = np.zeros((3000, 4000), np.uint8)
    cv2.circle(image, (3100, 700), 30, 255, -1)
    mask = np.zeros(image.shape, np.uint16)
    patch = refine_mask(
        image, mask, [Click(700, 3100)], predict_logits=lambda planes: planes[..., 0] / 16 - 8
    )
    assert compute_iou(apply_patch(mask, patch), image) > 0.97
    assert patch.labels.size < 100 * 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clicks": [(72, 5, True)]}, "outside the image"),
        ({"clicks": [(np.nan, 5, True)]}, "finite coordinates"),
        ({"clicks": [3]}, "row, column"),
        ({"mask": np.zeros((5, 5))}, r"mask has shape \(5, 5\)"),
        ({"mask": np.full((72, 96), 0.5)}, "array of integers"),
        ({"label": 0}, "label must be in"),
    ],
)
def test_invalid_argument_is_named_in_error(arguments, message):
    with pytest.raises(freqseg.FreqsegError, match=message):
        freqseg.correct(create_blob(0)[0], **{"clicks": [(5, 5, True)]} | arguments)


@pytest.mark.parametrize("seed", range(3))
def test_bundled_refiner_segments_and_corrects_ellipse(seed):
    image, truth = create_blob(seed, (300, 400))
    corners = np.argwhere(truth).min(axis=0) - 4, np.argwhere(truth).max(axis=0) + 4
    assert compute_iou(freqseg.correct(image, None, [Box(*corners)]), truth) > 0.85
    shifted_mask = np.roll(truth, 7, axis=1)
    assert compute_iou(freqseg.correct(image, shifted_mask), truth) > compute_iou(
        shifted_mask, truth
    )
    for mask in (np.zeros_like(truth), truth | np.roll(truth, 50, axis=1)):
        clicks = []
        while compute_iou(mask, truth) < 0.9 and len(clicks) < 3:
            clicks.append(tuple(find_optimal_click(mask > 0, truth)))
            mask = freqseg.correct(image, mask, clicks)
        assert compute_iou(mask, truth) >= 0.9


def test_refiner_files_are_at_most_5_mb():
    assert sum(file.stat().st_size for file in REFINER_DIRECTORY.iterdir()) <= 5_000_000
