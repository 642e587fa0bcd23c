"""From an approval to the updated model's proposal for the next case, in the GUI.

Usage: python benchmarks/learning_latency.py FUSEG   (headless: prefix with xvfb-run -a)

A new task is annotated with the true masks. Each row also gives the longest stall of the GUI thread
after the next case has been displayed.
"""

import shutil
import sys
import time
from pathlib import Path

from few_shot_data import list_names, read_pair
from gui import open_window, process_events_for, wait_until
from gui_stalls import measure_longest_stall

from freqseg.images import LabelledMask
from freqseg.study import RevisionKind
from napari_freqseg.workspace import Workspace

APPROVAL_COUNT = 4


def measure_approval(workspace: Workspace, dataset_directory: Path) -> None:
    state, previous_model = workspace.state, workspace.state.model
    previous_case = state.active_case.case
    labels = read_pair(dataset_directory, Path(previous_case.name).stem)[1]
    workspace.autosave.replace_mask(LabelledMask(labels), "script", RevisionKind.EDIT)
    process_events_for(1)
    start, end_times = time.perf_counter(), []
    workspace.review_actions["approve"].callback()
    wait_until(lambda: state.active_case.case.id != previous_case.id)

    def has_new_proposal() -> bool:
        end_times.append(time.perf_counter())
        is_new_model = state.model != previous_model
        return is_new_model and state.active_case.model_identity == state.model.card.identity

    stall_ms = measure_longest_stall(lambda: None, has_new_proposal)
    seconds = end_times[-1] - start
    print(f"{state.model.card.title}: {seconds:.1f} s; longest stall {stall_ms:.0f} ms", flush=True)


def main(dataset_directory: Path) -> None:
    with open_window("Segment") as (viewer, temporary_directory):
        image_directory = temporary_directory / "wounds"
        image_directory.mkdir()
        for name in list_names(dataset_directory)[0]:
            shutil.copy(next(dataset_directory.glob(f"images/{name}.*")), image_directory)
        workspace = Workspace.get_or_create(viewer)
        state = workspace.state
        workspace.review_controller.set_reviewer_name("benchmark")
        workspace.open_controller.open_paths([image_directory])
        wait_until(
            lambda: (
                (case := state.active_case) and case.case.location.path.parent == image_directory
            )
        )
        workspace.learning.start_new_task(["wound"])
        process_events_for(15)  # The user outlines the first image.
        for _ in range(APPROVAL_COUNT):
            measure_approval(workspace, dataset_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
