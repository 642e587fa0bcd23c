from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage
from support.images import create_blob
from support.videos import create_tissue_image

from freqseg import Cancelled, FreqsegError, propagate
from freqseg.correction import iterate_propagated_frames
from freqseg.correction.propagation import mask_tracker
from freqseg.correction.propagation.mask_tracker import TrackedFrame
from freqseg.metrics import compute_dice

PIXELS, BLOB = create_blob(1)
COLUMNS = np.indices(BLOB.shape)[1]
BACKGROUND = (PIXELS - BLOB[..., None] * np.uint8([120, 90, 60]))[:, ::-1]


def replace_tracker(monkeypatch, tracked_frame):
    tracker = SimpleNamespace(track_frame=lambda _: tracked_frame)
    monkeypatch.setattr(mask_tracker, "MaskTracker", lambda *_: tracker)


def create_panning_sequence(pixels, labels, shifts):
    """Return frames and masks of `pixels` moved to the right by each of `shifts`, with wrapping."""
    return ([np.roll(array, shift, axis=1) for shift in shifts] for array in (pixels, labels))


def test_labels_propagate_in_both_directions():
    second_pixels, second_blob = create_blob(2)
    pixels, labels = np.vstack([PIXELS, second_pixels]), np.vstack([3 * BLOB, 7 * second_blob])
    frames, masks = create_panning_sequence(pixels, labels, range(-4, 5, 2))
    progress = []
    result = propagate(frames, {2: masks[2]}, on_progress=progress.append)
    assert np.array_equal(result.masks[2], masks[2])
    for actual, expected in zip(result.masks, masks, strict=True):
        assert min(compute_dice(actual == label, expected == label) for label in (3, 7)) > 0.95
    assert result.confidence.min() > 0.8
    assert progress[-1].fraction == 1


def test_each_frame_follows_the_nearer_keyframe():
    frames, masks = create_panning_sequence(PIXELS, BLOB, range(6))
    result = propagate(frames, {0: masks[0], 5: 2 * masks[5]})
    assert result.masks.max(axis=(1, 2))[[0, 1, 4, 5]].tolist() == [1, 1, 2, 2]


def test_hidden_object_is_absent_and_is_found_again_elsewhere():
    frames, masks = create_panning_sequence(PIXELS, BLOB, [0, 0, 0, -20, -19])
    frames[2] = np.zeros_like(PIXELS)
    result = propagate(frames, {0: masks[0]})
    assert not result.masks[2].any()
    assert compute_dice(result.masks[4] > 0, masks[4]) > 0.9


def test_object_leaves_the_image_and_returns():
    pixels, labels = np.hstack([PIXELS, BACKGROUND]), np.hstack([BLOB, 0 * BLOB])
    offsets = [0, 24, 48, 72, 96, 96, 72, 48, 24, 0]
    frames, masks = ([array[:, x : x + 96] for x in offsets] for array in (pixels, labels))
    result = propagate(frames, {0: masks[0]})
    assert not result.masks[4:6].any()
    assert not result.confidence[4:6].any()
    assert compute_dice(result.masks[-1] > 0, masks[-1] > 0) > 0.9
    assert result.stopped_frames == ()


def test_adjacent_classes_have_no_seam():
    labels = BLOB * np.where(np.arange(96) < np.nonzero(BLOB)[1].mean(), 1, 2)
    frames, masks = create_panning_sequence(PIXELS, labels, [0, 2, 4])
    actual = propagate(frames, {0: masks[0]}).masks[2]
    assert min(compute_dice(actual == label, masks[2] == label) for label in (1, 2)) > 0.9
    assert actual[ndimage.binary_erosion(masks[2], iterations=2)].all()


def test_objects_without_a_tracker_follow_the_flow(monkeypatch):
    monkeypatch.setattr(mask_tracker, "MAX_TRACKED_OBJECTS", 1)
    pixels, foreground = create_tissue_image((168, 224))
    frames, masks = create_panning_sequence(pixels, ndimage.label(foreground)[0], [0, 3])
    actual = propagate(frames, {0: masks[0]}).masks[1]
    labels = range(1, masks[0].max() + 1)
    assert min(compute_dice(actual == label, masks[1] == label) for label in labels) > 0.9


@pytest.mark.parametrize(
    ("confidences", "has_object", "expected_stops"),
    [([0.1], True, (5,)), ([0.1, 0.9], True, ()), ([], False, (30,))],
)
def test_propagation_stops_when_all_objects_are_unsure_or_absent(
    monkeypatch, confidences, has_object, expected_stops
):
    replace_tracker(monkeypatch, TrackedFrame(BLOB * has_object, confidences))
    result = propagate([PIXELS] * 40, {0: BLOB})
    assert result.stopped_frames == expected_stops
    assert result.confidence[1] == min(confidences, default=0)
    assert result.masks[-1].any() == (not expected_stops)


@given(st.sets(st.integers(0, 79), min_size=1, max_size=5))
def test_each_other_frame_is_proposed_once_by_an_adjacent_keyframe(keyframes):
    with pytest.MonkeyPatch.context() as monkeypatch:
        replace_tracker(monkeypatch, TrackedFrame(BLOB, [0.9]))
        results = list(
            iterate_propagated_frames(lambda _: PIXELS, range(80), list(keyframes), lambda _: BLOB)
        )
    assert sorted(result.index for result in results) == sorted(set(range(80)) - keyframes)
    for result in results:
        first, last = sorted((result.index, result.keyframe_index))
        assert not keyframes & set(range(first + 1, last))


def test_model_of_another_structure_has_no_effect():
    frames, masks = create_panning_sequence(PIXELS, BLOB, [0, 3])
    prediction = SimpleNamespace(quantized_probabilities=[np.uint8(255) * (COLUMNS < 8)])
    trackers = (
        mask_tracker.MaskTracker(frames[0], masks[0].astype(np.uint16), model)
        for model in (None, SimpleNamespace(segment=lambda _: prediction))
    )
    assert np.array_equal(*(tracker.track_frame(frames[1]).labels for tracker in trackers))


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (40, 30)])
def test_mask_that_fills_a_blank_frame_of_any_shape_propagates(shape):
    result = propagate(np.zeros((2, *shape), np.int16), {0: np.ones(shape, bool)})
    assert result.masks[1].mean() > 0.9


def test_invalid_keyframes_and_cancellation_raise():
    with pytest.raises(FreqsegError, match=r"indices in \[0, 1\], got \[2\]"):
        propagate([PIXELS] * 2, {2: BLOB})
    with pytest.raises(FreqsegError, match="shape"):
        propagate([PIXELS] * 2, {0: BLOB[1:]})
    with pytest.raises(FreqsegError, match="lazy_stack"):
        propagate("clip.mp4", {0: BLOB})
    with pytest.raises(FreqsegError, match="min_confidence"):
        propagate([PIXELS] * 2, {0: BLOB}, min_confidence=25)
    with pytest.raises(Cancelled):
        propagate([PIXELS] * 2, {0: BLOB}, cancelled=lambda: True)
