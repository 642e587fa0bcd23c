"""The Frequency dock, through mouse events."""

import csv
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import zarr
from qtpy.QtCore import QCoreApplication, QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QScrollArea
from support.frequency_dock import (
    activate_page,
    drag_on_plot,
    list_layer_names,
    map_plot_to_window,
    open_frequency_tabs,
    select_item,
)

from freqseg.models import read_card, write_card
from freqseg.spectra import Band
from freqseg.study import Status, list_all_cases, set_pixel_spacings
from freqseg.tasks import PROBE_TASK

CASE_LAYER_NAMES = ["Image", "Mask", "Boundary"]


@pytest.fixture
def submitted_tasks(shared_worker, monkeypatch):
    """The names of the tasks submitted to the worker from now on."""
    task_names, submit = [], shared_worker.submit

    def record_task(task, *arguments, **options):
        task_names.append(task)
        return submit(task, *arguments, **options)

    monkeypatch.setattr(shared_worker, "submit", record_task)
    return task_names


def test_region_spectrum_shows_a_grating_in_cycles_per_mm(app):
    tabs = open_frequency_tabs(app)
    assert tabs.placeholder.isVisible()
    assert not tabs.sweep_button.isEnabled()
    rows, columns = np.mgrid[:80, :160]
    strong_grating = 100 * np.cos(2 * np.pi * 0.1 * rows)
    weak_grating = 30 * np.cos(2 * np.pi * (0.25 * columns - 0.125 * rows))
    pixels = 128 + np.where(columns < 100, strong_grating, weak_grating)
    app.viewer.add_image(pixels.astype(np.uint8), scale=(2, 1))
    app.wait_until_idle()
    set_pixel_spacings(app.state.study, {app.active_case.case.id: (0.25, 0.5)}, "test")
    app.state.update_case(app.get_case())
    select_item(tabs.unit_box, "Cycles per mm")
    page, plot = tabs.image_page, tabs.image_page.spectrum_plot
    app.click_widget(page.region_button)
    app.drag_mouse((7.5, 103.5), (40, 130), (71.5, 151.5))
    app.wait_until(lambda: plot.panel and plot.panel.values.shape[1] < 60)
    QTest.mouseMove(app.window.windowHandle(), map_plot_to_window(app, plot, 0.5, -0.5))
    app.wait_until(lambda: "cycles per mm" in page.readout_label.text())
    frequency, *_, angle, _, _, _, value = page.readout_label.text().split()
    assert float(frequency) == pytest.approx(0.707, abs=0.04)
    assert float(angle.rstrip("°")) == pytest.approx(45, abs=3)
    assert float(value) > plot.panel.values.max() - 1
    assert not app.active_case.labels.any()


def test_maps_switch_without_inference_and_keep_a_locked_scale(opened, submitted_tasks):
    app = opened
    app.wait_for_background_predictions()
    tabs = open_frequency_tabs(app)
    page = activate_page(tabs, tabs.network_page)
    app.wait_until(lambda: page.plot.panel)
    submitted_tasks.clear()
    select_item(page.map_box, "Directional attention")
    select_item(page.stage_box, "Stage 2")
    page.channel_box.setValue(3)
    layer, image = app.viewer.layers["Directional attention, stage 2"], app.viewer.layers["Image"]
    assert not submitted_tasks
    np.testing.assert_array_equal(
        layer.data, page.controller.maps["directional_attention"].stages[2][3]
    )
    np.testing.assert_allclose(
        layer.data_to_world(np.subtract(layer.data.shape, 0.5)), image.data_to_world((71.5, 95.5))
    )
    assert list_layer_names(app).index(layer.name) < list_layer_names(app).index("Mask")

    app.click_widget(page.lock_checkbox)
    first_panel = page.plot.panel
    app.workspace.navigator.show_adjacent_case()
    app.wait_until(lambda: page.plot.panel not in (None, first_panel))
    assert page.plot.panel.limits == first_panel.limits == pytest.approx(layer.contrast_limits)
    app.click_widget(page.lock_checkbox)
    assert page.plot.panel.limits != first_panel.limits
    app.viewer.layers.remove(layer)
    assert not page.overlay_checkbox.isChecked()

    # Behind another dock, it has no layers and submits no tasks.
    app.click_widget(page.overlay_checkbox)
    app.open_dock("Review")
    app.wait_until(lambda: list_layer_names(app) == CASE_LAYER_NAMES)
    submitted_tasks.clear()
    app.workspace.navigator.show_adjacent_case()
    app.wait_until_idle()
    app.process_events()
    assert not submitted_tasks


def test_probe_coalesces_a_drag_and_does_not_change_the_mask(opened, submitted_tasks):
    app = opened
    initial_mask, initial_head_id = app.active_case.labels.copy(), app.active_case.head_id
    tabs = open_frequency_tabs(app)
    page = activate_page(tabs, tabs.probe_page)
    app.wait_until(lambda: page.controller.result and page.plot.panel)

    def wait_for_result():
        app.wait_until(lambda: not page.controller.is_busy)
        assert page.controller.result.intervention.band_filter.band == page.band
        return page.controller.result

    drag_on_plot(app, page.plot, (0.06, 0.08), (0.1, 0.1), (0.2, 0), (0, -0.25))
    assert (page.band.low, page.band.high) == pytest.approx((0.1, 0.25), abs=0.01)
    wait_for_result()
    submitted_tasks.clear()
    for step in range(1, 40):
        page.select_band(Band(0, step / 200))
    result = wait_for_result()
    assert submitted_tasks.count(PROBE_TASK) == 2
    assert result.dice < 0.5
    assert f"{result.dice:.3f}" in page.score_label.text()
    image_right = app.viewer.layers["Image"].extent.world[1, 1]
    for name in ("Filtered", "Change"):
        assert app.viewer.layers[name].extent.world[0, 1] > image_right

    app.viewer.layers.remove("Change")
    select_item(page.shape_box, "a wedge")
    drag_on_plot(app, page.plot, (0.2, -0.2), (0.25, -0.1), (0.25, 0), (0.2, 0.2))
    assert (page.band.start_angle, page.band.angular_width) == pytest.approx((135, 90), abs=2)
    select_item(page.action_box, "Keep only")
    page.start_box.setValue(0)
    page.end_box.setValue(180)
    np.testing.assert_array_equal(wait_for_result().mask, initial_mask)
    app.click_widget(page.energy_checkbox)
    app.wait_until(lambda: "Band energy" in app.viewer.layers)

    app.wait_until_idle()
    assert app.active_case.head_id == initial_head_id
    case_name = app.active_case.case.name
    app.workspace.review_actions["approve"].callback()
    app.wait_until_idle()
    assert app.get_case(case_name).status == Status.APPROVED
    np.testing.assert_array_equal(app.get_saved_mask(case_name), initial_mask)

    app.viewer.window.remove_dock_widget(app.open_dock("Frequency"))
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    app.wait_until(lambda: list_layer_names(app) == CASE_LAYER_NAMES)


def test_selecting_a_model_changes_the_maps_but_no_mask(opened, tiny_model, tmp_path):
    app, other_directory = opened, shutil.copytree(tiny_model, tmp_path / "other")
    write_card(other_directory, read_card(other_directory).model_copy(update={"name": "other"}))
    app.wait_for_background_predictions()
    initial_model, initial_cases = app.state.model, list_all_cases(app.state.study)
    tabs = open_frequency_tabs(app)
    page = activate_page(tabs, tabs.network_page)
    app.wait_until(lambda: page.controller.maps)
    initial_maps = page.controller.maps
    tabs.model_selector.select_model(str(other_directory))
    app.wait_until(lambda: page.controller.maps and page.controller.maps is not initial_maps)
    app.wait_until_idle()
    app.process_events()
    assert page.context.model.card.name == "other"
    assert app.state.model == initial_model
    assert app.state.study.settings.model == initial_model.source
    assert list_all_cases(app.state.study) == initial_cases


def test_two_models_are_swept_compared_and_exported(opened, images, tiny_model, tmp_path):
    app = opened
    app.workspace.model_controller.select_model(str(shutil.copytree(tiny_model, tmp_path / "copy")))
    app.wait_for_background_predictions()
    (images / "case3.png").unlink()
    tabs = open_frequency_tabs(app)
    app.wait_until(lambda: tabs.image_page.power_plot.panel)
    activate_page(tabs, tabs.network_page)
    app.wait_until(lambda: tabs.network_page.controller.maps)

    page = activate_page(tabs, tabs.sweep_page)
    for item in page.model_list.findItems("tiny-blobs", Qt.MatchFlag.MatchExactly):
        item.setCheckState(Qt.CheckState.Checked)
    select_item(page.scope_box, "Whole study")
    app.click_widget(tabs.sweep_button)
    app.click_widget(page.progress.stop_button)
    app.wait_until(lambda: not page.controller.is_running)
    assert "Stopped" in page.summary_label.text()
    app.click_widget(tabs.sweep_button)
    app.wait_until(lambda: not page.controller.is_running)
    line_names = [line.name for line in page.plot.panel.lines]
    assert line_names == ["tiny-blobs (n = 3)", "tiny-blobs (2) (n = 3)"]
    assert "case3.png" in page.summary_label.text()

    page = activate_page(tabs, tabs.compare_page)
    app.wait_until(lambda: page.controller.result)
    assert page.controller.result.dice == 1
    assert {"A: tiny-blobs", "B: tiny-blobs", "Disagreement"} < set(list_layer_names(app))

    (tmp_path / "case0-png-frequency").mkdir()
    tabs.export_results(tmp_path)
    app.wait_until(lambda: app.state.message != "Exporting…")
    directory = tmp_path / "case0-png-frequency-2"
    svg_text = "".join(ElementTree.parse(directory / "figure.svg").getroot().itertext())
    for title in ("Amplitude spectrum", "Radial power", "FBE amplitude", "octave", "Only A"):
        assert title in svg_text
    saved_map = zarr.open_group(directory / "maps.zarr")["variance/stage1"]
    np.testing.assert_array_equal(
        saved_map[:], tabs.network_page.controller.maps["variance"].stages[1]
    )
    with (directory / "radial-power.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.reader(file)) == ["cycles_per_pixel", "lesion", "boundary", "background"]
    assert (directory / "sensitivity.csv").exists()

    scroll_area = app.open_dock("Frequency").findChild(QScrollArea)
    app.state.show_message("")
    for page in tabs.pages:
        activate_page(tabs, page)
        app.process_events()
        assert scroll_area.widget().width() <= scroll_area.viewport().width() <= 345, page.title
        assert scroll_area.verticalScrollBar().maximum() == 0, page.title

    # No network runs on a slide region.
    case = app.active_case.case
    app.state.update_case(replace(case, location=replace(case.location, region=(0, 0, 72, 96))))
    for page in (tabs.network_page, tabs.knockout_page, tabs.probe_page, tabs.compare_page):
        assert "not available" in activate_page(tabs, page).unavailable_label.text()
