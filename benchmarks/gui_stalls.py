"""The longest GUI thread stall per operation, against bare napari.

Usage: python benchmarks/gui_stalls.py [WIDTH HEIGHT]   (headless: prefix with xvfb-run -a)

A stall is a gap between the ticks of a 2 ms timer. Each operation is timed on its first use. The
baseline is bare napari replacing the pixels of one image layer. Operations that open a study, show
another case or add a dock are compared with bare napari doing that, with an image and its labels.
"""

import statistics
import sys
import time
from functools import partial
from itertools import chain
from unittest.mock import patch

import cv2
import napari
import numpy as np
from gui import open_window, process_events_for, wait_until
from PIL import Image
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QTableView
from skimage.data import immunohistochemistry

from freqseg.study import Status, list_all_cases, record_decision
from napari_freqseg.compat import get_main_window
from napari_freqseg.contributions.docks import show_dock
from napari_freqseg.contributions.import_action import show_import_dialog
from napari_freqseg.contributions.toolbar import MainToolbar
from napari_freqseg.workspace import Workspace

CASE_COUNT = 16


def measure_longest_stall(action, is_done=lambda: True):
    """Return the longest stall in ms, from `action` until 0.5 s after `is_done`."""
    process_events_for(0.3)
    ticks = [time.perf_counter()]
    timer = QTimer(interval=2, timeout=lambda: ticks.append(time.perf_counter()))
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.start()
    action()
    wait_until(is_done)
    process_events_for(0.5)
    timer.stop()
    return 1000 * np.diff(ticks).max()


def measure_baseline_stalls(directory):
    """Return the ms of bare napari by operation title, and the default under the key None."""
    images, masks = (
        [np.asarray(Image.open(path)) for path in sorted(directory.glob(f"{name}/*"))[:5]]
        for name in ("images", "masks")
    )
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    viewer.add_image(images[-1])
    process_events_for(1)

    def set_data(*arrays):
        for layer, array in zip(viewer.layers, arrays, strict=True):
            layer.data = array

    def open_case():
        viewer.layers.clear()
        viewer.add_image(images[-1])
        viewer.add_labels(masks[-1])

    def measure_median_stall(*array_lists):
        return statistics.median(
            measure_longest_stall(partial(set_data, *arrays))
            for arrays in zip(*array_lists, strict=True)
        )

    stalls = {
        None: measure_median_stall(images),
        "Import": measure_longest_stall(open_case),
        "Approve": measure_median_stall(images, masks),
        "Table": measure_longest_stall(
            lambda: viewer.window.add_dock_widget(QTableView(), area="bottom")
        ),
    }
    viewer.close()
    return stalls


def write_dataset(directory, size):
    for name in ("images", "masks"):
        (directory / name).mkdir(parents=True)
    for index in range(CASE_COUNT):
        image = np.rot90(np.roll(immunohistochemistry(), 61 * index, axis=1), index)
        Image.fromarray(cv2.resize(image, size)).save(
            directory / "images" / f"patient{index}.jpg", quality=90
        )
        ellipse = (np.divide(size, 2), np.divide(size, 3), 10 * index)
        mask = cv2.ellipse(np.zeros(size[::-1], np.uint8), ellipse, 255, -1)
        Image.fromarray(mask).save(directory / "masks" / f"patient{index}.png")


def measure_import_stalls(workspace, directory):
    dialogs, previous_study = [], workspace.state.study

    def preview_dataset():
        dialogs.append(show_import_dialog(workspace))
        dialogs[0].images_field.set_path(directory)

    def is_imported():
        return workspace.state.study is not previous_study and workspace.state.active_case

    yield (
        "Import, preview",
        measure_longest_stall(preview_dataset, lambda: dialogs[0].import_button.isEnabled()),
    )
    yield "Import", measure_longest_stall(dialogs[0].import_button.click, is_imported)
    dialogs[0].close()
    workspace.model_controller.select_model("fbnet-polyp")


def measure_review_stalls(workspace, toolbar, directory):
    state, overviews = workspace.state, toolbar.overviews
    first_case = state.active_case
    yield (
        "Approve",
        measure_longest_stall(
            toolbar.buttons["Approve (G)"].click, lambda: state.active_case is not first_case
        ),
    )
    yield (
        "Segment",
        measure_longest_stall(
            workspace.predictor.segment_active_case, lambda: not workspace.predictor.is_running
        ),
    )
    head_id = state.active_case.head_id
    yield (
        "A stroke and its save",
        measure_longest_stall(
            lambda: workspace.canvas.mask.layer.paint((10, 10), 1),
            lambda: state.active_case.head_id != head_id,
        ),
    )
    for title, action in (
        ("Gallery", toolbar.buttons["Gallery"].click),
        ("Gallery, approving a page", lambda: overviews.gallery.approve_button.click()),
    ):
        yield (
            title,
            measure_longest_stall(
                action, lambda: overviews.gallery.controller.list_approvable_cases()
            ),
        )
    overviews.gallery.hide()
    yield (
        "Table",
        measure_longest_stall(
            toolbar.buttons["Table"].click,
            lambda: workspace.viewer.window.dock_widgets["Results"].progress.isHidden(),
        ),
    )
    toolbar.buttons["Table"].click()
    report_path = directory.with_suffix(".pdf")
    with (
        patch("qtpy.QtWidgets.QFileDialog.getSaveFileName", return_value=(str(report_path), "")),
        patch("qtpy.QtGui.QDesktopServices.openUrl"),
    ):
        yield (
            "Report",
            measure_longest_stall(toolbar.report_button.study_action.trigger, report_path.exists),
        )


def measure_training_stalls(workspace, toolbar, directory):
    study = workspace.state.study
    for case in list_all_cases(study):
        record_decision(study, case, Status.APPROVED, "benchmark")
    yield "Export, opening the page", measure_longest_stall(toolbar.buttons["Export"].click)
    dock = show_dock(workspace.viewer, "Train")
    dock.export_page.directory_field.setText(str(directory.with_suffix(".export")))
    yield (
        "Export",
        measure_longest_stall(
            dock.export_page.export_button.click, dock.export_page.result_label.text
        ),
    )
    yield (
        "Fine-tune, opening the page",
        measure_longest_stall(lambda: dock.tabs.setCurrentWidget(dock.finetuning_page)),
    )
    yield (
        "Starting a training",
        measure_longest_stall(
            lambda: (dock.finetuning_page.form.train_button.click(), process_events_for(10))
        ),
    )
    assert workspace.finetuning.is_running, workspace.state.message
    workspace.finetuning.stop_run()


def measure_size(size):
    with open_window("Review") as (viewer, temporary_directory):
        directory = temporary_directory / "data"
        write_dataset(directory, size)
        baseline_stalls = measure_baseline_stalls(directory)
        print(f"{size[0]} x {size[1]}")
        workspace = Workspace.get_or_create(viewer)
        workspace.review_controller.set_reviewer_name("benchmark")
        toolbar = get_main_window(viewer).findChild(MainToolbar)
        for title, stall_ms in chain(
            measure_import_stalls(workspace, directory),
            measure_review_stalls(workspace, toolbar, directory),
            measure_training_stalls(workspace, toolbar, directory),
        ):
            baseline_ms = baseline_stalls.get(title, baseline_stalls[None])
            print(
                f"  {title}: {stall_ms:.0f} ms, bare napari {baseline_ms:.0f} ms "
                f"({stall_ms / baseline_ms:.2f}x)",
                flush=True,
            )


if __name__ == "__main__":
    measure_size(tuple(map(int, sys.argv[1:])) or (620, 530))
