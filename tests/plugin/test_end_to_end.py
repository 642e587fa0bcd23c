"""The whole loop, and the same pixels from every interface."""

import csv
import subprocess
import sys

import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog
from support.images import write_blobs

from freqseg.study import load_current_mask, open_paths
from napari_freqseg.contributions.docks import open_docks


def run_python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def test_segment_correct_approve_export_and_train(new_window, tmp_path, monkeypatch, tiny_recipe):
    shape = (150, 230)
    directory = write_blobs(tmp_path / "blobs", 6, shape) / "images"
    app = new_window(reviewer="")
    segment = app.open_dock("Segment")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(directory))
    app.click_widget(segment.open_buttons.directory_button)
    app.wait_until_idle()
    predicted = app.active_case.labels.copy()
    assert predicted.any()

    app.click_widget(segment.overlay_panel.checkboxes["amplitude"])
    app.click_widget(segment.overlay_panel.checkboxes["variance_attention"])
    expected_names = {
        "Mask",
        "Boundary",
        "FFT amplitude",
        "Network amplitude",
        "Variance attention",
    }
    app.wait_until(
        lambda: expected_names <= {layer.name for layer in app.viewer.layers if layer.visible}
    )
    app.wait_until_idle()

    assert not predicted[12, 20:61].any()
    app.paint_stroke((12, 20), (12, 40), (12, 60))
    app.wait_until_idle()
    assert app.viewer.layers["Boundary"].data[8:17, 40].any()

    review = app.open_dock("Review")
    app.press_key("G")
    assert "name" in app.state.message
    app.enter_reviewer_name("Reader A")
    for _ in range(6):
        app.press_key("G")
    app.wait_until(lambda: review.case_list.count_label.text().startswith("0 of 6"))

    train = app.open_dock("Train")
    output_path = tmp_path / "export"
    train.tabs.setCurrentWidget(page := train.export_page)
    QTest.keyClicks(page.directory_field, str(output_path))
    app.click_widget(page.export_button)
    app.wait_until(lambda: "Exported 6 cases" in page.result_label.text())
    with (output_path / "manifest.csv").open(encoding="utf-8-sig") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert {row["split"] for row in rows.values()} == {"train", "val", "test"}
    assert rows["case0"]["reviewer"] == "Reader A"
    exported_mask = np.asarray(Image.open(output_path / rows["case0"]["mask"]))
    assert exported_mask.shape == shape
    assert (exported_mask[12, 20:61] == 255).all()
    np.testing.assert_array_equal(exported_mask[20:] > 0, predicted[20:] > 0)

    model = tmp_path / "retrained"
    run_python(
        "-m",
        "freqseg",
        "train",
        output_path,
        "--recipe",
        tiny_recipe,
        "--epochs",
        1,
        "--out",
        model,
    )
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(model))
    app.click_widget(app.open_dock("Segment").model_selector.load_button)
    assert app.state.model.card.name == "retrained"


def test_dock_command_and_python_give_the_same_mask(new_window, tmp_path):
    """With a bundled model, on the built-in sample that the app starts on."""
    app = new_window(select_tiny_model=False)
    open_docks(app.viewer, [])
    app.wait_until_idle()
    assert app.state.model.card.name == "fbnet-fetal-head"
    assert 0.1 < app.active_case.labels.mean() < 0.9
    image = app.active_case.case.location.path
    script = (
        "import sys, numpy, freqseg, freqseg.cli.application as cli;"
        "image, directory, model = sys.argv[1:];"
        "numpy.save(directory + '/python.npy', freqseg.load_model(model).segment(image).mask);"
        "cli.app(['segment', image, '--model', model, '--out', directory + '/command'])"
    )
    run_python("-c", script, image, tmp_path, "fbnet-fetal-head")
    np.testing.assert_array_equal(np.load(tmp_path / "python.npy"), app.active_case.labels)
    written_mask = np.asarray(Image.open(tmp_path / "command" / f"{image.stem}.png"))
    np.testing.assert_array_equal(written_mask // 255, app.active_case.labels)


def test_a_script_without_a_main_guard_segments_without_torch_and_saves_at_exit(
    tmp_path, tiny_model, images
):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, time, pathlib, napari\n"
        "from qtpy.QtWidgets import QApplication\n"
        "from napari_freqseg.workspace import Workspace\n"
        "viewer = napari.Viewer()\n"
        "_, dock = viewer.window.add_plugin_dock_widget('napari-freqseg', 'Segment')\n"
        f"dock.model_selector.select_model({str(tiny_model)!r})\n"
        "workspace = Workspace.get_or_create(viewer)\n"
        f"workspace.open_controller.open_paths([pathlib.Path({str(images)!r})])\n"
        "while not (dock.state.active_case and dock.state.active_case.head_id):\n"
        "    QApplication.processEvents()\n"
        "    assert not dock.state.is_error, dock.state.message\n"
        "    time.sleep(0.05)\n"
        "viewer.layers['Mask'].data[0, 0] = 1\n"
        "print('torch' in sys.modules)\n"
    )
    assert run_python(script).stdout.split()[-1] == b"False"
    result = open_paths([images])
    mask = load_current_mask(result.study, result.case)
    assert mask[0, 0] == 1
    assert mask.sum() > 100
