from types import SimpleNamespace

import numpy as np
import pytest
from driver import LEFT, NO_MODIFIER
from napari.utils.shortcuts import default_shortcuts
from PIL import Image
from qtpy.QtCore import QEvent, QPoint, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from support.images import create_blob
from vispy.util.keys import Key

from freqseg.study import get_active_decision, list_all_cases
from napari_freqseg.compat import get_canvas_events
from napari_freqseg.controllers.keys import HIDE_KEY


def list_statuses(app):
    return [case.status for case in list_all_cases(app.state.study)]


def test_review_keys_do_not_conflict_with_napari_shortcuts(app):
    napari_keys = {str(key) for keys in default_shortcuts.values() for key in keys}
    plugin_keys = [action.key for action in app.workspace.review_actions.values()] + [HIDE_KEY]
    assert "P" in napari_keys
    assert len(set(plugin_keys)) == len(plugin_keys)
    assert not napari_keys & set(plugin_keys)


def test_verdict_keys_record_advance_and_can_be_undone(opened):
    opened.wait_until(lambda: opened.get_case("case1.png").mask_kind)
    predicted = opened.get_saved_mask("case1.png")
    for key in "GNWU":
        opened.press_key(key)
    statuses = list_statuses(opened)
    assert statuses == ["approved", "no lesion", "needs correction", "unreadable"]
    assert not opened.get_saved_mask("case1.png").any()
    for _ in range(3):
        opened.press_key("Q")
    assert opened.active_case.case.name == "case1.png"
    np.testing.assert_array_equal(opened.mask_layer.data, predicted)
    assert list_statuses(opened) == ["approved", "waiting", "waiting", "waiting"]


def test_repeated_key_approves_one_case(opened):
    opened.press_key("G", wait=False)
    opened.press_key("G", wait=False)
    opened.wait_until_idle()
    for _ in range(3):
        repeat = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_G, NO_MODIFIER, "g", True)
        QApplication.sendEvent(opened.canvas_widget, repeat)
        opened.wait_until_idle()
        # As a busy X11 delivers a repeat: unmarked, released and pressed at one instant.
        native = SimpleNamespace(key=repeat.key, timestamp=lambda: 5000, isAutoRepeat=lambda: False)
        events = get_canvas_events(opened.viewer)
        for emit in (events.key_release, events.key_press):
            emit(native=native, key=Key("G"), text="g")
        opened.wait_until_idle()
    assert list_statuses(opened) == ["approved", "waiting", "waiting", "waiting"]


def test_unrendered_mask_cannot_be_approved(opened):
    QTest.keyPress(opened.canvas_widget, Qt.Key.Key_H)
    assert [layer.name for layer in opened.viewer.layers if layer.visible] == ["Image"]
    opened.press_key("K")
    opened.press_key("G")
    assert opened.get_case("case1.png").status == "waiting"
    assert "on the screen" in opened.state.message
    QTest.keyRelease(opened.canvas_widget, Qt.Key.Key_H)
    opened.wait_until_idle()
    opened.press_key("G")
    assert (
        get_active_decision(opened.state.study, opened.get_case("case1.png")).reviewer == "Reader A"
    )


def test_an_edit_or_a_changed_image_cancels_the_sign_off(opened, images):
    opened.press_key("G")
    opened.press_key("G")
    Image.fromarray(create_blob(99)[0]).save(images / "case1.png")
    opened.press_key("J")
    assert opened.get_case().status == "waiting"
    opened.press_key("J")
    assert opened.get_case().status == "approved"
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until_idle()
    assert opened.get_case().status == "waiting"


def test_markup_stays_text_and_comments_are_searched(app, images):
    (images / "case3.png").rename(images / "=1+1 &amp; 'x'.png")
    dock = app.open_dock("Review")
    app.open_paths(images)
    app.workspace.navigator.show_case(app.get_case("=1+1 &amp; 'x'.png"))
    app.wait_until_idle()
    comment = '<b>ask</b> "GNU" 100%'
    QTest.keyClicks(dock.comment_field, comment)
    app.click_widget(dock.buttons["needs correction"])
    app.wait_until_idle()
    assert dock.message_label.textFormat() == Qt.TextFormat.PlainText
    assert dock.message_label.text().startswith("=1+1 &amp; 'x'.png")
    assert dock.comment_field.text() == ""
    QTest.keyClicks(dock.case_list.search_field, '</B> "g')
    assert dock.case_list.model.rowCount() == 1
    assert dock.case_list.model.index(0).data().endswith(comment)
    assert sum(case.status != "waiting" for case in list_all_cases(app.state.study)) == 1


def test_long_list_loads_pages_around_the_active_case(app, images):
    app.state.settings.predict_ahead = False
    for index in range(4, 300):
        (images / f"case{index}.png").write_bytes((images / "case0.png").read_bytes())
    case_list = app.open_dock("Review").case_list
    app.open_paths(images)
    app.workspace.navigator.show_case(app.get_case("case200.png"))
    app.wait_until_idle()
    assert case_list.view.currentIndex().data().startswith("case200.png")
    for _ in range(8):
        case_list.view.scrollToTop()
        app.qtbot.wait(20)
    names = [case.name for case in case_list.model.cases]
    assert names == [f"case{index}.png" for index in range(len(names))]
    position = case_list.view.visualRect(case_list.model.index(1)).center()
    QTest.mouseClick(case_list.view.viewport(), LEFT, NO_MODIFIER, position)
    app.wait_until_idle()
    assert app.active_case.case.name == "case1.png"


def test_history_shows_a_difference_and_restores(opened):
    history = opened.expand_section(opened.open_dock("Review").history_panel)
    predicted = opened.get_saved_mask()
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until(lambda: history.event_list.count() == 2)
    assert "Edited by Reader A (brush)" in history.event_list.item(0).text()
    history.event_list.setCurrentRow(1)
    difference = opened.viewer.layers["Difference"].data
    np.testing.assert_array_equal(difference > 0, opened.get_saved_mask() != predicted)
    opened.click_widget(history.restore_button)
    opened.wait_until(lambda: history.event_list.count() == 3)
    np.testing.assert_array_equal(opened.get_saved_mask(), predicted)


def test_blind_second_reading_and_adjudication(opened):
    dock = opened.open_dock("Review")
    panel = opened.expand_section(dock.second_reading_panel)
    QTest.keyClicks(dock.comment_field, "flat one")
    opened.press_key("G")
    opened.press_key("J")
    dock.name_field.setText("Reader B")
    opened.click_widget(panel.blind_checkbox)
    opened.wait_until_idle()
    assert not opened.mask_layer.data.any()
    assert dock.comment_field.text() == ""
    assert dock.case_list.model.index(0).data() == "case0.png\n○ pending"
    second_mask = create_blob(0)[1].astype(np.uint16)
    second_mask[:3] = 1
    opened.mask_layer.data = second_mask
    opened.wait_until_idle()
    opened.press_key("G")
    opened.press_key("J")
    opened.click_widget(panel.blind_checkbox)
    opened.wait_until_idle()
    assert opened.get_case().status == "disputed"
    assert "Dice 0." in panel.summary_label.text()
    assert (opened.viewer.layers["Difference"].data[:3] == 1).all()
    opened.click_widget(panel.use_second_button)
    opened.wait_until_idle()
    opened.press_key("G")
    assert opened.get_case("case0.png").status == "approved"
    np.testing.assert_array_equal(opened.get_saved_mask("case0.png"), second_mask)


def test_measurements_are_in_pixels_until_a_line_calibrates_this_case_alone(opened):
    measurements = opened.open_dock("Review").measurements_panel
    square = np.zeros((72, 96), np.uint16)
    square[20:40, 20:40] = 1
    opened.mask_layer.data = square
    opened.wait_until(lambda: ("Area", "400 px") in measurements.result_rows)
    assert "mm" not in measurements.summary_label.text()
    calibration = opened.expand_section(opened.open_dock("Review").calibration_panel)
    opened.click_widget(calibration.draw_button)
    opened.drag_mouse((60, 10), (60, 50), (60, 90))
    for text in ("12.5", "40,0"):
        calibration.length_box.selectAll()
        QTest.keyClicks(calibration.length_box, text)
        assert calibration.length_box.value() == float(text.replace(",", "."))
    opened.click_widget(calibration.apply_button)
    opened.wait_until(lambda: "a line of 40 mm" in measurements.summary_label.text())
    assert opened.get_case().spacing == pytest.approx((0.5, 0.5), rel=0.01)
    assert opened.get_case("case1.png").spacing is None


def test_verdict_buttons_do_not_move_with_the_message(opened):
    dock = opened.open_dock("Review")
    positions = set()
    for message in ("", "Short.", "A message that takes several lines. " * 4):
        opened.state.show_error(message)
        opened.wait_until_idle()
        positions.add(dock.buttons["approve"].mapTo(dock, QPoint()).y())
    assert len(positions) == 1


def test_purging_and_reporting(opened, monkeypatch, tmp_path):
    dock = opened.open_dock("Review")
    panel = opened.expand_section(dock.study_panel)
    page = tmp_path / "report.html"
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(page), ""))
    monkeypatch.setattr("qtpy.QtGui.QDesktopServices.openUrl", lambda url: True)
    monkeypatch.setattr(panel, "prompt_confirmation", lambda question: True)
    opened.click_widget(panel.purge_button)
    opened.wait_until_idle()
    assert opened.active_case.case.name == "case1.png"
    dock.report_button.study_action.trigger()
    opened.wait_until_idle()
    assert "case1.png" in page.read_text(encoding="utf-8")
    assert "case0.png" not in page.read_text(encoding="utf-8")


def test_moved_images_can_be_relinked(opened, images, monkeypatch):
    dock = opened.open_dock("Review")
    opened.press_key("G")
    opened.wait_for_background_predictions()
    assert not dock.relink_button.isVisible()
    moved_directory = images.rename(images.with_name("moved"))
    opened.press_key("J")
    assert "Find images" in dock.message_label.text()
    monkeypatch.setattr(
        "qtpy.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(moved_directory)
    )
    opened.click_widget(dock.relink_button)
    opened.wait_until_idle()
    assert opened.active_case.case.location.path == moved_directory / "case0.png"
    assert opened.active_case.status == "approved"
