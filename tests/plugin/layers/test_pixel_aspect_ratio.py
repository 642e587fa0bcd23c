"""Files that declare non-square pixels without a physical spacing keep their proportions."""

from fractions import Fraction

import av
import numpy as np
import pytest
from support.dicom import write_dicom

from napari_freqseg.layers.file_data import read_layer_data


def get_displayed_pixel_aspect(path):
    """Return the displayed height of one pixel divided by its displayed width."""
    row_scale, column_scale = read_layer_data(path)[1].get("scale", (1, 1))[-2:]
    return row_scale / column_scale


def test_video_sample_aspect_ratio_sets_layer_scale(tmp_path):
    path = tmp_path / "anamorphic.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=25, width=64, height=48, pix_fmt="yuv420p")
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for pixels in np.zeros((3, 48, 64, 3), np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    assert get_displayed_pixel_aspect(path) == pytest.approx(3 / 4)


def test_dicom_pixel_aspect_ratio_sets_layer_scale(tmp_path):
    path = write_dicom(tmp_path / "scan.dcm", 0, PixelAspectRatio=[4, 3])
    assert get_displayed_pixel_aspect(path) == pytest.approx(4 / 3)


def test_case_is_displayed_and_calibrated_with_its_aspect_ratio(app, tmp_path):
    app.state.settings.predict_ahead = False
    app.open_paths(write_dicom(tmp_path / "scan.dcm", 0, PixelAspectRatio=[2, 1]))
    assert tuple(app.mask_layer.data_to_world((10, 10))) == (20, 10)
    panel = app.expand_section(app.open_dock("Review").calibration_panel)
    app.click_widget(panel.draw_button)
    app.viewer.layers["Calibration line"].add_lines([[[0, 5], [10, 5]]])
    app.click_widget(panel.apply_button)
    app.wait_until_idle()
    assert app.get_case().spacing == pytest.approx((1, 0.5))
