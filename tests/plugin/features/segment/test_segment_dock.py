import shutil

import numpy as np
import psutil
import pytest
from driver import CONTROL
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QScrollArea
from support.images import create_blob

from freqseg.metrics import compute_dice
from napari_freqseg.contributions.docks import DOCK_NAMES


def block_worker(app, lock_path):
    """Occupy the worker until `lock_path` is deleted. Return the task's future once it runs."""
    code = "import time\npath.touch()\nwhile path.exists(): time.sleep(0.05)"
    future = app.workspace.worker.submit("builtins:exec", code, {"path": lock_path})
    app.wait_until(lock_path.exists)
    return future


@pytest.mark.parametrize("is_greyscale", [False, True])
def test_overlays_and_strokes_follow_the_layer_transform(app, is_greyscale):
    pixels, truth = create_blob(7, (90, 140))
    data = pixels.mean(axis=2) / 255 if is_greyscale else pixels
    image = app.viewer.add_image(data, scale=(2, 0.7), translate=(300, -50), rotate=25)
    dock = app.open_dock("Segment")
    app.wait_until_idle()
    app.click_widget(dock.overlay_panel.checkboxes["variance_attention"])
    app.click_widget(dock.overlay_panel.checkboxes["probability"])
    app.click_widget(dock.segment_button)
    app.wait_until_idle()
    assert compute_dice(app.active_case.labels > 0, truth) > 0.6
    image.translate = (-20, 10)
    for name in ("Mask", "Boundary", "Probability", "Variance attention"):
        layer = app.viewer.layers[name]
        for corner in ((0, 0), (0, 1), (1, 1)):
            actual = layer.data_to_world(np.multiply(corner, layer.data.shape) - 0.5)
            expected = image.data_to_world(np.multiply(corner, truth.shape) - 0.5)
            np.testing.assert_allclose(actual, expected, atol=1e-3)
    app.viewer.reset_view()
    app.paint_stroke((6, 120), (6, 130))
    app.wait_until_idle()
    assert app.get_saved_mask()[6, 120:131].all()


def test_spectrum_is_beside_the_image_with_labelled_axes(opened):
    opened.state.overlays.amplitude = True
    opened.wait_until(lambda: "Network amplitude" in opened.viewer.layers)
    layers = opened.viewer.layers
    for name in ("FFT amplitude", "Network amplitude"):
        assert layers[name].extent.world[0, 1] > layers["Image"].extent.world[1, 1]
    assert {"cycles per pixel", "-0.5", "0"} <= set(layers["Spectrum axes"].text.values)
    layers.remove("Spectrum axes")
    opened.wait_until_idle()
    assert [layer.name for layer in layers] == ["Image", "Mask", "Boundary"]


def test_threshold_is_previewed_and_preserves_edits(opened):
    slider = opened.open_dock("Segment").threshold_panel.slider
    initial_labels = opened.active_case.labels.copy()
    slider.setSliderDown(True)
    slider.setValue(30)
    assert opened.mask_layer.data.sum() > initial_labels.sum()
    opened.wait_until_idle()
    np.testing.assert_array_equal(opened.get_saved_mask(), initial_labels)
    slider.setSliderDown(False)
    opened.wait_until_idle()
    np.testing.assert_array_equal(
        opened.get_saved_mask(), opened.active_case.prediction.result.mask_at(0.3)
    )
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until_idle()
    edited_mask = opened.get_saved_mask()
    QTest.keyClick(slider, Qt.Key.Key_End)
    opened.wait_until_idle()
    np.testing.assert_array_equal(opened.get_saved_mask(), edited_mask)


def test_a_rerun_asks_before_replacing_edits_and_is_one_undo_step(opened):
    dock = opened.open_dock("Segment")
    predicted = opened.get_saved_mask()
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until_idle()
    edited_mask = opened.get_saved_mask()
    for button, expected in ((dock.keep_button, edited_mask), (dock.replace_button, predicted)):
        opened.click_widget(dock.segment_button)
        opened.wait_until_idle()
        np.testing.assert_array_equal(opened.get_saved_mask(), edited_mask)
        opened.click_widget(button)
        opened.wait_until_idle()
        np.testing.assert_array_equal(opened.get_saved_mask(), expected)
    opened.press_key("Z", CONTROL)
    np.testing.assert_array_equal(opened.get_saved_mask(), edited_mask)


def test_killed_worker_fails_only_the_running_task(opened, tmp_path):
    dock, worker = opened.open_dock("Segment"), opened.workspace.worker
    opened.wait_for_background_predictions()
    opened.paint_stroke((5, 5), (5, 15))
    future = block_worker(opened, tmp_path / "lock")
    psutil.Process(worker.pid).kill()
    assert "stopped unexpectedly" in str(future.exception(timeout=60))
    opened.click_widget(dock.segment_button)
    opened.wait_until_idle()
    assert dock.replace_button.isVisible()
    assert opened.get_saved_mask()[5, 5:16].all()
    assert opened.mask_layer.data[5, 5:16].all()


def test_late_prediction_is_not_applied_to_another_case(app, images, tmp_path):
    app.state.settings.predict_ahead = False
    app.open_paths(images)
    block_worker(app, tmp_path / "lock")
    app.workspace.predictor.segment_active_case()
    app.press_key("K")
    (tmp_path / "lock").unlink()
    app.workspace.worker.submit("time:sleep", 0).result()
    app.wait_until_idle()
    assert app.active_case.case.name == "case1.png"
    assert not app.active_case.labels.any()


def test_a_map_that_the_model_lacks_is_disabled_with_the_reason(app, tiny_model, tmp_path):
    directory = shutil.copytree(tiny_model, tmp_path / "no-sea")
    card = directory / "card.json"
    card.write_text(card.read_text().replace('"sea": true', '"sea": false'))
    dock = app.open_dock("Segment")
    dock.model_selector.select_model(str(directory))
    assert not dock.overlay_panel.checkboxes["variance_attention"].isEnabled()
    assert "has no variance attention" in dock.overlay_panel.reason_label.text()
    assert dock.overlay_panel.checkboxes["amplitude"].isEnabled()
    # Its weights have layers that this card lacks.
    app.wait_until(lambda: "does not fit" in dock.message_label.text())


def test_truncated_image_shows_one_line_error_and_can_be_rejected(app, images):
    truncated_path = images / "case1.png"
    truncated_path.write_bytes(truncated_path.read_bytes()[:300])
    app.open_paths(images)
    app.press_key("K")
    assert app.active_case is None
    assert "case1.png" in app.state.message
    assert "\n" not in app.state.message
    app.press_key("U")
    assert app.get_case("case1.png").status == "unreadable"
    assert app.active_case.case.name == "case2.png"


def test_out_of_distribution_image_is_flagged(app, images):
    speckle = np.random.default_rng(0).integers(0, 255, (72, 96), dtype=np.uint8)
    Image.fromarray(speckle).save(images / "case9.png")
    review = app.open_dock("Review")
    app.open_paths(images)
    app.wait_until(lambda: app.get_case("case9.png").assessed_by)
    assert not app.get_case("case0.png").is_out_of_distribution
    review.case_list.order_box.activated.emit(1)
    app.wait_until_idle()
    assert app.active_case.case.name == "case9.png"
    assert "out of distribution" in review.case_list.model.index(0).data()


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_the_docks_fit_a_small_screen(opened, theme):
    opened.viewer.theme = theme
    for name in DOCK_NAMES:
        area = opened.open_dock(name).findChild(QScrollArea)
        opened.wait_until_idle()
        assert area.widget().width() <= area.viewport().width()
    assert opened.window.minimumSizeHint().width() <= 1366
    assert opened.window.minimumSizeHint().height() <= 768
