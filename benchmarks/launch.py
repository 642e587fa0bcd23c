"""The time from the command to a usable window and to the first mask, against bare napari.

Usage: python benchmarks/launch.py   (headless: prefix with xvfb-run -a)
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VARIANTS = ("bare", "bare with an image and a mask", "freqseg")
# A checkout gets its bytecode in the first round, as pip gave napari its own.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


def run_until_milestone(final_milestone):
    """Replace napari.run: print the time at which each milestone is first reached."""
    import napari
    from qtpy.QtCore import QTimer
    from qtpy.QtWidgets import QApplication

    viewer, reported_milestones = napari.current_viewer(), set()

    def poll_milestones():
        reached_milestones = (
            {"window"} if viewer.window._qt_window.windowHandle().isExposed() else set()
        )
        if "Mask" in viewer.layers and viewer.layers["Mask"].data.any():
            reached_milestones.add("mask")
        for name in reached_milestones - reported_milestones:
            print("reached", name, time.time(), flush=True)
        reported_milestones.update(reached_milestones)
        if final_milestone in reported_milestones:
            os._exit(0)

    timer = QTimer(interval=10, timeout=poll_milestones)
    timer.start()
    QApplication.instance().exec()


def run_child(variant):
    if variant == "freqseg":
        from napari_freqseg.app import launcher
        from napari_freqseg.app.command import app

        def create_viewer(create_original_viewer=launcher.create_viewer):
            viewer = create_original_viewer()  # The launcher decides when napari is imported.
            sys.modules["napari"].run = lambda: run_until_milestone("mask")
            return viewer

        launcher.create_viewer = create_viewer
        app(["open"])
    import napari

    viewer = napari.Viewer()
    if variant != "bare":
        import numpy as np

        viewer.add_image(np.zeros((512, 512, 3), np.uint8))
        viewer.add_labels(np.ones((512, 512), np.uint16), name="Mask")
    run_until_milestone("window" if variant == "bare" else "mask")


def measure_launch(variant):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        start = time.time()
        # Not a pipe, which the workers would hold open until the GUI process is reaped.
        log = Path(home, "log")
        subprocess.run(
            [sys.executable, __file__, variant],
            env=ENVIRONMENT | {"FREQSEG_HOME": home, "NAPARI_CONFIG": f"{home}/napari.yaml"},
            stdout=log.open("w"),
            stderr=subprocess.DEVNULL,
            check=True,
        )
        log_text = log.read_text()
    return {
        name: float(timestamp) - start
        for name, timestamp in re.findall(r"reached (\w+) (\S+)", log_text)
    }


def main():
    rounds = [{variant: measure_launch(variant) for variant in VARIANTS} for _ in range(4)][1:]
    baseline_seconds = statistics.median(results["bare"]["window"] for results in rounds)
    for variant, milestones in rounds[0].items():
        for name in milestones:
            seconds = statistics.median(results[variant][name] for results in rounds)
            print(f"{variant}, to the {name}: {seconds:.2f} s, {seconds / baseline_seconds:.2f}x")


if __name__ == "__main__":
    run_child(sys.argv[1]) if sys.argv[1:] else main()
