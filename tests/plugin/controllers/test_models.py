"""Which model a study gets, and how long a load error stays."""

from support.images import write_blobs


def test_selected_model_does_not_carry_over_to_images_of_another_task(opened, tmp_path):
    opened.state.settings.predict_ahead = False
    opened.workspace.model_controller.select_model("fbnet-polyp")
    first_study = opened.state.study.directory
    opened.open_paths(write_blobs(tmp_path / "other", 2, (80, 80)) / "images")
    assert opened.state.model.card.name == "tiny-blobs"
    assert "polyp" not in opened.state.study.classes
    opened.open_paths(first_study)
    assert opened.state.model.card.name == "fbnet-polyp"


def test_model_load_error_is_cleared_by_a_successful_load(app, tiny_model, tmp_path):
    selector = app.open_dock("Segment").model_selector
    selector.select_model(str(tmp_path / "missing"))
    assert app.state.is_error
    selector.select_model(str(tiny_model))
    assert (app.state.message, app.state.is_error) == ("", False)


def test_image_load_error_is_cleared_by_the_next_case(app, images):
    (images / "case1.png").write_bytes((images / "case1.png").read_bytes()[:300])
    app.state.settings.predict_ahead = False
    app.open_paths(images)
    app.press_key("K")
    assert app.state.is_error
    app.press_key("K")
    assert (app.state.message, app.state.is_error) == ("", False)
