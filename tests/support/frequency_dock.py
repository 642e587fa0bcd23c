"""Driver steps for the tests of the Frequency dock."""

from qtpy.QtCore import QPointF, Qt
from qtpy.QtTest import QTest

_LEFT, _NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def open_frequency_tabs(app):
    dock = app.open_dock("Frequency")
    app.wait_until(lambda: dock.tabs and dock.tabs.is_exposed)
    return dock.tabs


def activate_page(tabs, page):
    tab_rect = tabs.tab_bar.tabRect(tabs.pages.index(page))
    QTest.mouseClick(tabs.tab_bar, _LEFT, _NO_MODIFIER, tab_rect.center())
    assert page.is_active
    return page


def select_item(combo_box, text):
    index = combo_box.findText(text)
    assert index >= 0, text
    combo_box.setCurrentIndex(index)
    combo_box.activated.emit(index)


def map_plot_to_window(app, plot, x, y):
    viewport_position = plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))
    return plot.viewport().mapTo(app.window, viewport_position)


def drag_on_plot(app, plot, *points):
    window = app.window.windowHandle()
    positions = [map_plot_to_window(app, plot, *point) for point in points]
    QTest.mouseMove(window, positions[0])
    QTest.mousePress(window, _LEFT, _NO_MODIFIER, positions[0])
    for position in positions[1:]:
        app.qtbot.wait(20)  # pyqtgraph limits the rate of mouse move events.
        QTest.mouseMove(window, position)
    QTest.mouseRelease(window, _LEFT, _NO_MODIFIER, positions[-1])


def list_layer_names(app):
    return [layer.name for layer in app.viewer.layers]
