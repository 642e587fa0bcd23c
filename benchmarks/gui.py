"""GUI latency: the next case against bare napari on the same arrays, Segment, and stroke to disk.

Usage: python benchmarks/gui.py   (headless: prefix with xvfb-run -a)
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import napari
import numpy as np
from napari.layers import Layer
from PIL import Image
from qtpy.QtWidgets import QApplication
from skimage.data import immunohistochemistry

from freqseg.memory import suspend_gc_and_freeze
from freqseg.study import get_case, list_all_cases
from napari_freqseg.app.launcher import create_viewer
from napari_freqseg.compat import get_canvas_widget, get_main_window
from napari_freqseg.contributions.docks import open_docks, show_dock
from napari_freqseg.workspace import Workspace

CASE_COUNT = 12
SIZES = ((620, 530), (1920, 1072), (4000, 3000))


def wait_until(condition: Callable[[], object]) -> float:
    """Run the event loop until `condition` holds, and return the elapsed seconds."""
    start = time.perf_counter()
    while True:
        QApplication.processEvents()
        if condition():
            return time.perf_counter() - start
        time.sleep(0.0005)


def process_events_for(seconds: float) -> None:
    end = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > end)


class FrameCounter:
    """Counts the frames that a viewer has displayed."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.count = 0
        self.surface = get_canvas_widget(viewer)
        self.surface.frameSwapped.connect(lambda: setattr(self, "count", self.count + 1))

    def measure_latency(
        self, action: Callable[[], object], is_ready: Callable[[], object] = lambda: True
    ) -> float:
        """Return the ms from the start of `action` to a frame that shows its result."""
        process_events_for(0.5)  # A reviewer looks at each case for longer than this.
        start, previous = time.perf_counter(), self.count
        action()
        wait_until(lambda: is_ready() and self.count > previous)
        return (time.perf_counter() - start) * 1000


@contextmanager
def open_window(dock: str) -> Iterator[tuple[napari.Viewer, Path]]:
    """Yield the viewer as `freqseg` opens it, with `dock` in front, and a temporary directory."""
    with tempfile.TemporaryDirectory() as directory:
        temporary_directory = Path(directory).resolve()
        os.environ["FREQSEG_HOME"] = str(temporary_directory / "home")
        with suspend_gc_and_freeze():
            viewer = create_viewer()
            get_main_window(viewer).showNormal()
            viewer.window.resize(1366, 768)
            open_docks(viewer, [])
        show_dock(viewer, dock)
        wait_until(lambda: Workspace.get_or_create(viewer).state.active_case)
        yield viewer, temporary_directory
        viewer.close()


def measure_size(
    viewer: napari.Viewer, frame_counter: FrameCounter, directory: Path, size: tuple[int, int]
) -> None:
    directory.mkdir()
    for index in range(CASE_COUNT):
        image = cv2.resize(np.roll(immunohistochemistry(), 37 * index, axis=1), size)
        Image.fromarray(image).save(directory / f"{index}.jpg", quality=90)
    workspace = Workspace.get_or_create(viewer)
    state = workspace.state
    state.overlays.probability = True
    workspace.open_controller.open_paths([directory])
    wait_until(
        lambda: state.active_case and state.active_case.case.location.path.parent == directory
    )
    workspace.model_controller.select_model("fbnet-gland")
    while not all(case.assessed_by for case in list_all_cases(state.study)):
        process_events_for(0.5)

    latencies, arrays = [], []
    for _ in range(CASE_COUNT - 1):
        previous = state.active_case
        latencies.append(
            frame_counter.measure_latency(
                workspace.review_actions["next"].callback,
                lambda previous=previous: (
                    state.active_case is not previous and state.active_case.is_rendered
                ),
            )
        )
        arrays.append([layer.data for layer in viewer.layers])

    state.threshold = 0.6
    segment_ms = frame_counter.measure_latency(
        workspace.predictor.segment_active_case,
        lambda: state.active_case.threshold == 0.6 and state.active_case.is_rendered,
    )
    save_latencies = []
    for index in range(5):
        process_events_for(0.3 + 0.07 * index)
        case = get_case(state.study, state.active_case.case.id)
        workspace.canvas.mask.layer.paint((10, 40 * index + 10), 2)
        save_latencies.append(
            wait_until(lambda case=case: state.active_case.case.heads != case.heads) * 1000
        )

    baseline_viewer = napari.Viewer()
    for layer in viewer.layers:
        data, options, kind = layer.as_layer_data_tuple()
        baseline_viewer.add_layer(Layer.create(data, options | {"metadata": {}}, kind))
    baseline_counter = FrameCounter(baseline_viewer)
    baseline_counter.surface.setFixedSize(frame_counter.surface.size())
    get_main_window(baseline_viewer).adjustSize()
    process_events_for(1)
    baseline_viewer.reset_view()

    def show_arrays(data: list[np.ndarray]) -> None:
        for layer, array in zip(baseline_viewer.layers, data, strict=True):
            layer.data = array

    baseline_ms = statistics.median(
        baseline_counter.measure_latency(lambda data=data: show_arrays(data)) for data in arrays
    )
    baseline_counter.surface.makeCurrent()  # napari frees its buffers in the current context.
    baseline_viewer.close()
    next_case_ms = statistics.median(latencies)
    print(
        f"{size[0]} x {size[1]}: next case {next_case_ms:.0f} ms, bare napari {baseline_ms:.0f} ms "
        f"({next_case_ms / baseline_ms:.2f}x); Segment to screen {segment_ms:.0f} ms; "
        f"stroke to disk at most {max(save_latencies):.0f} ms",
        flush=True,
    )


if __name__ == "__main__":
    with open_window("Review") as (viewer, temporary_directory):
        frame_counter = FrameCounter(viewer)
        for index, size in enumerate(SIZES):
            measure_size(viewer, frame_counter, temporary_directory / str(index), size)
