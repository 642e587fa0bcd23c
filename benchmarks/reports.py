"""Measurements and reports through Python, the command and the window, against decoding alone.

Usage: python benchmarks/reports.py   (headless: prefix with xvfb-run -a)
"""

import subprocess
import sys
from functools import partial
from unittest.mock import patch

from commands import INPUTS, write_dataset
from gui import open_window, wait_until
from PIL import Image
from timing import measure_seconds

import freqseg
from napari_freqseg.compat import get_main_window
from napari_freqseg.contributions.toolbar import MainToolbar
from napari_freqseg.workspace import Workspace


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "freqseg", *arguments], check=True, capture_output=True)


def create_window_operations(viewer, study, report_path):
    """Open `study`, and return functions that wait for the table, a report and the gallery."""
    workspace = Workspace.get_or_create(viewer)
    toolbar = get_main_window(viewer).findChild(MainToolbar)
    workspace.open_controller.open_paths([study.directory])
    wait_until(
        lambda: (case := workspace.state.active_case) and case.study.directory == study.directory
    )

    def show_table():
        toolbar.overviews.toggle_table()
        wait_until(viewer.window.dock_widgets["Results"].progress.isHidden)
        toolbar.overviews.toggle_table()

    def write_report():
        with (
            patch(
                "qtpy.QtWidgets.QFileDialog.getSaveFileName", return_value=(str(report_path), "")
            ),
            patch("qtpy.QtGui.QDesktopServices.openUrl"),
        ):
            toolbar.report_button.study_action.trigger()
            wait_until(toolbar.report_button.study_action.isEnabled)

    def show_gallery():
        gallery = toolbar.overviews.gallery
        gallery.show_gallery()
        wait_until(gallery.controller.list_approvable_cases)
        gallery.hide()

    return show_table, write_report, show_gallery


def measure_input(viewer, directory, image_count, size):
    data, report_path = directory / "data", directory / "report.pdf"
    write_dataset(data, image_count, size)
    study = freqseg.open_study(directory / "study", create=True)
    freqseg.import_images(study, data / "images", masks=data / "masks")
    show_table, write_report, show_gallery = create_window_operations(viewer, study, report_path)
    measure_options = ("--protocol", "lesion", "--out", directory / "results.csv")
    operations = {
        "Pillow decodes images and masks": lambda: [
            Image.open(path).load() for path in data.glob("*/*")
        ],
        "measure, Python": partial(freqseg.measure_protocol, study, "lesion"),
        "measure, command": partial(run_command, "measure", study.directory, *measure_options),
        "measure, window": show_table,
        "PDF report, Python": partial(freqseg.report, study, report_path),
        "PDF report, command": partial(
            run_command, "report", study.directory, "--out", report_path
        ),
        "PDF report, window": write_report,
        "first gallery page": show_gallery,
    }
    for title, operation in operations.items():
        print(f"  {title}: {measure_seconds(operation):.2f} s", flush=True)


if __name__ == "__main__":
    with open_window("Review") as (viewer, temporary_directory):
        Workspace.get_or_create(viewer).state.settings.predict_ahead = False
        for title, (image_count, size) in INPUTS.items():
            print(title)
            measure_input(viewer, temporary_directory / title, image_count, size)
