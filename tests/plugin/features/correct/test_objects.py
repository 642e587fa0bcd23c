"""Objects and their classes, ignored pixels, and the intensity tools in the Correct dock."""

import numpy as np
from driver import CONTROL, LEFT, RIGHT, SHIFT
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from support.discs import (
    COLUMNS,
    LEFT_DISC,
    RIGHT_DISC,
    apply_gesture,
    list_revision_names,
    open_without_predictions,
    set_mask,
)

from freqseg.images import IGNORE_LABEL
from freqseg.study import load_labelled_mask


def get_saved_objects(app):
    app.wait_until_idle()
    return load_labelled_mask(app.state.study, app.get_case().heads[1]).list_objects()


def open_two_class_objects(app, disc_directory):
    """Object 1 is the left disc, of class 1, and object 2 the right disc, of class 2."""
    dock = open_without_predictions(app, disc_directory).open_dock("Correct")
    app.state.study.save_settings(classes=["gland", "vessel"])
    set_mask(app, LEFT_DISC + 2 * RIGHT_DISC)
    app.click_widget(dock.class_panel.instances_checkbox)
    app.wait_until(lambda: len(app.workspace.toolbox.objects.rows) == 2)
    app.wait_until_idle()
    return dock


def test_tools_keep_ids_and_classes_and_never_reuse_an_id(app, disc_directory):
    dock = open_two_class_objects(app, disc_directory)
    app.press_key("X", SHIFT)
    assert np.array_equal(apply_gesture(app, (15, 66), (57, 66)) > 0, LEFT_DISC | RIGHT_DISC)
    assert get_saved_objects(app) == {1: 1, 2: 2, 3: 2}
    app.press_key("Z", SHIFT)
    apply_gesture(app, (36, 60))
    app.press_key("X", SHIFT)
    apply_gesture(app, (15, 20), (57, 20))
    assert get_saved_objects(app) == {1: 1, 2: 2, 4: 1}
    for _ in range(2):
        app.press_key("Z", CONTROL)
    assert get_saved_objects(app) == {1: 1, 2: 2, 3: 2}

    dock.class_panel.class_box.activated.emit(1)
    app.paint_stroke((5, 5), (5, 15))
    app.press_key("M")
    app.paint_stroke((5, 20), (5, 30))
    assert get_saved_objects(app) == {1: 1, 2: 2, 3: 2, 5: 2, 6: 2}
    app.press_key("I", SHIFT)
    assert get_saved_objects(app) == {1: 1, 2: 2}
    np.testing.assert_array_equal(app.mask_layer.get_color(2), app.mask_layer.get_color(3))
    app.click_widget(dock.object_panel.colour_checkbox)
    assert not np.allclose(app.mask_layer.get_color(2), app.mask_layer.get_color(3))

    app.press_key("Z", SHIFT)
    apply_gesture(app, (36, 24))
    app.press_key("S", SHIFT)
    assert apply_gesture(app, (36, 24))[36, 24] == 7
    assert get_saved_objects(app) == {2: 2, 7: 2}


def test_object_is_picked_and_given_another_class_as_one_undo_step(app, disc_directory):
    panel = open_two_class_objects(app, disc_directory).object_panel
    table, expected_labels = panel.table, app.active_case.labels.copy()
    app.press_key("Slash")
    apply_gesture(app, (36, 70))
    assert [index.row() for index in table.selectionModel().selectedRows()] == [1]
    assert app.workspace.toolbox.overlay.highlight == np.s_[23:50, 57:84]

    first_row = table.visualRect(table.model().index(0, 1))
    QTest.mouseClick(table.viewport(), LEFT, pos=first_row.center())
    assert app.mask_layer.selected_label == 1
    QTest.keyClick(panel.class_box, Qt.Key.Key_Down)
    assert get_saved_objects(app) == {1: 2, 2: 2}
    np.testing.assert_array_equal(app.get_saved_mask(), expected_labels)
    app.wait_until(lambda: table.model().index(0, 1).data() == "vessel")
    app.press_key("Z", CONTROL)
    assert get_saved_objects(app) == {1: 1, 2: 2}
    app.press_key("Z", CONTROL | SHIFT)
    assert get_saved_objects(app) == {1: 2, 2: 2}


def test_wand_threshold_brush_and_scribbles_leave_ignored_pixels(app, disc_directory):
    dock = open_without_predictions(app, disc_directory).open_dock("Correct")
    ignore_mask = np.where(COLUMNS == 80, IGNORE_LABEL, 0)
    set_mask(app, ignore_mask, "import")
    app.press_key("8")
    np.testing.assert_array_equal(apply_gesture(app, (36, 24)), LEFT_DISC + ignore_mask)
    app.press_key("H", SHIFT)
    dock.slider.setValue(dock.slider.maximum())
    expected_mask = np.maximum(LEFT_DISC | RIGHT_DISC, ignore_mask)
    np.testing.assert_array_equal(apply_gesture(app, (36, 66), (36, 74)), expected_mask)

    def segment_everything(pixels, targets):
        assert (targets[36, 24], targets[3, 24], targets[60, 24]) == (1, 0, IGNORE_LABEL)
        return np.ones_like(targets)

    app.workspace.toolbox.refiner.segment_from_scribbles = segment_everything
    app.press_key("E")
    is_erased = (apply_gesture(app, (30, 20), (30, 28)) == 0) & LEFT_DISC
    app.press_key("J", SHIFT)
    apply_gesture(app, (36, 20), (36, 28))
    assert "one with the right" in app.state.message
    mask = apply_gesture(app, (3, 20), (3, 28), button=RIGHT)
    np.testing.assert_array_equal(mask, np.maximum(~is_erased, ignore_mask))
    assert list_revision_names(app)[1:] == ["magic wand", "threshold brush", "eraser", "scribbles"]
