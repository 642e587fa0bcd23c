from driver import LEFT, NO_MODIFIER
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from freqseg.study import Status
from napari_freqseg.contributions.overviews import Overviews


def show_start_page(app):
    page = Overviews(app.workspace).start_page
    page.show_page()
    app.process_events()
    return page


def test_recent_study_reopens_on_its_last_case(opened, new_window):
    opened.press_key("K")
    new_window.close(opened)
    app = new_window()
    page = show_start_page(app)
    item = page.recent_list.item(0)
    assert item.text().startswith("images ")
    position = page.recent_list.visualItemRect(item).center()
    QTest.mouseClick(page.recent_list.viewport(), LEFT, NO_MODIFIER, position)
    app.wait_until_idle()
    assert app.active_case.case.name == "case1.png"
    assert not page.isVisible()


def test_review_keys_do_not_reach_the_covered_case(opened):
    page = show_start_page(opened)
    assert page.geometry() == opened.window.centralWidget().rect()
    QTest.keyClick(page, Qt.Key.Key_G)
    opened.process_events()
    assert opened.get_case("case0.png").status == Status.WAITING
    QTest.keyClick(page, Qt.Key.Key_Escape)
    assert not page.isVisible()
