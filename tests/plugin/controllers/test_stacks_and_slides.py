"""Videos and slides in the window, and napari's readers and writers."""

import dask.array
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import examples
from qtpy.QtWidgets import QFileDialog
from support.images import create_blob

import freqseg
from freqseg.images import open_label_levels
from freqseg.metrics import compute_dice
from freqseg.study import Edit, list_all_cases, load_case_image, save_edit

PLUGIN = "napari-freqseg"


@pytest.fixture
def slide(tmp_path):
    pixels = np.full((2048, 2560, 3), 240, np.uint8)
    pixels[512:768, 1024:1280] = np.tile(create_blob(3, (64, 64))[0], (4, 4, 1))
    path = tmp_path / "slide.tif"
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, tile=(256, 256), subifds=1, compression="zlib")
        file.write(pixels[::4, ::4], tile=(256, 256), subfiletype=1, compression="zlib")
    return path


def wait_for_job(app):
    app.wait_until(lambda: not app.workspace.segmentation_job.is_running)
    app.wait_until_idle()


def test_a_video_is_segmented_by_range_and_reviewed_frame_by_frame(
    app, video, tmp_path, monkeypatch
):
    dock = app.open_dock("Segment")
    [layer] = app.viewer.open(video, plugin=PLUGIN)
    assert isinstance(layer.data, dask.array.Array)
    app.wait_until_idle()
    dock.stack_panel.last_frame_box.setValue(3)
    app.click_widget(dock.stack_panel.segment_button)
    wait_for_job(app)
    app.viewer.dims.set_current_step(0, 2)
    app.wait_until_idle()
    assert app.active_case.case.location.frame == 2
    assert compute_dice(app.active_case.labels > 0, create_blob(2)[1]) > 0.8
    app.paint_stroke((5, 5), (5, 15))
    app.wait_until_idle()
    app.press_key("G")
    assert app.viewer.dims.current_step[0] == app.active_case.case.location.frame == 3
    assert app.get_case("clip.mp4, frame 2").status == "approved"
    app.press_key("K")
    assert not app.active_case.labels.any()
    app.click_widget(dock.segment_button)
    app.wait_until_idle()
    assert app.active_case.labels.any()

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "all.tif"), ""))
    app.click_widget(dock.stack_panel.save_button)
    app.wait_until_idle()
    masks = tifffile.imread(tmp_path / "all.tif")
    assert masks[2, 5, 5:16].all()
    assert masks.any(axis=(1, 2)).tolist() == [True] * 5 + [False]
    dock.stack_panel.area_panel.section.expand(animate=False)
    app.wait_until(lambda: dock.stack_panel.area_panel.plot)
    seconds, areas = dock.stack_panel.area_panel.plot.listDataItems()[0].getOriginalDataset()
    np.testing.assert_allclose(seconds, np.arange(6) / 10)
    np.testing.assert_array_equal(areas, [*masks.sum(axis=(1, 2))[:5], np.nan])


def test_video_reopens_at_its_last_frame(new_window, video):
    first_app = new_window()
    first_app.open_paths(video)
    first_app.press_key("K")
    new_window.close(first_app)
    second_app = new_window()
    second_app.open_paths(video)
    assert second_app.viewer.dims.current_step[0] == second_app.active_case.case.location.frame == 1


def test_video_layer_is_removed_when_other_images_are_opened(app, video, images):
    app.open_paths(video)
    assert app.viewer.dims.axis_labels[0] == "frame"
    app.open_paths(images)
    assert app.active_case.case.name == "case0.png"
    assert app.viewer.dims.ndim == 2


def test_each_plane_of_an_array_keeps_its_own_mask(app):
    app.viewer.add_image(np.stack([create_blob(seed)[0] for seed in range(3)]))
    app.viewer.dims.set_current_step(0, 0)
    app.wait_until_idle()
    app.paint_stroke((5, 5), (5, 15))
    for plane, is_painted in ((1, False), (0, True)):
        app.viewer.dims.set_current_step(0, plane)
        app.wait_until_idle()
        assert app.mask_layer.visible
        assert app.mask_layer.data.any() == is_painted


def test_a_slide_region_is_segmented_edited_and_written_back(app, slide, tmp_path, monkeypatch):
    dock, slides = app.open_dock("Segment"), app.workspace.slides
    app.viewer.open(slide, plugin=PLUGIN)
    app.wait_until(lambda: slides.path)
    assert slides.image.layer.multiscale
    app.click_widget(dock.slide_panel.draw_button)
    slides.region_box.layer.add_rectangles([[[448, 960], [832, 1344]]])
    app.click_widget(dock.segment_button)
    wait_for_job(app)
    predicted = np.asarray(slides.mask.layer.data[0])
    assert (
        compute_dice(
            predicted[512:768, 1024:1280] > 0, np.tile(create_blob(3, (64, 64))[1], (4, 4))
        )
        > 0.5
    )

    app.click_widget(dock.slide_panel.edit_button)
    app.wait_until_idle()
    np.testing.assert_array_equal(app.mask_layer.data, predicted[448:832, 960:1344])
    assert tuple(app.mask_layer.data_to_world((0, 0))) == (448, 960)
    app.mask_layer.data[:10, :10] = 2
    app.click_widget(dock.slide_panel.back_button)
    app.wait_until_idle()
    assert (np.asarray(slides.mask.layer.data[1][224:229, 480:485]) == 2).all()

    output_path = tmp_path / "mask.ome.zarr"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(output_path), ""))
    app.click_widget(dock.slide_panel.save_button)
    app.wait_until_idle()
    predicted[448:458, 960:970] = 2
    np.testing.assert_array_equal(open_label_levels(output_path)[0][:], predicted)


def test_the_case_after_a_slide_is_in_view(app, slide, images):
    app.open_paths(images)
    app.viewer.open(slide, plugin=PLUGIN)
    app.wait_until(lambda: app.workspace.slides.path)
    app.open_paths(images)
    centre = np.subtract(app.active_case.labels.shape, 1) / 2
    np.testing.assert_allclose(app.viewer.scene.camera.center[-2:], centre, atol=1)


def test_dropped_files_show_what_the_commands_read(app, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(create_blob(1)[0]).save(tmp_path / "turned.JPG", exif=exif)
    examples.palette_color.save_as(tmp_path / "IM0001")
    for name in ("turned.JPG", "IM0001"):
        [layer] = app.viewer.open(tmp_path / name, plugin=PLUGIN)
        np.testing.assert_array_equal(layer.data, freqseg.read_image(tmp_path / name).pixels)
        app.wait_until_idle()
        assert app.active_case.case.name == name
    assert app.active_case.case.spacing


def test_dropped_directory_opens_as_cases(app, images):
    app.viewer.open(images, plugin=PLUGIN)
    app.wait_until_idle()
    assert app.active_case.case.name == "case0.png"


@pytest.mark.parametrize("name", ["m.png", "m.tif", "m.nii.gz", "m.ome.zarr"])
def test_the_mask_layer_is_saved_through_napari(opened, tmp_path, name):
    opened.mask_layer.save(str(tmp_path / name), plugin=PLUGIN)
    np.testing.assert_array_equal(
        freqseg.read_mask(tmp_path / name).labels, opened.active_case.labels
    )


def test_frames_of_another_model_are_never_saved_under_the_selected_one(
    app, video, tmp_path, monkeypatch
):
    dock = app.open_dock("Segment")
    app.state.settings.predict_ahead = False
    app.open_paths(video)
    for case in list_all_cases(app.state.study)[1:]:
        case, pixels = load_case_image(app.state.study, case)
        empty_mask = np.zeros(pixels.shape[:2], np.uint16)
        save_edit(
            app.state.study, Edit(case.id, empty_mask, None, kind="prediction", model="other@1")
        )
    output_path = tmp_path / "masks.tif"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(output_path), ""))
    app.click_widget(dock.stack_panel.save_button)
    app.wait_until_idle()
    assert "5 frames" in app.state.message
    assert not output_path.exists()

    app.press_key("K")
    assert app.active_case.model_identity.startswith("tiny-blobs@")
    app.click_widget(dock.stack_panel.segment_button)
    wait_for_job(app)
    for case in list_all_cases(app.state.study)[1:]:
        assert app.get_saved_mask(case.name).any()
    app.click_widget(dock.stack_panel.save_button)
    app.wait_until_idle()
    assert tifffile.imread(output_path).any(axis=(1, 2)).all()
