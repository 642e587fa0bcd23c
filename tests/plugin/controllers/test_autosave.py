"""No stroke is lost, whatever happens to layers, folders and the window."""

import numpy as np
import pytest
from driver import CONTROL, SHIFT
from support.images import create_blob

from freqseg.study import list_revisions


def test_strokes_undo_and_redo_are_saved_with_no_further_action(opened):
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until(lambda: opened.get_saved_mask()[5, 5:16].all())
    opened.press_key("Z", CONTROL, wait=False)
    opened.wait_until(lambda: not opened.get_saved_mask()[5, 5:16].any())
    opened.press_key("Z", CONTROL | SHIFT, wait=False)
    opened.wait_until(lambda: opened.get_saved_mask()[5, 5:16].all())
    revisions = list_revisions(opened.state.study, opened.active_case.case.id)
    assert [revision.tool for revision in revisions] == [
        "",
        "brush",
        "undo or redo",
        "undo or redo",
    ]
    assert all(revision.model.startswith("tiny-blobs@") for revision in revisions)


def test_reopening_returns_to_the_same_case_and_an_erased_mask_stays_empty(new_window, images):
    first_app = new_window()
    first_app.open_paths(images)
    first_app.press_key("K")
    first_app.mask_layer.data[:] = 0
    new_window.close(first_app)
    second_app = new_window()
    second_app.open_paths(images)
    assert second_app.active_case.case.name == "case1.png"
    assert not second_app.active_case.labels.any()
    assert second_app.get_saved_mask() is not None


def test_undo_and_an_unfinished_stroke_stay_on_their_case(opened):
    opened.paint_stroke((5, 5), (5, 15), release=False)
    opened.press_key("K", wait=False)
    opened.wait_until(lambda: opened.workspace.canvas._stroke_callbacks)
    assert opened.active_case.case.name == "case0.png"
    opened.release_mouse((5, 15))
    opened.wait_until_idle()
    assert opened.active_case.case.name == "case1.png"
    initial_labels = opened.active_case.labels.copy()
    opened.press_key("Z", CONTROL)
    np.testing.assert_array_equal(opened.active_case.labels, initial_labels)
    assert opened.get_saved_mask("case0.png")[5, 5:16].all()


@pytest.mark.parametrize(
    "layer_names", [["Image"], ["Mask"], ["Boundary"], ["Boundary", "Mask", "Image"]]
)
def test_deleting_layers_during_a_run_loses_nothing(opened, layer_names):
    dock = opened.open_dock("Segment")
    layers = [opened.viewer.layers[name] for name in layer_names]
    opened.mask_layer.name = "renamed"
    opened.click_widget(dock.segment_button)
    opened.mask_layer.data[2, 2] = 1
    for layer in layers:
        opened.viewer.layers.remove(layer)
    opened.wait_until_idle()
    assert opened.get_saved_mask("case0.png")[2, 2] == 1
    opened.press_key("K")
    opened.press_key("J")
    assert opened.mask_layer.data[2, 2] == 1
    assert {"Image", "Boundary"} < {layer.name for layer in opened.viewer.layers if layer.visible}


def test_saving_continues_after_docks_are_closed(opened):
    for name in ("Segment", "Review", "Train"):
        opened.viewer.window.remove_dock_widget(opened.open_dock(name))
    opened.wait_until_idle()
    opened.paint_stroke((5, 5), (5, 15))
    opened.press_key("K")
    assert opened.get_saved_mask("case0.png")[5, 5:16].all()


def test_hundreds_of_objects_from_a_script_survive_editing(opened):
    objects = np.zeros((72, 96), np.int64)
    objects[40::2, ::4] = np.arange(1, 385).reshape(16, 24)
    opened.mask_layer.data = objects
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until_idle()
    np.testing.assert_array_equal(opened.get_saved_mask()[20:], objects[20:])


def test_missing_study_directory_is_reported_and_writes_are_retried(opened):
    dock, directory = opened.open_dock("Review"), opened.state.study.directory
    opened.wait_for_background_predictions()
    directory.rename(directory.with_name("away"))
    opened.paint_stroke((5, 5), (5, 15))
    opened.wait_until(lambda: "Not saved" in dock.message_label.text())
    opened.press_key("G")
    opened.press_key("K")
    assert opened.mask_layer.data[5, 5:16].all()
    directory.with_name("away").rename(directory)
    opened.wait_until(lambda: "everything is saved" in dock.message_label.text())
    assert opened.get_saved_mask("case0.png")[5, 5:16].all()
    assert opened.get_case("case0.png").status == "waiting"


def test_unsaved_edits_are_recovered_on_reopening(new_window, images, tmp_path):
    first_app = new_window()
    first_app.open_paths(images)
    directory = first_app.state.study.directory
    first_app.wait_for_background_predictions()
    directory.rename(tmp_path / "away")
    first_app.paint_stroke((5, 5), (5, 15))
    new_window.close(first_app)
    (tmp_path / "away").rename(directory)
    second_app = new_window()
    second_app.open_paths(images)
    assert second_app.active_case.labels[5, 5:16].all()


def test_conflicting_saves_from_two_windows_both_survive(new_window, images):
    first_app, second_app = new_window("Reader A"), new_window("Reader B")
    first_app.open_paths(images)
    second_app.open_paths(images)
    for window, column in ((first_app, 1), (second_app, 2)):
        window.mask_layer.data[1, column] = 1
        window.wait_until_idle()
    authors = [
        revision.author
        for revision in list_revisions(first_app.state.study, first_app.active_case.case.id)
    ]
    assert authors[-2:] == ["Reader A", "Reader B"]
    assert first_app.get_case().status == "disputed"
    assert "another window" in second_app.state.message
    first_app.process_events()
    first_app.press_key("G")
    assert first_app.get_case("case0.png").status == "disputed"


def test_edits_of_a_dropped_file_are_loaded_with_its_directory(app, images):
    app.open_dock("Segment")
    [layer] = app.viewer.open(images / "case2.png", plugin="napari")
    app.wait_until_idle()
    app.paint_stroke((5, 5), (5, 15))
    app.viewer.layers.remove(layer)
    app.open_paths(images)
    assert app.get_saved_mask("case2.png")[5, 5:16].all()


def test_a_layer_given_other_pixels_becomes_another_case(app):
    layer = app.viewer.add_image(create_blob(1)[0])
    app.wait_until_idle()
    app.paint_stroke((5, 5), (5, 15))
    for seed, is_painted in ((2, False), (1, True)):
        layer.data = create_blob(seed)[0]
        app.wait_until_idle()
        assert app.mask_layer.data.any() == is_painted
