"""The Splits and Write back pages."""

import numpy as np
from driver import LEFT
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLabel
from support.images import write_blobs

from freqseg.study import import_images, list_all_cases, open_study


def open_reference_study(app, tmp_path, case_count):
    study = open_study(tmp_path / "study", create=True)
    import_images(study, write_blobs(tmp_path / "data", case_count), as_reference=True)
    app.open_paths(study.directory)
    return study


def test_splits_are_proposed_stored_and_resolved(app, open_train_page, tmp_path, monkeypatch):
    study, page = open_reference_study(app, tmp_path, 7), open_train_page(app, "splits_page")
    app.wait_until_idle()
    cells = [label.text() for label in page.table.findChildren(QLabel) if label.isVisible()]
    assert cells[:8] == ["", "train", "val", "test", "cases", "5", "1", "1"]
    assert not any(case.split for case in list_all_cases(study))
    app.click_widget(page.keep_button)
    app.wait_until(lambda: not page.keep_button.isEnabled())

    name_by_split = {case.split: case.name for case in list_all_cases(study)}
    table_path = tmp_path / "patients.csv"
    table_path.write_text(f"file,patient\n{name_by_split['train']},X\n{name_by_split['test']},X\n")
    monkeypatch.setattr(page, "prompt_open_path", lambda title: table_path)
    app.click_widget(page.group_table_button)
    app.wait_until(page.conflict_row.isVisible)
    assert name_by_split["test"] in page.warning_label.text()
    app.click_widget(page.move_out_button)
    app.wait_until(lambda: not page.conflict_row.isVisible())
    assert app.get_case(name_by_split["test"]).split == "train"

    app.expand_section(page.pattern_field)
    QTest.keyClicks(page.pattern_field, "{group:4}*")
    app.wait_until(lambda: page.pattern_label.text().startswith("7 of 7 files"))
    app.click_widget(page.pattern_button)
    app.wait_until(lambda: page.summary.rules.pattern)
    assert page.summary.table[0] == ("cases", [7, 0, 0])


def test_edit_is_previewed_written_back_and_rolled_back(app, open_train_page, tmp_path):
    open_reference_study(app, tmp_path, 2)
    page, mask_path = open_train_page(app, "write_back_page"), tmp_path / "data/masks/case0.png"
    original_bytes = mask_path.read_bytes()
    app.paint_stroke((5, 5), (5, 40))
    app.wait_until_idle()
    app.press_key("G")
    page.directory_field.setText(str(tmp_path / "data"))
    app.click_widget(page.preview_button)
    app.wait_until(page.write_button.isVisible)
    assert (page.change_list.count(), mask_path.read_bytes()) == (1, original_bytes)
    row_rect = page.change_list.visualItemRect(page.change_list.item(0))
    QTest.mouseClick(page.change_list.viewport(), LEFT, pos=row_rect.center())
    app.wait_until_idle()
    assert app.active_case.case.name == "case0.png"
    app.click_widget(page.write_button)
    app.wait_until(page.roll_back_button.isVisible)
    with Image.open(mask_path) as written_mask:
        np.testing.assert_array_equal(written_mask, app.get_saved_mask("case0.png") * 255)
        assert np.asarray(written_mask)[5, 20] == 255
    app.click_widget(page.roll_back_button)
    app.wait_until(lambda: not page.roll_back_button.isVisible())
    assert mask_path.read_bytes() == original_bytes
