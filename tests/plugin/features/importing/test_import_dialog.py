import threading
from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import QCoreApplication, QEvent, Qt
from qtpy.QtTest import QTest
from support.annotation_sets import write_image
from support.annotation_writers import (
    CLASSES,
    create_box_mask,
    create_object_labels,
    write_coco,
    write_images,
    write_labelme,
)

from freqseg.images import IGNORE_LABEL
from freqseg.study import Status, list_all_cases
from napari_freqseg.contributions.import_action import show_import_dialog


def open_dialog(app, images=None, masks=None):
    dialog = show_import_dialog(app.workspace)
    app.qtbot.waitExposed(dialog)
    for field, path in ((dialog.images_field, images), (dialog.masks_field, masks)):
        if path:
            field.line_edit.setText(str(path))
            QTest.keyClick(field.line_edit, Qt.Key.Key_Return)
    app.process_events()
    return dialog


def select_item(app, box, data):
    assert box.isVisible()
    box.setCurrentIndex(box.findData(data))
    box.activated.emit(box.currentIndex())
    app.process_events()


def run_import(app, dialog):
    app.click_widget(dialog.import_button)
    app.process_events()
    app.wait_until_idle()


def test_annotations_are_previewed_then_imported_as_objects(app, tmp_path):
    write_coco(tmp_path / "project")
    dialog = open_dialog(app, tmp_path / "project")
    panel = dialog.preview_panel
    assert panel.summary_label.text() == "COCO: 2 cases, 2 with a mask"
    assert all(name in panel.class_label.text() for name in CLASSES)
    assert [label.isVisible() for label in panel.overlay_labels] == [True, False, False, False]
    assert app.state.study is None

    app.click_widget(dialog.reference_checkbox)
    run_import(app, dialog)
    assert panel.summary_label.text() == "Imported 2 cases, 2 new masks."
    assert app.state.study.classes == CLASSES
    assert app.get_case("a.png").status == Status.REFERENCE
    np.testing.assert_array_equal(app.active_case.labels, create_object_labels())
    app.click_widget(dialog.review_button)
    assert not dialog.isVisible()
    export_page = app.open_dock("Train").export_page
    app.process_events()
    assert export_page.format_box.currentData() == "coco"


def test_several_formats_require_a_choice(app, tmp_path):
    write_coco(tmp_path / "project")
    write_labelme(tmp_path / "project")
    dialog = open_dialog(app, tmp_path / "project")
    assert "several formats" in dialog.warning_label.text()
    assert not dialog.import_button.isEnabled()
    select_item(app, dialog.format_box, "labelme")
    assert dialog.preview_panel.summary_label.text().startswith("labelme: 2 cases")
    assert not dialog.warning_label.isVisible()
    assert dialog.import_button.isEnabled()


def test_ambiguous_masks_are_added_to_the_open_study_as_chosen(app, tmp_path):
    write_images(tmp_path / "scans")
    is_ignored = create_box_mask(44, 8, 3, 32)
    labels = np.where(is_ignored, 255, create_object_labels())
    write_image(tmp_path / "elsewhere" / "drawn" / "a.png", labels.astype(np.uint8))
    app.open_paths(tmp_path / "scans")
    study = app.state.study
    write_image(tmp_path / "scans" / "unrelated.png", labels.astype(np.uint8) // 2)
    dialog = open_dialog(app, masks=tmp_path / "elsewhere" / "drawn")
    app.process_events()
    assert dialog.images_field.path == (tmp_path / "scans").resolve()
    assert "ignore" in dialog.warning_label.text()
    assert not dialog.import_button.isEnabled()

    select_item(app, dialog.read_as_box, "ignore-255")
    run_import(app, dialog)
    assert app.state.study is study
    assert [case.name for case in list_all_cases(study)] == ["a.png", "b.png"]
    expected = np.where(is_ignored, IGNORE_LABEL, labels)
    np.testing.assert_array_equal(app.active_case.labels, expected)


def test_errors_are_displayed_in_the_dialog(app, tmp_path):
    dialog = open_dialog(app, tmp_path / "missing")
    assert "missing" in dialog.warning_label.text()
    assert not dialog.import_button.isEnabled()

    write_coco(tmp_path / "project")
    (tmp_path / "project" / "b.png").write_bytes(b"truncated")
    dialog.images_field.set_path(tmp_path / "project")
    app.process_events()
    assert "b.png" in dialog.details_box.toPlainText()
    run_import(app, dialog)
    assert dialog.warning_label.isVisible()
    assert [case.name for case in list_all_cases(app.state.study)] == ["a.png"]


@pytest.mark.parametrize("closes_dialog", [False, True])
def test_stopped_import_opens_no_study(app, tmp_path, closes_dialog):
    write_coco(tmp_path / "project")
    dialog = open_dialog(app, tmp_path / "project")
    release = threading.Event()
    app.workspace.executors.slow.submit(release.wait)
    try:
        app.click_widget(dialog.import_button)
        app.click_widget(dialog.close_button if closes_dialog else dialog.progress.stop_button)
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    finally:
        release.set()
    app.process_events()
    assert app.state.study is None
    if not closes_dialog:
        assert "stopped" in dialog.warning_label.text()
        run_import(app, dialog)
        assert len(list_all_cases(app.state.study)) == 2


def test_import_is_unavailable_during_a_second_reading(opened):
    opened.state.set_query(replace(opened.state.query, reading=2))
    assert show_import_dialog(opened.workspace) is None
    assert "second reading" in opened.state.message
