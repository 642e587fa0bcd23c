import numpy as np
from hypothesis import given, strategies as st

from freqseg.correction.manual_edits import ManualEditTracker
from freqseg.correction.prompts import Click
from freqseg.study import compute_pixel_digest

STEPS = st.tuples(st.sampled_from(["brush", "click", "undo"]), st.integers(0, 8), st.integers(0, 8))


@given(st.lists(STEPS, max_size=20))
def test_manual_pixels_and_prompts_follow_edits_and_undo(steps):
    history = [(np.zeros((9, 11), np.uint16), np.zeros((9, 11), bool), [])]
    tracker = ManualEditTracker(history[0][0], compute_pixel_digest(history[0][0]))
    for label, (tool, row, column) in enumerate(steps, start=1):
        prompt = (1, Click(row, column)) if tool == "click" else None
        if tool == "undo":
            history = history[:-1] or history
        else:
            mask, painted, prompts = (item.copy() for item in history[-1])
            mask[row : row + 3, column : column + 3] = label
            painted[row : row + 3, column : column + 3] = tool == "brush"
            history.append((mask, painted, [*prompts, prompt[1]] if prompt else prompts))
        mask, painted, prompts = history[-1]
        tracker.record_revision(
            mask, compute_pixel_digest(mask), tool == "brush", tool == "undo", prompt
        )
        assert (
            painted == (False if tracker.manual_pixels is None else tracker.manual_pixels)
        ).all()
        assert (tracker.get_prompts(1), tracker.get_prompts(2)) == (prompts, [])
