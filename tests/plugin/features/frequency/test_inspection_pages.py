"""Knock-outs, layer maps and scores against ground truth in the Frequency dock."""

import numpy as np
from support.frequency_dock import activate_page, list_layer_names, open_frequency_tabs, select_item
from support.images import create_blob

from freqseg.metrics import compute_dice
from freqseg.study import import_images, open_study


def test_knockout_is_scored_against_ground_truth_and_changes_no_mask(app, images, tmp_path):
    study = open_study(tmp_path / "study", create=True)
    import_images(study, images.parent, as_reference=True)
    app.open_paths(study.directory)
    tabs, true_mask = open_frequency_tabs(app), create_blob(0)[1]
    page = activate_page(tabs, tabs.knockout_page)
    app.process_events()
    app.click_widget(page.switch_grid.title_boxes["sea"])
    app.click_widget(page.switch_grid.stage_boxes["fbe"][2])
    app.wait_until(lambda: page.probe.result and not page.probe.is_busy)
    result = page.probe.result
    assert result.intervention.knock_out == ("fbe:2", "sea")
    assert result.dice < 1
    assert result.truth_dice[1] == compute_dice(result.mask > 0, true_mask)
    assert f"→ {result.truth_dice[1]:.3f}" in page.score_label.text()
    assert "Knocked out" in list_layer_names(app)

    select_item(page.scope_box, "Whole study")
    app.click_widget(page.run_button)
    app.wait_until(lambda: not page.controller.is_running)
    first_case = page.controller.run.results[0]
    assert first_case.truth_dice["fbe:2+sea"] == result.truth_dice[1]
    assert "(n = 4)" in page.summary_label.text()
    tabs.export_results(tmp_path)
    app.wait_until(lambda: "knock-out.csv" in app.state.message)

    page = activate_page(tabs, tabs.compare_page)
    app.wait_until(lambda: page.controller.result)
    assert f"ground truth: A {result.truth_dice[0]:.3f}" in page.description_label.text()
    np.testing.assert_array_equal(app.get_saved_mask(), true_mask)


def test_layer_maps_and_the_signed_gain_are_shown(opened):
    app, tabs = opened, open_frequency_tabs(opened)
    page = activate_page(tabs, tabs.network_page)
    select_item(page.map_box, "FBE gain")
    app.wait_until(lambda: page.plot.panel)
    assert (np.mean(page.plot.panel.limits), page.plot.panel.colorbar_label) == (1, "gain")
    page.plot.apply_theme()
    assert page.plot.getAxis("bottom").autoSIPrefixScale == 1

    select_item(page.map_box, "Layer activations")
    app.wait_until(lambda: page.plot.panel)
    select_item(page.layer_box, "fusions.0 (8 x 16 x 16)")
    app.wait_until(lambda: "Layer activations of fusions.0" in list_layer_names(app))
    select_item(page.map_box, "Seg-Grad-CAM: object")
    app.wait_until(lambda: "Seg-Grad-CAM (object) of fusions.0" in list_layer_names(app))
    assert page.plot.panel.values.max() == 1
