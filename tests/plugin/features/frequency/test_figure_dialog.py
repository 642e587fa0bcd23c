from xml.etree import ElementTree

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from support.dicom import write_dicom
from support.frequency_dock import activate_page, open_frequency_tabs, select_item

from napari_freqseg.features.frequency.widgets.figure_dialog import FigureDialog


def open_figure_dialog(app, tabs):
    app.click_widget(tabs.figure_button)
    dialog = tabs.findChild(FigureDialog)
    app.wait_until(lambda: dialog.message_label.text() not in ("", "Drawing…"))
    return dialog


def test_chosen_cases_and_panels_are_previewed_and_saved(opened, monkeypatch, tmp_path):
    tabs = open_frequency_tabs(opened)
    page = activate_page(tabs, tabs.network_page)
    select_item(page.map_box, "Seg-Grad-CAM: object")
    opened.wait_until(lambda: page.layer_box.count())
    select_item(page.layer_box, "fusions.1 (8 x 8 x 8)")
    opened.wait_until(lambda: page.plot.panel and "fusions.1" in page.plot.panel.title)
    dialog = open_figure_dialog(opened, tabs)
    assert not dialog.preview_label.pixmap().isNull()
    dialog.case_list.item(2).setCheckState(Qt.CheckState.Checked)
    [item] = dialog.panel_list.findItems("Variance attention", Qt.MatchFlag.MatchStartsWith)
    item.setCheckState(Qt.CheckState.Checked)
    path = tmp_path / "figure.pdf"
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(path), ""))
    opened.click_widget(dialog.save_button)
    dialog.close()
    opened.wait_until(lambda: opened.state.message.startswith("Saved figure.pdf"))
    svg_root = ElementTree.parse(path.with_suffix(".svg")).getroot()
    words = " ".join(svg_root.itertext()).split()
    assert {"a", "b", "Prediction", "Variance", "Seg-Grad-CAM", "fusions.1"} <= set(words)
    assert not {"c", "Errors"} & set(words)


def test_image_that_declares_burned_in_text_is_neither_exported_nor_drawn(app, tmp_path):
    (image_directory := tmp_path / "images").mkdir()
    (output_directory := tmp_path / "output").mkdir()
    app.open_paths(write_dicom(image_directory / "scan.dcm", 0, BurnedInAnnotation="YES"))
    tabs = open_frequency_tabs(app)
    tabs.export_results(output_directory)
    app.wait_until(lambda: "declares burnt-in text" in app.state.message)
    assert not any(output_directory.iterdir())
    dialog = open_figure_dialog(app, tabs)
    assert "declares burnt-in text" in dialog.message_label.text()
    pixmap = dialog.preview_label.pixmap()
    assert pixmap is None or pixmap.isNull()
    QTest.keyClicks(dialog.blank_field, "0,0,100,10; 0,90,100,100")
    app.wait_until(lambda: dialog.message_label.text().startswith("The border is removed"))
    assert not dialog.preview_label.pixmap().isNull()
    dialog.close()
