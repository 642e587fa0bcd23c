"""Importing a generated COCO set and exporting it, through Python, the command and the GUI.

Usage: python benchmarks/import_export.py [IMAGE_COUNT...]   (headless: prefix with xvfb-run -a)

A command's time includes starting Python. The GUI's import includes its preview, and ends when the
first case is displayed. Each export is the study's first, so it includes the splitting.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import napari
from coco_import import write_dataset
from gui import wait_until
from timing import measure_seconds

import freqseg
from napari_freqseg.contributions.import_action import show_import_dialog
from napari_freqseg.workspace import Workspace

COMMAND = [sys.executable, "-c", "from freqseg.cli.application import main; main()"]


def measure_python(data: Path, root: Path) -> tuple[float, float]:
    study = freqseg.open_study(root / "study", create=True)
    return (
        measure_seconds(lambda: freqseg.import_images(study, data, as_reference=True)),
        measure_seconds(lambda: freqseg.export_study(study, root / "export", "coco")),
    )


def measure_command(data: Path, root: Path) -> tuple[float, float]:
    def measure_run(*arguments: object) -> float:
        command = [*COMMAND, *map(str, arguments)]
        return measure_seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    return (
        measure_run("import", root / "study", data, "--as-reference"),
        measure_run("export", root / "study", "--format", "coco", "--out", root / "export"),
    )


def measure_gui(data: Path, root: Path) -> tuple[float, float]:
    os.environ["FREQSEG_HOME"] = str(root)
    viewer = napari.Viewer()
    workspace = Workspace.get_or_create(viewer)
    workspace.state.settings.predict_ahead = False
    page = viewer.window.add_plugin_dock_widget("napari-freqseg", "Train")[1].export_page
    dialog = show_import_dialog(workspace)
    wait_until(dialog.isVisible)

    def import_dataset() -> None:
        dialog.images_field.set_path(data)
        wait_until(dialog.import_button.isEnabled)
        dialog.reference_checkbox.setChecked(True)
        dialog.import_button.click()
        wait_until(lambda: workspace.state.active_case)

    def export_dataset() -> None:
        page.export_button.click()
        wait_until(lambda: workspace.state.message == "Exported.")

    import_seconds = measure_seconds(import_dataset)
    dialog.accept()
    wait_until(lambda: page.format_box.currentData() == "coco")
    page.directory_field.setText(str(root / "export"))
    export_seconds = measure_seconds(export_dataset)
    viewer.close()
    return import_seconds, export_seconds


def main(root: Path, image_counts: list[int]) -> None:
    write_dataset(root / "warmup", 3)
    measure_python(root / "warmup", root)
    for count in image_counts:
        write_dataset(data := root / str(count) / "data", count)
        for name, measure_interface in (
            ("Python", measure_python),
            ("command", measure_command),
            ("GUI", measure_gui),
        ):
            import_seconds, export_seconds = measure_interface(data, data.with_name(name))
            print(
                f"{count:5} images, {name:8} import {import_seconds:5.2f} s, "
                f"export {export_seconds:5.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["FREQSEG_HOME"] = directory
        main(Path(directory).resolve(), list(map(int, sys.argv[1:])) or [20, 1000])
