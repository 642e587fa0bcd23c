"""Smart-click latency from mouse to display at 1 and 12 megapixels, during background prediction.

Usage: python benchmarks/click_latency.py [CLICK_COUNT]   (headless: prefix with xvfb-run -a)
"""

import sys
import time
from pathlib import Path

import cv2
import napari
import numpy as np
from gui import FrameCounter, open_window, process_events_for, wait_until
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from skimage.data import immunohistochemistry

from freqseg.study import list_all_cases
from napari_freqseg.workspace import Workspace

SIZES = ((1155, 866), (4000, 3000))
CASE_COUNT = 1000


def measure_click(
    workspace: Workspace, frame_counter: FrameCounter, position: np.ndarray
) -> tuple[float, float]:
    """Return the ms from the button release to the mask change, and to its display."""
    active_case, surface = workspace.state.active_case, frame_counter.surface
    pixel = tuple((position * active_case.labels.shape).astype(int))
    button = Qt.MouseButton.RightButton if active_case.labels[pixel] else Qt.MouseButton.LeftButton
    widget_point = QPoint(
        *workspace.toolbox.overlay.map_to_widget([pixel])[0].round().astype(int).tolist()
    )
    window = surface.window()
    arguments = (window.windowHandle(), button, Qt.KeyboardModifier.NoModifier)
    QTest.mousePress(*arguments, surface.mapTo(window, widget_point))
    process_events_for(0.08)
    change_events = []

    def record_change() -> None:
        change_events.append((time.perf_counter(), frame_counter.count))

    workspace.canvas.region_changed.connect(record_change)
    start = time.perf_counter()
    QTest.mouseRelease(*arguments, surface.mapTo(window, widget_point))
    wait_until(lambda: change_events and frame_counter.count > change_events[0][1])
    end = time.perf_counter()
    workspace.canvas.region_changed.disconnect(record_change)
    return (change_events[0][0] - start) * 1000, (end - start) * 1000


def measure_size(
    workspace: Workspace,
    frame_counter: FrameCounter,
    directory: Path,
    size: tuple[int, int],
    click_count: int,
) -> float:
    directory.mkdir()
    Image.fromarray(cv2.resize(immunohistochemistry(), size)).save(directory / "0.jpg", quality=90)
    for index in range(1, CASE_COUNT):
        (directory / f"{index}.jpg").hardlink_to(directory / "0.jpg")
    state, toolbox = workspace.state, workspace.toolbox
    workspace.open_controller.open_paths([directory])
    wait_until(
        lambda: state.active_case and state.active_case.case.location.path.parent == directory
    )
    wait_until(lambda: state.active_case.head_id and state.active_case.is_rendered)
    toolbox.activate_tool("smart")
    workspace.viewer.reset_view()

    def count_predicted_cases() -> int:
        return sum(bool(case.assessed_by) for case in list_all_cases(state.study))

    positions = np.random.default_rng(0).uniform(0.05, 0.95, (click_count + 1, 2))
    measure_click(
        workspace, frame_counter, positions[0]
    )  # Untimed: it waits for the refiner process.
    initial_count, times = count_predicted_cases(), []
    for position in positions[1:]:
        toolbox.undo_edit()  # Both sizes get the same clicks on the same mask.
        process_events_for(0.6)
        times.append(measure_click(workspace, frame_counter, position))
    assert workspace.background_predictor.is_busy, (
        "The background predictions finished; raise CASE_COUNT"
    )
    mask_ms, display_ms = np.median(times, axis=0)
    idle_frame_ms = np.median(
        [frame_counter.measure_latency(frame_counter.surface.update) for _ in range(5)]
    )
    print(
        f"{size[0]} x {size[1]}: mouse to pixels {display_ms:.0f} ms (9 in 10 within "
        f"{np.quantile(times, 0.9, axis=0)[1]:.0f}), to the changed mask {mask_ms:.0f} ms; a frame "
        f"with no change {idle_frame_ms:.0f} ms; "
        f"{count_predicted_cases() - initial_count} cases predicted meanwhile",
        flush=True,
    )
    return float(display_ms)


def main(viewer: napari.Viewer, temporary_directory: Path, click_count: int) -> None:
    workspace, frame_counter = Workspace.get_or_create(viewer), FrameCounter(viewer)
    workspace.model_controller.select_model("fbnet-gland")
    small_ms, large_ms = (
        measure_size(workspace, frame_counter, temporary_directory / str(index), size, click_count)
        for index, size in enumerate(SIZES)
    )
    print(f"12 against 1 megapixel: {large_ms / small_ms:.2f}x")


if __name__ == "__main__":
    with open_window("Correct") as window_context:
        main(*window_context, int(sys.argv[1]) if sys.argv[1:] else 30)
