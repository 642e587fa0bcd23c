"""The launcher shows the first case before it builds the hidden docks."""

from napari_freqseg.contributions.docks import DOCK_NAMES, open_docks, show_dock


def test_deferred_docks_are_added_behind_the_one_that_the_user_raised(app, images):
    open_docks(app.viewer, [images], defer_hidden_docks=True)
    docks = app.viewer.window.dock_widgets
    assert len(docks) == 1
    train_dock = show_dock(app.viewer, "Train")
    app.wait_until(lambda: len(docks) == len(DOCK_NAMES))
    app.wait_until_idle()
    assert app.active_case is not None
    assert [dock for dock in docks.values() if not dock.visibleRegion().isEmpty()] == [train_dock]
