"""The toolbar, the scale bar and the layout around the canvas."""

import numpy as np
import pytest

from freqseg.study import set_pixel_spacings
from napari_freqseg.contributions.docks import open_docks, show_dock
from napari_freqseg.contributions.toolbar import MainToolbar


@pytest.fixture
def toolbar(app, images):
    open_docks(app.viewer, [images])
    app.wait_until_idle()
    return app.window.findChild(MainToolbar)


def test_case_is_corrected_and_approved_without_changing_docks(app, toolbar):
    dock = show_dock(app.viewer, "Correct")
    predicted = app.active_case.labels.copy()
    tool_box = toolbar.tool_selector.tool_box
    app.paint_stroke((5, 5), (5, 15))
    app.wait_until_idle()
    assert tool_box.currentText() == "Brush (P)"
    app.click_widget(toolbar.buttons["Undo"])
    app.wait_until_idle()
    np.testing.assert_array_equal(app.get_saved_mask(), predicted)
    app.click_widget(toolbar.buttons["Approve (G)"])
    app.wait_until_idle()
    assert app.get_case("case0.png").status == "approved"
    assert toolbar.status_panel.name_label.text() == "case1.png"
    assert toolbar.status_panel.status_label.text() == "pending"
    app.wait_until(lambda: toolbar.status_panel.progress_bar.text() == "1 / 4")
    assert not dock.visibleRegion().isEmpty()


def test_first_decision_asks_for_a_name_without_changing_docks(app, toolbar):
    app.workspace.review_controller.set_reviewer_name("")
    dock = show_dock(app.viewer, "Correct")
    app.press_key("G")
    assert app.get_case("case0.png").status == "waiting"
    app.enter_reviewer_name("Reader B")
    app.press_key("G")
    assert app.get_case("case0.png").status == "approved"
    assert not dock.visibleRegion().isEmpty()
    assert show_dock(app.viewer, "Review").name_field.text() == "Reader B"


def test_canvas_has_most_of_a_small_screen_and_a_true_scale_bar(app, toolbar):
    app.click_widget(toolbar.buttons["Layers"])
    app.wait_until(lambda: app.canvas_widget.width() >= 0.6 * 1366)
    assert toolbar.sizeHint().width() <= app.window.width() == 1366
    assert toolbar.scale_bar.text.endswith(" px")
    set_pixel_spacings(app.state.study, {app.active_case.case.id: (0.5, 0.5)}, "a test")
    app.state.update_case(app.get_case())
    length, unit = toolbar.scale_bar.text.split()
    expected_px = float(length) / 0.5 * app.viewer.scene.camera.zoom
    assert (unit, toolbar.scale_bar.length_px) == ("mm", round(expected_px))
