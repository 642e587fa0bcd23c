import pytest
from driver import LEFT, NO_MODIFIER
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_freqseg.contributions.overviews import Overviews


@pytest.fixture
def table(reviewing):
    Overviews(reviewing.workspace).toggle_table()
    widget = reviewing.viewer.window.dock_widgets["Results"]
    reviewing.wait_until(lambda: widget.model.rowCount() == 10 and widget.progress.isHidden())
    return widget


def get_area_column(model):
    role, horizontal = Qt.ItemDataRole.DisplayRole, Qt.Orientation.Horizontal
    titles = [model.headerData(index, horizontal, role) for index in range(model.columnCount())]
    return titles.index("Area")


def test_rows_sort_by_value_and_select_on_the_canvas(reviewing, table):
    model, view = table.model, table.table_view
    column = get_area_column(model)
    view.sortByColumn(column, Qt.SortOrder.AscendingOrder)
    areas = [model.index(row, column).data() for row in range(10)]
    assert areas == [f"{100 * count} px" for count in range(1, 11)]
    view.scrollToTop()
    position = view.visualRect(model.index(0, 0)).center()
    QTest.mouseClick(view.viewport(), LEFT, NO_MODIFIER, position)
    reviewing.wait_until_idle()
    assert reviewing.active_case.case.name == "case9.png"


def test_row_follows_an_edit(reviewing, table):
    reviewing.paint_stroke((50, 20), (50, 60))
    reviewing.wait_until_idle()
    reviewing.process_events()
    area = int((reviewing.get_saved_mask() > 0).sum())
    assert area > 1000
    assert table.model.index(0, get_area_column(table.model)).data() == f"{area} px"


def test_second_reader_sees_no_results(reviewing, table):
    reviewing.workspace.review_controller.set_blind_reading(True)
    reviewing.process_events()
    assert table.model.rowCount() == 0
