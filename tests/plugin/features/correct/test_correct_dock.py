"""The Correct dock's contour tools, clean-up and classes, through mouse and key events."""

import numpy as np
from driver import CONTROL, LEFT, NO_MODIFIER, SHIFT
from napari.utils.key_bindings import coerce_keybinding
from napari.utils.shortcuts import default_shortcuts
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from skimage.measure import label as label_components
from support.discs import (
    COLUMNS,
    LEFT_DISC,
    RIGHT_DISC,
    ROWS,
    apply_gesture,
    list_revision_names,
    open_without_predictions,
    predict_bright_pixels,
    set_mask,
)

from freqseg import correction
from freqseg.images import GREEN
from freqseg.metrics import compute_dice
from napari_freqseg.controllers.keys import HIDE_KEY


def list_checked_buttons(dock):
    return [action_id for action_id, button in dock.buttons.items() if button.isChecked()]


def test_keys_are_unique_and_are_not_napari_shortcuts(app):
    actions = app.workspace.review_actions | app.workspace.toolbox.actions
    keys = [coerce_keybinding(key) for key in (HIDE_KEY, *(item.key for item in actions.values()))]
    assert len(set(keys)) == len(keys)
    assert not set(keys) & {key for shortcuts in default_shortcuts.values() for key in shortcuts}


def test_space_pans_and_clicks_map_through_the_layer_transform(app):
    pixels = np.where(LEFT_DISC, 200, 30).astype(np.uint8)
    app.viewer.add_image(pixels, scale=(2, 0.7), rotate=30, translate=(40, -9))
    app.wait_until_idle()
    dock, camera, toolbox = app.open_dock("Correct"), app.viewer.scene.camera, app.workspace.toolbox
    toolbox.refiner.predict_logits = predict_bright_pixels
    app.press_key("S", SHIFT)
    app.viewer.reset_view()
    initial_centre = camera.center
    QTest.keyPress(app.canvas_widget, Qt.Key.Key_Space)
    assert apply_gesture(app, (36, 24), (40, 50)) is None
    assert camera.center != initial_centre
    QTest.keyRelease(app.canvas_widget, Qt.Key.Key_Space)
    app.press_key(HIDE_KEY)
    assert list_checked_buttons(dock) == ["smart"]
    assert compute_dice(apply_gesture(app, (36, 20), (36, 28)) > 0, LEFT_DISC) > 0.9
    assert camera.center == initial_centre
    expected = app.canvas_widget.mapFrom(app.window, app.map_to_window((10, 80)))
    actual = toolbox.overlay.map_to_widget([(10, 80)])
    np.testing.assert_allclose(actual, [(expected.x(), expected.y())], atol=1.5)

    for key, expected_buttons in (("P", ["paint"]), ("Escape", ["pan_zoom"]), ("L", [])):
        app.press_key("S", SHIFT, wait=False)
        app.press_key(key, wait=False)
        assert list_checked_buttons(dock) == expected_buttons
    apply_gesture(app, (5, 90))
    assert app.mask_layer.selected_label == 0


def test_contour_tools_preview_during_a_drag_and_create_one_undo_step(app, disc_directory):
    dock = open_without_predictions(app, disc_directory).open_dock("Correct")
    angles = np.arctan2(ROWS - 36, COLUMNS - 24)
    wavy_disc = np.hypot(ROWS - 36, COLUMNS - 24) < 14 + 2 * np.cos(9 * angles)
    set_mask(app, wavy_disc)

    app.press_key("O", SHIFT)
    slider, window = dock.slider, app.window.windowHandle()
    handle = slider.mapTo(app.window, QPoint(slider.width() * 14 // 59, slider.height() // 2))
    QTest.mousePress(window, LEFT, NO_MODIFIER, handle)
    slider.setSliderDown(True)
    slider.setValue(3)
    app.wait_until(lambda: compute_dice(app.active_case.labels > 0, LEFT_DISC) > 0.96)
    app.wait_until_idle()
    np.testing.assert_array_equal(app.get_saved_mask(), wavy_disc)
    QTest.mouseRelease(window, LEFT, NO_MODIFIER, handle)
    app.press_key("0")
    np.testing.assert_array_equal(app.get_saved_mask(), correction.smooth(wavy_disc, 4))

    app.press_key("E", SHIFT)
    assert compute_dice(apply_gesture(app, (36, 24)) > 0, LEFT_DISC) > 0.95
    assert compute_dice(apply_gesture(app, (36, 24), (36, 70)) > 0, RIGHT_DISC) > 0.95
    app.press_key("Z", CONTROL)
    assert not len(app.workspace.toolbox.overlay.handles)

    mask_before_drag = app.get_saved_mask()
    app.press_key("D", SHIFT)
    for is_cancelled in (True, False):
        app.drag_mouse((36, 38), (36, 44), (36, 52), release=False)
        app.wait_until(lambda: app.active_case.labels[36, 49])
        if is_cancelled:
            app.press_key("Escape", wait=False)
        app.release_mouse((36, 52))
        app.wait_until_idle()
        assert app.get_saved_mask()[36, 49] == app.active_case.labels[36, 49] == (not is_cancelled)
    app.press_key("Z", CONTROL)
    np.testing.assert_array_equal(app.get_saved_mask(), mask_before_drag)

    app.press_key("T", SHIFT)
    loop = [(36 + 15 * np.cos(angle), 70 + 15 * np.sin(angle)) for angle in np.linspace(0, 6.2, 12)]
    assert compute_dice(apply_gesture(app, *loop)[:, 48:] > 0, RIGHT_DISC[:, 48:]) > 0.96
    assert {"smoothing", "ellipse", "boundary drag", "edge snap"} < set(list_revision_names(app))


def test_cleanup_object_tools_and_revert_update_the_changes_overlay(app, disc_directory):
    open_without_predictions(app, disc_directory)
    prediction = LEFT_DISC | RIGHT_DISC
    prediction[36, 24], prediction[2, 2] = False, True
    set_mask(app, prediction)
    for key in "CFY":
        app.press_key(key, SHIFT, wait=False)
    app.wait_until(lambda: "Changes" in app.viewer.layers)
    app.wait_until_idle()
    np.testing.assert_array_equal(app.get_saved_mask(), LEFT_DISC | RIGHT_DISC)
    changes = app.viewer.layers["Changes"].data
    assert (changes[36, 24], changes[2, 2], np.count_nonzero(changes)) == (2, 1, 2)
    for key, offset_boundary in (("Period", correction.grow), ("Comma", correction.shrink)):
        expected_mask = offset_boundary(app.get_saved_mask())
        app.press_key(key)
        np.testing.assert_array_equal(app.get_saved_mask(), expected_mask)

    app.press_key("X", SHIFT)
    assert label_components(apply_gesture(app, (15, 24), (57, 24))).max() == 3
    app.press_key("M", SHIFT)
    assert label_components(apply_gesture(app, (36, 18), (36, 30))).max() == 2
    app.press_key("Z", SHIFT)
    assert not apply_gesture(app, (36, 70))[RIGHT_DISC].any()
    app.press_key("R", SHIFT)
    assert apply_gesture(app, (36, 70))[RIGHT_DISC].all()
    reverted_mask = apply_gesture(app, (-2, -2), (-2, 97), (73, 97), (73, -2))
    np.testing.assert_array_equal(reverted_mask, prediction)
    assert not changes.any()
    app.press_key("I", SHIFT)
    assert label_components(app.get_saved_mask()).max() == 1


def test_classes_are_named_coloured_and_corrected_separately(app, disc_directory):
    panel = open_without_predictions(app, disc_directory).open_dock("Correct").class_panel
    set_mask(app, LEFT_DISC, "import")
    app.expand_section(panel.add_button)
    app.click_widget(panel.add_button)
    app.wait_until_idle()
    panel.name_field.selectAll()
    QTest.keyClicks(panel.name_field, "<b>wall")
    QTest.keyClick(panel.name_field, Qt.Key.Key_Return)
    QTest.keyClick(panel.colour_box, Qt.Key.Key_Down)
    app.wait_until_idle()
    assert app.state.study.classes == ("object", "<b>wall")
    assert panel.class_box.currentText() == "<b>wall"
    np.testing.assert_allclose(app.mask_layer.get_color(2)[:3] * 255, GREEN, atol=1)
    app.press_key("S", SHIFT)
    assert apply_gesture(app, (36, 70))[36, 70] == 2
    app.press_key("Period")
    np.testing.assert_array_equal(app.get_saved_mask() == 1, LEFT_DISC)
    app.click_widget(panel.remove_button)
    app.wait_until_idle()
    assert "in use" in app.state.message


def test_destructive_tool_ends_with_its_case_and_any_tool_with_its_study(
    app, disc_directory, images
):
    dock = open_without_predictions(app, disc_directory).open_dock("Correct")
    set_mask(app, LEFT_DISC, "import")
    app.press_key("S", SHIFT)
    app.press_key("K")
    assert list_checked_buttons(dock) == ["smart"]

    app.press_key("Z", SHIFT)
    app.press_key("J")
    assert list_checked_buttons(dock) == ["pan_zoom"]
    np.testing.assert_array_equal(apply_gesture(app, (36, 24)), LEFT_DISC)

    for button_id, next_path in (("split", images), ("fill", disc_directory)):
        app.click_widget(dock.buttons[button_id])
        app.open_paths(next_path)
        assert list_checked_buttons(dock) == ["pan_zoom"]
