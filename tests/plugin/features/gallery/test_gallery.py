import numpy as np
import pytest
from driver import LEFT
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from freqseg.study import Edit, Status, list_all_cases, list_case_history, save_edit
from napari_freqseg.contributions.overviews import Overviews
from napari_freqseg.features.gallery.widgets.tile_view import list_result_texts


@pytest.fixture
def gallery(reviewing):
    workspace = reviewing.workspace
    window = Overviews(workspace).gallery
    window.show_gallery()
    wait_for_page(reviewing, window)
    return window


def wait_for_page(app, gallery):
    """Wait until the page is painted, and return the indices of its cases."""
    controller = gallery.controller
    app.wait_until(lambda: not controller.is_loading)
    app.process_events()
    app.wait_until(lambda: all(tile.is_rendered for tile in controller.tiles))
    app.process_events()
    return [int(tile.case.name[4]) for tile in controller.tiles]


def list_pending_names(app):
    cases = list_all_cases(app.state.study)
    return [case.name for case in cases if case.status == Status.WAITING]


def test_page_approval_skips_flagged_cases_and_is_recorded_in_the_history(reviewing, gallery):
    QTest.mouseClick(gallery.tile_views[2], LEFT)
    assert gallery.approve_button.text() == "Approve 7 unflagged (G)"
    QTest.keyClick(gallery, Qt.Key.Key_G)
    assert wait_for_page(reviewing, gallery) == [8, 9]
    assert list_pending_names(reviewing) == ["case2.png", "case8.png", "case9.png"]
    case = reviewing.get_case("case5.png")
    description = list_case_history(reviewing.state.study, case.id)[-1].description
    assert "Reader A" in description
    assert "in the gallery" in description
    assert case.comment == ""
    QTest.keyClick(gallery, Qt.Key.Key_J)
    assert wait_for_page(reviewing, gallery) == [2]
    assert not gallery.approve_button.isEnabled()


def test_flagged_cases_return_after_the_last_page_and_survive_a_report(reviewing, gallery):
    QTest.mouseClick(gallery.tile_views[2], LEFT)
    QTest.keyClick(gallery, Qt.Key.Key_G)
    wait_for_page(reviewing, gallery)
    reviewing.workspace.open_controller.run_study_operation(lambda study: "", "")
    reviewing.wait_until_idle()
    assert wait_for_page(reviewing, gallery) == [8, 9]
    QTest.keyClick(gallery, Qt.Key.Key_G)
    assert wait_for_page(reviewing, gallery) == [2]
    assert not gallery.approve_button.isEnabled()


def test_tiles_that_were_not_painted_are_not_approved(reviewing, gallery):
    gallery.hide()
    gallery.controller.show_adjacent_page()
    reviewing.process_events()
    assert len(gallery.controller.tiles) == 2
    gallery.controller.approve_page()
    reviewing.process_events()
    assert len(list_pending_names(reviewing)) == 10


def test_mask_edited_after_it_was_displayed_is_not_approved(reviewing, gallery):
    case = reviewing.get_case("case4.png")
    labels = np.ones(case.shape, np.uint16)
    save_edit(reviewing.state.study, Edit(case.id, labels, case.heads[1], "Reader B"))
    reviewing.click_widget(gallery.approve_button)
    wait_for_page(reviewing, gallery)
    assert list_pending_names(reviewing) == ["case4.png", "case8.png", "case9.png"]
    assert "case4.png: another user has changed the mask" in gallery.message_label.text()


def test_sorting_by_area_covers_all_pages(reviewing, gallery):
    gallery.order_box.activated.emit(gallery.order_box.findText("Area, smallest first"))
    assert wait_for_page(reviewing, gallery) == [9, 8, 7, 6, 5, 4, 3, 2]
    assert list_result_texts(gallery.controller.tiles[0], "area_px")[0] == "Area 100 px"
    QTest.keyClick(gallery, Qt.Key.Key_K)
    assert wait_for_page(reviewing, gallery) == [1, 0]
    QTest.keyClick(gallery, Qt.Key.Key_K)
    assert wait_for_page(reviewing, gallery) == [1, 0]


def test_double_click_opens_the_case_and_flags_it(reviewing, gallery):
    QTest.mouseDClick(gallery.tile_views[3], LEFT)
    reviewing.wait_until_idle()
    assert not gallery.isVisible()
    assert reviewing.active_case.case.name == "case3.png"
    assert gallery.controller.flagged_ids == {reviewing.active_case.case.id}


def test_second_reader_cannot_see_the_gallery(reviewing, gallery):
    reviewing.workspace.review_controller.set_blind_reading(True)
    gallery.show_gallery()
    assert not gallery.isVisible()
    assert "first reader" in reviewing.state.message
