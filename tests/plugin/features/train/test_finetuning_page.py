"""Fine-tuning from the Train dock, in a real worker process."""

import shutil
import sys

import psutil
import pytest
from driver import LEFT
from qtpy.compat import isalive
from qtpy.QtCore import QCoreApplication, QEvent
from qtpy.QtTest import QTest
from support.blob_studies import add_blob_case, add_corrected_cases, create_dilated_mask
from support.images import create_blob

from freqseg.study import get_case, get_revision, list_all_cases, open_study

EPOCH_COUNT = 9


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_while_progressing(app, condition):
    """Wait for `condition`. The timeout restarts with each progress report of the run."""
    controller = app.workspace.finetuning
    while not condition():
        assert controller.is_running, app.state.message
        app.wait_until(
            lambda previous=controller.progress: (
                condition() or controller.progress is not previous or not controller.is_running
            )
        )


@pytest.fixture
def study(tmp_path):
    return open_study(tmp_path / "study", create=True)


def test_train_close_resume_compare_and_adopt(
    new_window, open_train_page, study, tiny_recipe, tmp_path
):
    add_corrected_cases(study, 6, 2, 3)
    regressing_id = add_blob_case(study, 50, "test", final=create_blob(50)[1])
    pending_id = add_blob_case(study, 1)
    add_blob_case(study, 2, predicted=create_blob(2)[1], final=create_dilated_mask(3))
    recipe_path = tmp_path / "short.yaml"
    recipe_path.write_text(tiny_recipe.read_text().replace("epochs: 12", f"epochs: {EPOCH_COUNT}"))
    app = new_window()
    app.open_paths(study.directory)
    old_model, controller = app.state.model, app.workspace.finetuning
    page = open_train_page(app, "finetuning_page")
    app.wait_until(lambda: page.form.count_label.text().startswith("12 of 14"))
    app.expand_section(page.form.recipe_field)
    QTest.keyClicks(page.form.recipe_field, str(recipe_path))
    # No time limit, so that the epoch count does not depend on the machine's load.
    page.form.minutes_box.setValue(page.form.minutes_box.maximum())
    app.click_widget(page.form.train_button)
    app.wait_until(lambda: controller.is_running)

    initial_case_id = app.active_case.case.id
    app.press_key("K")
    assert app.active_case.case.id != initial_case_id
    dock = app.open_dock("Train")
    app.viewer.window.remove_dock_widget(dock)
    dock.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not isalive(page)
    wait_while_progressing(app, lambda: len(controller.progress.curve) > 1)
    # Suspended, so that the run cannot finish before it is stopped.
    worker_process = psutil.Process(controller.worker.pid)
    worker_process.suspend()
    try:
        page = open_train_page(app, "finetuning_page")
        assert "left" in page.status_label.text()
        app.wait_until(lambda: page.curves)
        assert len(page.curves.loss_plot.line.xData) == len(controller.progress.curve)
        app.click_widget(page.stop_button)
    finally:
        worker_process.resume()
    wait_while_progressing(app, page.resume_button.isVisible)
    app.wait_until(lambda: has_exited(worker_process.pid))
    new_window.close(app)

    app = new_window()
    app.open_paths(study.directory)
    page = open_train_page(app, "finetuning_page")
    app.wait_until(page.resume_button.isVisible)
    app.click_widget(page.resume_button)
    wait_while_progressing(app, lambda: not app.workspace.finetuning.is_running)
    app.wait_until(lambda: page.curves)
    view = page.result_view
    assert "The new model is better" in view.verdict_label.text(), app.state.message
    assert len(page.curves.loss_plot.line.xData) == EPOCH_COUNT
    assert app.state.model == old_model

    app.wait_until(view.regression_list.isVisible)
    row_rect = view.regression_list.visualItemRect(view.regression_list.item(0))
    QTest.mouseClick(view.regression_list.viewport(), LEFT, pos=row_rect.center())
    app.wait_until(lambda: all(item.pixmap() and item.pixmap().width() for item in view.thumbnails))
    assert app.active_case.case.id == regressing_id
    assert view.thumbnails[0].pixmap().toImage() != view.thumbnails[1].pixmap().toImage()

    app.wait_until(lambda: get_case(study, pending_id).heads[1])
    initial_heads = {case.id: case.heads for case in list_all_cases(study)}
    app.click_widget(view.accept_button)
    new_card = app.state.model.card
    assert (new_card.name, new_card.parent) == ("tiny-blobs-tuned-1", old_model.card.identity)
    app.wait_until(
        lambda: {case.assessed_by for case in list_all_cases(study)} == {new_card.identity}
    )
    changed_ids = [
        case.id for case in list_all_cases(study) if case.heads != initial_heads[case.id]
    ]
    assert changed_ids == [pending_id]
    assert get_revision(study, get_case(study, pending_id).heads[1]).model == new_card.identity
    assert page.form.isVisible()
    assert "torch" not in sys.modules


def test_run_needs_cases_uses_the_forms_model_and_ends_with_the_window(
    new_window, open_train_page, study, tiny_model, tmp_path
):
    add_blob_case(study, 1, "val", final=create_dilated_mask(1))
    app = new_window()
    page, controller = open_train_page(app, "finetuning_page"), app.workspace.finetuning
    assert not page.form.train_button.isEnabled()
    app.open_paths(study.directory)
    app.click_widget(page.form.train_button)
    app.wait_until(lambda: "at least two" in app.state.message)

    add_corrected_cases(study, 2, 0, 0)
    active_model, parent_source = (
        app.state.model,
        str(shutil.copytree(tiny_model, tmp_path / "copy")),
    )
    page.form.model_selector.select_model(parent_source)
    questions = []
    page.form.prompt_confirmation = lambda question: not questions.append(question)
    app.click_widget(page.form.train_button)
    app.wait_until(lambda: controller.is_running)
    assert [question.endswith("Train anyway?") for question in questions] == [True]
    assert (controller.run.old_model_source, app.state.model) == (parent_source, active_model)
    app.wait_until(lambda: controller.worker.pid)
    pid = controller.worker.pid
    new_window.close(app)
    app.wait_until(lambda: has_exited(pid))
