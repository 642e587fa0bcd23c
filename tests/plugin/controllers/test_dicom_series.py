"""A DICOM series in the window."""

import nibabel
from qtpy.QtWidgets import QFileDialog
from support.dicom_series import write_series


def test_a_series_is_navigated_propagated_and_saved_as_one_volume(app, tmp_path, monkeypatch):
    paths = write_series(tmp_path / "CT", (0, 2, 4, 6))
    panel = app.open_dock("Segment").stack_panel
    app.open_paths(tmp_path / "CT")
    assert app.active_case.layer.data.shape == (4, 64, 64)
    app.viewer.dims.set_current_step(0, 2)
    app.wait_until_idle()
    assert (app.active_case.case.name, app.active_case.pixels[0, 0]) == ("CT, frame 2", 2)
    app.paint_stroke((30, 25), (30, 40))
    app.wait_until_idle()
    app.click_widget(panel.timeline_panel.propagate_button)
    app.wait_until(lambda: app.state.message.startswith("Propagated to 3 frames"))
    app.press_key("K")
    assert app.active_case.case.location.path == paths[3]
    assert app.viewer.dims.current_step[0] == 3
    output_path = tmp_path / "masks.nii.gz"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(output_path), ""))
    app.click_widget(panel.save_button)
    app.wait_until(output_path.exists)
    volume = nibabel.load(output_path)
    assert volume.header.get_zooms() == (0.5, 0.5, 2)
    assert volume.get_fdata().any(axis=(0, 1)).all()


def test_dropped_slices_give_one_layer_per_series(app, tmp_path):
    paths = write_series(tmp_path / "exam", (0, 2, 4)) + write_series(tmp_path / "exam", (0, 3), 2)
    layers = app.viewer.open(paths, stack=True, plugin="napari-freqseg")
    app.wait_until_idle()
    assert [(layer.name, len(layer.data)) for layer in layers] == [("Series 1", 3), ("Series 2", 2)]
    assert app.active_case.case.stack_path == tmp_path / "exam" / "Series 2"
