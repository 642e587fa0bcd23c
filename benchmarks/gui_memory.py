"""Memory of the GUI and its workers after 200 and after 2,000 consecutive approvals.

Usage: python benchmarks/gui_memory.py   (headless: prefix with xvfb-run -a)
"""

import cv2
import numpy as np
import psutil
from gui import open_window, process_events_for, wait_until
from skimage.data import immunohistochemistry

from napari_freqseg.workspace import Workspace

REPORTED_CASE_COUNTS = (200, 2000)


def measure_rss_megabytes():
    """Return the RSS of the GUI process, and the total of its child processes."""
    process = psutil.Process()
    worker_bytes = sum(child.memory_info().rss for child in process.children(recursive=True))
    return np.array([process.memory_info().rss, worker_bytes]) / 1e6


def main(viewer, temporary_directory):
    (directory := temporary_directory / "images").mkdir()
    image = immunohistochemistry()[..., ::-1]
    for index in range(REPORTED_CASE_COUNTS[-1] + 1):
        shifted_image = np.roll(image, (7 * index, index // 8), axis=(0, 1))
        cv2.imwrite(directory / f"{index}.jpg", shifted_image[: 400 + index % 100])
    workspace = Workspace.get_or_create(viewer)
    workspace.open_controller.open_paths([directory])
    wait_until(
        lambda: (
            (active_case := workspace.state.active_case)
            and active_case.case.location.path.parent == directory
        )
    )
    workspace.model_controller.select_model("fbnet-polyp")
    workspace.review_controller.set_reviewer_name("benchmark")
    state, previous_case, measurements = workspace.state, None, []
    for index in range(1, REPORTED_CASE_COUNTS[-1] + 1):
        wait_until(
            lambda previous_case=previous_case: (
                state.active_case not in (None, previous_case) and state.active_case.head_id
            )
        )
        wait_until(lambda: state.active_case.is_rendered)
        previous_case = state.active_case
        workspace.review_actions["approve"].callback()
        if index in REPORTED_CASE_COUNTS:
            process_events_for(1)
            measurements.append(measure_rss_megabytes())
            print(
                "After {} cases: GUI {:.0f} MB, workers {:.0f} MB".format(index, *measurements[-1])
            )
    print(f"Total change: {measurements[1].sum() / measurements[0].sum() - 1:+.1%}")


if __name__ == "__main__":
    with open_window("Review") as window_context:
        main(*window_context)
