"""Propagation, playback and range approval in the Segment dock."""

import numpy as np
import pytest
from driver import LEFT, NO_MODIFIER
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from support.discs import open_without_predictions, set_mask
from support.images import create_blob
from support.videos import write_video

from freqseg.metrics import compute_dice
from freqseg.study import Status, is_keyframe, list_cases_in_file, load_current_mask

PIXELS, BLOB = create_blob(1)
FRAME_COUNT = 6


@pytest.fixture
def stack_panel(app, tmp_path):
    """The panel of a panning video, whose first frame is corrected."""
    frames = [np.roll(PIXELS, 2 * index, 1) for index in range(FRAME_COUNT)]
    open_without_predictions(app, write_video(tmp_path / "a.mp4", frames))
    set_mask(app, BLOB, "edit")
    return app.open_dock("Segment").stack_panel


def list_frame_cases(app):
    return list_cases_in_file(app.state.study, app.active_case.case.stack_path)


def wait_for_propagation(app):
    app.wait_until(lambda: not app.workspace.propagation.is_running)
    app.wait_until_idle()
    return list_frame_cases(app)


def click_frame(app, timeline, frame):
    position = QPoint(int((frame + 0.5) * timeline.width() / FRAME_COUNT), 20)
    QTest.mouseClick(timeline, LEFT, NO_MODIFIER, position)
    app.wait_until_idle()


def test_propagated_frames_follow_corrections_and_only_rendered_ones_are_approved(app, stack_panel):
    panel, study = stack_panel.timeline_panel, app.state.study
    app.click_widget(panel.propagate_button)
    cases = wait_for_propagation(app)
    assert app.state.message == "Propagated to 5 frames."
    assert list(map(is_keyframe, cases)) == [True] + [False] * 5
    assert compute_dice(load_current_mask(study, cases[5]) > 0, np.roll(BLOB, 10, 1)) > 0.9
    assert min(map(panel.timeline.get_confidence, range(1, FRAME_COUNT))) > 0.5

    click_frame(app, panel.timeline, 4)
    app.paint_stroke((5, 20), (5, 40))
    app.press_key("J")
    wait_for_propagation(app)
    assert app.state.message == "Propagated to 4 frames."
    assert app.active_case.labels[5, 32]
    assert panel.timeline.describe_frame(4) == "Frame 4: keyframe, pending"

    stack_panel.last_frame_box.setValue(2)
    app.click_widget(panel.play_button)
    app.wait_until(lambda: not app.workspace.playback.is_playing)
    stack_panel.last_frame_box.setValue(5)
    app.click_widget(panel.approve_button)
    app.wait_until_idle()
    statuses = [case.status for case in list_frame_cases(app)]
    assert statuses == [Status.APPROVED] * 5 + [Status.WAITING]
    assert app.state.message.startswith("Approved 5 of 6 pending frames.")


def test_cancelled_job_ends_and_hidden_masks_are_not_played(app, stack_panel):
    panel = stack_panel.timeline_panel
    app.click_widget(panel.propagate_button)
    app.wait_until(lambda: panel.propagate_button.text().startswith("Cancel"))
    app.click_widget(panel.propagate_button)
    wait_for_propagation(app)
    assert app.state.message.startswith("Cancelled after propagating to")
    assert panel.propagate_button.text() == "Propagate"

    app.active_case.layer.visible = False
    app.click_widget(panel.play_button)
    app.wait_until(lambda: not app.workspace.playback.is_playing)
    assert app.state.message == "Playback is paused, because the mask is not visible."
