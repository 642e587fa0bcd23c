"""Smart clicks, strokes and boxes, and propagation, through mouse and key events."""

import threading

import numpy as np
from driver import CONTROL, LEFT, RIGHT, SHIFT
from support.discs import (
    LEFT_DISC,
    RIGHT_DISC,
    apply_gesture,
    list_revision_names,
    open_without_predictions,
    predict_bright_pixels,
    set_mask,
)
from support.images import create_blob
from support.videos import write_video

from freqseg.metrics import compute_dice
from napari_freqseg.layers.boundary import compute_boundary


def test_bundled_refiner_applies_a_click(opened):
    opened.click_widget(opened.open_dock("Correct").buttons["smart"])
    centre = tuple(np.argwhere(create_blob(0)[1]).mean(axis=0).round().astype(int))
    assert opened.get_saved_mask()[centre]
    assert not apply_gesture(opened, centre, button=RIGHT)[centre]


def test_prompts_share_the_undo_history_and_preserve_manual_edits(new_window, disc_directory):
    app = open_without_predictions(new_window(), disc_directory)
    app.press_key("S", SHIFT)
    assert compute_dice(apply_gesture(app, (36, 24)) > 0, LEFT_DISC) > 0.9
    assert apply_gesture(app, (36, 64), (36, 76))[RIGHT_DISC].mean() > 0.9
    app.press_key("Z", CONTROL)
    assert not app.get_saved_mask()[RIGHT_DISC].any()
    app.paint_stroke((8, 62), (8, 78))
    app.press_key("E")
    assert not apply_gesture(app, (28, 20), (28, 28))[28, 20:29].any()
    app.press_key("Z", CONTROL)
    app.press_key("Z", CONTROL | SHIFT)
    expected_names = ["smart click", "smart stroke", "undo or redo", "brush", "eraser"]
    assert list_revision_names(app)[:5] == expected_names

    for should_reopen in (False, True):
        if should_reopen:
            new_window.close(app)
            app = open_without_predictions(new_window(), disc_directory)
        app.press_key("B", SHIFT)
        cleared_mask = apply_gesture(app, (-2, -2), (73, 97), button=RIGHT)
        assert cleared_mask[8, 62:79].all()
        assert not cleared_mask[14:].any()
        box_mask = apply_gesture(app, (18, 6), (54, 42))
        assert box_mask[36, 24]
        assert not box_mask[28, 20:29].any()
    np.testing.assert_array_equal(app.viewer.layers["Boundary"].data, compute_boundary(box_mask))


def test_slow_results_apply_in_order_and_stale_ones_are_discarded(app, disc_directory):
    open_without_predictions(app, disc_directory)
    is_released = threading.Event()

    def predict_when_released(planes):
        is_released.wait(180)
        return predict_bright_pixels(planes)

    def release_results():
        is_released.set()
        app.wait_until_idle()
        app.process_events()
        is_released.clear()

    app.workspace.toolbox.refiner.predict_logits = predict_when_released
    app.press_key("S", SHIFT)
    for point, button in (((36, 24), LEFT), ((36, 70), LEFT), ((36, 24), RIGHT)):
        app.drag_mouse(point, button=button)
    app.press_key("N", wait=False)
    assert app.state.is_error
    release_results()
    assert app.get_saved_mask()[36, [24, 70]].tolist() == [0, 1]
    assert list_revision_names(app) == ["smart click"] * 3

    app.drag_mouse((36, 24))
    app.mask_layer.data[36, 24] = 9
    release_results()
    assert app.get_saved_mask()[36, 24] == 9

    expected_mask = app.get_saved_mask()
    app.drag_mouse((36, 70), button=RIGHT)
    app.press_key("K", wait=False)
    app.wait_until(lambda: app.active_case.case.name == "b.png")
    release_results()
    assert app.get_saved_mask() is None
    np.testing.assert_array_equal(app.get_saved_mask("a.png"), expected_mask)
    is_released.set()
    assert apply_gesture(app, (36, 24))[36, 24]


def test_propagation_fills_the_next_frame_unless_it_is_edited(app, tmp_path):
    pixels, true_mask = create_blob(1)
    write_video(tmp_path / "clip.mp4", [np.roll(pixels, 5 * index, axis=1) for index in range(3)])
    dock = open_without_predictions(app, tmp_path / "clip.mp4").open_dock("Correct")
    set_mask(app, true_mask, "edit")
    app.click_widget(dock.buttons["split"])
    app.click_widget(dock.buttons["propagate"])
    app.wait_until_idle()
    assert dock.buttons["split"].isChecked()
    assert app.viewer.dims.current_step[0] == app.active_case.case.location.frame == 1
    assert compute_dice(app.get_saved_mask() > 0, np.roll(true_mask, 5, axis=1)) > 0.93
    assert list_revision_names(app) == ["carrying"]
    app.paint_stroke((5, 5), (5, 15))
    app.press_key("J")
    app.press_key("K", SHIFT)
    assert app.get_saved_mask()[5, 5:16].all()
    assert "not replaced" in app.state.message
    for _ in range(2):
        app.press_key("K", SHIFT)
    assert app.active_case.case.location.frame == 2
    assert "last frame" in app.state.message
