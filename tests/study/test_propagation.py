"""Propagation in a study, with a tracker that copies the keyframe's mask."""

from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from support.dicom_series import write_series
from support.images import create_blob

from freqseg import FreqsegError
from freqseg.correction.propagation import mask_tracker
from freqseg.study import (
    Edit,
    Status,
    find_frames_to_update,
    is_keyframe,
    list_cases_in_file,
    load_case_image,
    load_labelled_mask,
    load_proposals,
    open_paths,
    propagate_in_study,
    record_decision,
    save_edit,
)

PIXELS, BLOB = create_blob(1, (64, 64))
FRAMES = range(8)


@pytest.fixture(autouse=True)
def copying_tracker(monkeypatch):
    def create_tracker(pixels, labels, model):
        return SimpleNamespace(track_frame=lambda _: mask_tracker.TrackedFrame(labels, [0.75]))

    monkeypatch.setattr(mask_tracker, "MaskTracker", create_tracker)


@pytest.fixture(params=["tiff", "series"])
def stack(request, tmp_path):
    """(study, path) of a stack with `FRAMES`."""
    if request.param == "series":
        (tmp_path / "series").mkdir()
        write_series(tmp_path / "series", FRAMES)
        result = open_paths([tmp_path / "series"])
    else:
        tifffile.imwrite(tmp_path / "stack.tif", np.stack([PIXELS[..., 0]] * len(FRAMES)))
        result = open_paths([tmp_path / "stack.tif"])
    return result.study, result.case.stack_path


def get_cases(stack):
    return {case.stack_frame: case for case in list_cases_in_file(*stack)}


def edit_frame(stack, frame, labels=BLOB, **options):
    case = load_case_image(stack[0], get_cases(stack)[frame])[0]
    return save_edit(stack[0], Edit(case.id, labels.astype(np.uint16), case.heads[1], **options))


def test_proposals_keep_object_classes_and_are_not_edits(stack):
    edit_frame(stack, 3, 5 * BLOB, object_classes={5: 2})
    assert propagate_in_study(*stack, FRAMES).frame_count == 7
    cases, proposals = get_cases(stack), load_proposals(*stack)
    assert [frame for frame in FRAMES if is_keyframe(cases[frame])] == [3]
    for case in (cases[0], cases[7]):
        assert case.status == Status.WAITING
        assert load_labelled_mask(stack[0], case.heads[1]).list_objects() == {5: 2}
        assert proposals[case.heads[1]] == (case.id, 0.75)


def test_edits_made_during_a_run_and_rejected_masks_are_kept(stack):
    edit_frame(stack, 0)
    record_decision(stack[0], edit_frame(stack, 2, ~BLOB), Status.NEEDS_CORRECTION, "Reader A")
    heads = {2: get_cases(stack)[2].heads[1]}

    def edit_later_frame(progress):
        if progress.done == 1:
            heads[5] = edit_frame(stack, 5, ~BLOB).heads[1]

    assert propagate_in_study(*stack, FRAMES, on_progress=edit_later_frame).frame_count == 5
    assert {frame: get_cases(stack)[frame].heads[1] for frame in heads} == heads


def test_cancellation_keeps_finished_frames(stack):
    edit_frame(stack, 0)
    progress = []
    result = propagate_in_study(*stack, FRAMES, None, progress.append, lambda: len(progress) == 2)
    assert (result.frame_count, result.is_cancelled) == (2, True)
    assert len(load_proposals(*stack)) == 2


def test_update_covers_propagated_and_requested_frames_up_to_keyframes(stack):
    edit_frame(stack, 1)
    assert not find_frames_to_update(*stack, 1, range(0))
    propagate_in_study(*stack, range(5))
    edit_frame(stack, 3)
    assert find_frames_to_update(*stack, 3, range(0)) == range(1, 5)
    assert find_frames_to_update(*stack, 3, range(7)) == range(1, 7)


def test_range_without_a_keyframe_raises(stack):
    edit_frame(stack, 0)
    with pytest.raises(FreqsegError, match="frames 1 to 7 have no keyframe"):
        propagate_in_study(*stack, FRAMES[1:])
