"""Loading an ONNX file from the Segment dock."""

import numpy as np
from qtpy.QtCore import Qt
from support.onnx_models import write_red_channel_model


def test_dialog_asks_only_for_missing_settings_previews_and_selects_model(opened, qtbot, tmp_path):
    path = write_red_channel_model(tmp_path / "red.onnx", final_operator="Sigmoid")
    selector = opened.open_dock("Segment").model_selector
    selector.prompt_open_path = lambda *arguments: path
    opened.click_widget(selector.onnx_button)
    opened.wait_until(lambda: selector.import_dialog is not None)
    dialog = selector.import_dialog
    shown_names = [name for name, (_, widget) in dialog.fields.items() if widget.isVisible()]
    assert shown_names == ["normalization", "classes"]
    qtbot.mouseClick(dialog.load_button, Qt.MouseButton.LeftButton)
    assert "every setting" in dialog.error_label.text()

    dialog.normalization_box.setCurrentIndex(dialog.normalization_box.findData("symmetric"))
    qtbot.keyClicks(dialog.classes_field, "a, b")
    qtbot.keyClick(dialog.classes_field, Qt.Key.Key_Return)
    opened.wait_until(lambda: "output channels" in dialog.error_label.text())
    dialog.classes_field.setText("blob")
    qtbot.keyClick(dialog.classes_field, Qt.Key.Key_Return)
    opened.wait_until(lambda: "% of the image" in dialog.status_label.text())
    assert not dialog.preview_label.pixmap().isNull()
    assert dialog.screen().geometry().contains(dialog.geometry())

    qtbot.mouseClick(dialog.load_button, Qt.MouseButton.LeftButton)
    state = opened.workspace.state
    opened.wait_until(lambda: state.model.card.name == "red" and opened.active_case.prediction)
    expected = opened.active_case.pixels[..., 0] > 127
    assert np.mean((opened.active_case.labels > 0) != expected) < 0.02
