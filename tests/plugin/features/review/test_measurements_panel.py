"""The Review dock's protocol results and calipers."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from support.phantoms import create_ellipse, create_heart

import freqseg
from freqseg.study import Edit, list_all_cases, load_case_image, save_edit, set_pixel_spacings
from napari_freqseg.contributions.overviews import Overviews


def open_measurements(new_window, tmp_path, masks, class_names):
    """Open a study of one TIFF file whose frames have `masks`, at 1 mm per pixel."""
    for name, frames in (("images", np.multiply(masks, 50) + 20), ("masks", masks)):
        (tmp_path / name).mkdir()
        path = tmp_path / name / "scan.tif"
        tifffile.imwrite(path, np.uint8(frames).squeeze(), photometric="minisblack")
    study = freqseg.open_study(tmp_path / "study", create=True)
    freqseg.import_images(
        study, tmp_path / "images", tmp_path / "masks", read_as="labels", as_reference=True
    )
    study.save_settings(classes=class_names)
    set_pixel_spacings(study, {case.id: (1, 1) for case in list_all_cases(study)}, "a table")
    app = new_window(select_tiny_model=False)
    app.open_paths(study.directory)
    return app, app.open_dock("Review").measurements_panel


def test_head_results_and_calipers_follow_the_mask(new_window, tmp_path):
    labels = create_ellipse(40, 30, (1, 1))
    app, panel = open_measurements(new_window, tmp_path, [labels], ["fetal head"])
    [expected] = freqseg.measure_protocol(app.state.study, "fetal-head")
    app.wait_until(
        lambda: panel.result_rows == [(item.title, item.text) for item in expected.quantities]
    )
    assert panel.overlay.isVisible()
    assert [caliper.label for caliper in panel.overlay.calipers] == ["HC", "BPD", "OFD"]
    assert panel.overlay.result_rows == panel.result_rows
    assert np.ptp(panel.overlay.calipers[2].points, axis=0) == pytest.approx((80, 0), abs=0.6)
    app.mask_layer.data = np.zeros_like(labels)
    app.wait_until(lambda: "The mask is empty" in panel.summary_label.text())
    assert not panel.overlay.isVisible()
    panel.protocol_box.activated.emit(panel.protocol_box.findData("lesion"))
    app.wait_until(lambda: ("Count", "0") in panel.result_rows)
    assert app.state.study.settings.protocol == "lesion"


def test_ejection_fraction_follows_the_marked_phase(new_window, tmp_path):
    masks = [create_heart(70, radius, (1, 1)) for radius in (21, 25, 17)]
    app, panel = open_measurements(
        new_window, tmp_path, masks, ["left ventricle", "myocardium", "left atrium"]
    )

    def get_ejection_fraction():
        return float(dict(panel.result_rows).get("EF", "nan").rstrip("%"))

    app.wait_until(
        lambda: get_ejection_fraction() == pytest.approx(100 - 100 * (17 / 25) ** 2, abs=2)
    )
    assert panel.echo_panel.show_buttons["ES"].text() == "ES: frame 2"
    app.click_widget(panel.echo_panel.set_buttons["ES"])
    app.wait_until(
        lambda: get_ejection_fraction() == pytest.approx(100 - 100 * (21 / 25) ** 2, abs=2)
    )
    app.click_widget(panel.echo_panel.show_buttons["ED"])
    app.wait_until(lambda: app.active_case.case.location.frame == 1)


def test_exam_results_follow_another_file_while_the_dock_is_hidden(new_window, tmp_path):
    masks = {"ED": create_heart(70, 25, (1, 1)), "ES": create_heart(70, 17, (1, 1))}
    (tmp_path / "images").mkdir()
    for phase, labels in masks.items():
        Image.fromarray(np.uint8(labels) * 50).save(tmp_path / "images" / f"p1_4CH_{phase}.png")
    app = new_window(select_tiny_model=False)
    app.state.settings.predict_ahead = False
    app.open_paths(tmp_path / "images")
    app.state.study.save_settings(classes=["left ventricle", "myocardium", "left atrium"])
    panel = app.open_dock("Review").measurements_panel
    Overviews(app.workspace).toggle_table()
    table_model = app.viewer.window.dock_widgets["Results"].model
    app.open_dock("Correct")
    app.mask_layer.data = masks["ED"]
    app.wait_until(lambda: "no ES frame" in panel.summary_label.text())
    case, _ = load_case_image(app.state.study, app.get_case("p1_4CH_ES.png"))
    app.state.update_case(save_edit(app.state.study, Edit(case.id, masks["ES"], None, "Reader B")))
    [result] = freqseg.measure_protocol(app.state.study, "echo")
    expected = result.quantities[2]
    assert expected.value == pytest.approx(100 - 100 * (17 / 25) ** 2, abs=2)
    app.wait_until(lambda: ("EF", expected.text) in panel.overlay.result_rows)
    app.wait_until(lambda: table_model.rows[0].quantities.get("exam ef_percent") == expected)
    panel.echo_panel.show_buttons["ES"].click()
    app.wait_until(lambda: app.active_case.case.id == case.id)


def test_protocol_follows_the_model_of_each_sample(new_window):
    app = new_window(select_tiny_model=False)
    panel = app.open_dock("Review").measurements_panel
    app.workspace.open_controller.open_samples()
    app.wait_until(lambda: panel.overlay.calipers)
    assert panel.controller.protocol == "fetal-head"
    app.press_key("K")
    app.wait_until(lambda: panel.controller.measurements and panel.controller.measurements.objects)
    assert (app.state.model.card.name, panel.controller.protocol) == ("fbnet-gland", "lesion")
    assert not panel.overlay.isVisible()
    assert app.state.study.classes == ("gland",)
