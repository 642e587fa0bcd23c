"""The Export page and its redaction dialog."""

import numpy as np
from driver import LEFT, NO_MODIFIER
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog
from support.dicom import approve_mask, create_study_from_images, read_manifest_rows, write_dicom
from support.studies import create_stripe_mask

from freqseg.study import PrivacySettings, list_all_cases


def open_redaction_dialog(app, page, button):
    app.click_widget(button)
    app.wait_until(
        lambda: page.redaction_dialog and not page.redaction_dialog.canvas.image.isNull()
    )
    return page.redaction_dialog


def drag_from_top_left(canvas, right_percent, bottom_percent):
    end_position = canvas.map_to_widget(right_percent, bottom_percent).toPoint()
    QTest.mousePress(canvas, LEFT, NO_MODIFIER, QPoint(1, 1))
    QTest.mouseRelease(canvas, LEFT, NO_MODIFIER, end_position)


def test_dicom_pixels_are_previewed_and_redacted_before_export(
    app, open_train_page, tmp_path, monkeypatch
):
    page, output_directory = open_train_page(app, "export_page"), tmp_path / "export"
    app.click_widget(page.export_button)
    assert "Open images" in app.state.message
    for index in range(3):
        write_dicom(tmp_path / "data" / f"Mueller{index}.dcm", index)
    study = create_study_from_images(tmp_path)
    for case in list_all_cases(study):
        approve_mask(study, case, create_stripe_mask(4))
    app.open_paths(study.directory)
    QTest.keyClicks(page.directory_field, str(output_directory))

    dialog = open_redaction_dialog(app, page, page.export_button)
    drag_from_top_left(dialog.canvas, 90, 90)
    app.click_widget(dialog.cancel_button)
    app.process_events()
    assert not output_directory.exists()
    assert PrivacySettings.from_study(study) == PrivacySettings()

    dialog = open_redaction_dialog(app, page, page.export_button)
    QTest.keyClick(dialog.slider, Qt.Key.Key_Right)
    app.wait_until(lambda: dialog.caption_label.text().startswith("2 of 3: Mueller1.dcm"))
    drag_from_top_left(dialog.canvas, 49, 24)
    drag_from_top_left(dialog.canvas, 90, 90)
    app.click_widget(dialog.remove_button)
    app.click_widget(dialog.accept_button)
    app.wait_until(lambda: "Exported 3 cases" in page.result_label.text())
    manifest_rows = read_manifest_rows(output_directory)
    for row in manifest_rows:
        with Image.open(output_directory / row["image"]) as image:
            is_black = ~np.asarray(image).any(axis=2)
        np.testing.assert_array_equal(is_black, np.pad(np.ones((6, 16), bool), ((0, 18), (0, 16))))

    app.expand_section(page.key_button)
    app.wait_until(lambda: "1 region is" in page.redaction_label.text())
    app.click_widget(page.pseudonyms_checkbox)
    key_path = tmp_path / "key.csv"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(key_path), ""))
    app.click_widget(page.key_button)
    dialog = open_redaction_dialog(app, page, page.redact_button)
    app.click_widget(dialog.remove_button)
    app.click_widget(dialog.accept_button)
    app.wait_until_idle()
    assert PrivacySettings.from_study(study) == PrivacySettings(pseudonyms=True)
    source_path = list_all_cases(study)[-1].location.path
    assert f"{manifest_rows[-1]['name']},{source_path}" in key_path.read_text()

    assert not page.warning_label.isVisible()
    QTest.keyClick(page.format_box, Qt.Key.Key_D)
    assert page.warning_label.isVisible()
    assert "patient" in page.warning_label.text()
    QTest.keyClicks(page.directory_field, "-seg")
    app.click_widget(page.export_button)
    app.wait_until(lambda: "Exported 3 cases" in page.result_label.text())
    assert len(list((tmp_path / "export-seg").rglob("*.dcm"))) == 3
