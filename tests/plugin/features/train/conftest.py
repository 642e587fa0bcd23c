import pytest
from driver import LEFT, NO_MODIFIER
from qtpy.QtTest import QTest


@pytest.fixture
def open_train_page():
    """A function that opens the Train dock and clicks the tab of its attribute `page_name`."""

    def open_page(app, page_name):
        dock = app.open_dock("Train")
        page, tab_bar = getattr(dock, page_name), dock.tabs.tabBar()
        tab_rect = tab_bar.tabRect(dock.tabs.indexOf(page))
        QTest.mouseClick(tab_bar, LEFT, NO_MODIFIER, tab_rect.center())
        return page

    return open_page
