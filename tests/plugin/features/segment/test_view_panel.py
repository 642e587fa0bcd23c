"""Window, level and channels."""

import numpy as np
import tifffile
from support.images import create_blob

from freqseg.metrics import compute_dice


def test_window_uses_source_values_and_persists_across_cases(app, tmp_path):
    ramp = np.tile(np.arange(0, 4000, 40, dtype=np.uint16), (60, 1))
    (tmp_path / "scans").mkdir()
    for index in range(2):
        tifffile.imwrite(tmp_path / "scans" / f"scan{index}.tif", ramp + 400 * index)
    app.state.settings.predict_ahead = False
    app.open_paths(tmp_path / "scans")
    panel = app.open_dock("Segment").view_panel
    app.expand_section(panel.level_box)
    app.process_events()
    panel.level_box.setValue(1000)
    panel.width_box.setValue(400)
    for offset in (0, 400):
        app.process_events()
        expected = np.clip((ramp + offset - 800.0) / 400, 0, 1) * 255
        np.testing.assert_allclose(app.viewer.layers["Windowed image"].data, expected, atol=1)
        app.press_key("K")
    app.click_widget(panel.reset_button)
    assert "Windowed image" not in app.viewer.layers


def test_stored_channels_are_the_input_of_foreground_and_background_predictions(
    app, images, tmp_path
):
    directory = tmp_path / "cells"
    directory.mkdir()
    for seed in range(2):
        pixels, truth = create_blob(seed)
        channels = np.stack([*np.zeros((2, *truth.shape), np.uint8), *pixels.transpose(2, 0, 1)])
        tifffile.imwrite(directory / f"{seed}.ome.tif", channels, metadata={"axes": "CYX"})
    app.state.settings.predict_ahead = False
    app.open_paths(directory)
    panel = app.open_dock("Segment").view_panel
    app.expand_section(panel.level_box)
    app.process_events()
    for checkbox in (*panel.channel_checkboxes[:2], panel.model_input_checkbox):
        checkbox.click()
    app.open_paths(images)
    assert app.state.view.is_default
    app.open_paths(directory)
    assert app.state.view.channels == (2, 3, 4)
    app.state.settings.predict_ahead = True
    app.wait_until(lambda: app.active_case.head_id and app.get_case("1.ome.tif").mask_kind)
    app.wait_until_idle()
    for seed in range(2):
        assert compute_dice(app.get_saved_mask(f"{seed}.ome.tif") > 0, create_blob(seed)[1]) > 0.8
