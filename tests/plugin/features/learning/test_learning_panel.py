import numpy as np
from PIL import Image
from support.images import create_blob

from freqseg.images import LabelledMask
from freqseg.metrics import compute_dice
from freqseg.models import read_card
from freqseg.study import RevisionKind
from napari_freqseg.features.learning.panel import LearningPanel


def approve_mask(app, labels):
    app.workspace.autosave.replace_mask(LabelledMask(labels), "script", RevisionKind.EDIT)
    app.wait_until_idle()
    app.workspace.review_actions["approve"].callback()
    app.wait_until_idle()
    app.wait_until(lambda: not app.workspace.learning.is_updating)
    app.wait_until_idle()


def select_new_task(app, monkeypatch, text):
    monkeypatch.setattr("qtpy.QtWidgets.QInputDialog.getText", lambda *_: (text, True))
    model_box = app.open_dock("Segment").model_selector.model_box
    model_box.activated.emit(model_box.findText("New task…"))
    app.wait_until_idle()


def test_new_task_proposes_the_next_mask_after_one_approval(
    new_window, images, monkeypatch, tmp_path
):
    app = new_window()
    app.open_paths(images)
    panel = app.open_dock("Segment").findChild(LearningPanel)
    app.wait_for_background_predictions()
    select_new_task(app, monkeypatch, "spot, ")
    assert (app.state.model, app.state.study.classes) == (None, ("spot",))
    assert not app.active_case.labels.any()
    assert app.get_case("case2.png").heads[1] is None

    approve_mask(app, create_blob(0)[1].astype("uint16"))
    assert app.active_case.case.name == "case1.png", app.state.message
    assert panel.status_label.text() == "Masks learned from: 1."
    assert compute_dice(app.active_case.labels > 0, create_blob(1)[1]) > 0.8

    app.click_widget(panel.enabled_checkbox)
    app.wait_until_idle()
    learned_model = app.state.model
    approve_mask(app, app.active_case.labels.copy())
    assert app.state.model == learned_model
    monkeypatch.setattr(panel, "prompt_save_path", lambda *_: tmp_path / "spots")
    app.click_widget(panel.save_button)
    app.wait_until_idle()
    assert read_card(tmp_path / "spots").name == "spots"
    app.wait_until(lambda: panel.plot is not None)
    assert panel.plot.listDataItems()[0].yData.tolist() == [1]

    new_window.close(app)
    app = new_window()
    app.open_paths(images)
    assert app.state.model == learned_model
    assert not app.workspace.learning.is_enabled


def test_rejected_class_names_keep_the_model(opened, monkeypatch):
    model = opened.state.model
    select_new_task(opened, monkeypatch, "background")
    assert "Class names must be" in opened.state.message
    assert opened.state.model == model


def test_adaptation_is_on_but_waits_for_enough_corrections(opened):
    panel = opened.open_dock("Segment").findChild(LearningPanel)
    approve_mask(opened, 1 - opened.active_case.labels)
    assert panel.enabled_checkbox.isChecked()
    assert panel.status_label.text() == "Adapting starts at 8 corrected masks; 1 so far."
    assert opened.get_case("case0.png").split is None


def test_new_task_is_offered_in_place_of_a_model_that_does_not_fit(new_window, tmp_path):
    (tmp_path / "stripes").mkdir()
    pixels = np.zeros((96, 96, 3), np.uint8)
    pixels[::4, :, 1] = pixels[:, ::9, 2] = 255
    Image.fromarray(pixels).save(tmp_path / "stripes" / "a.png")
    app = new_window(select_tiny_model=False)
    selector = app.open_dock("Segment").model_selector
    app.open_paths(tmp_path / "stripes")
    assert (app.state.model, app.get_case().heads[1]) == (None, None)
    assert not app.state.study.settings.classes
    assert selector.new_task_button.isVisible()
    app.click_widget(selector.accept_button)
    app.wait_until_idle()
    assert app.active_case.prediction is not None
    assert not selector.new_task_button.isVisible()
