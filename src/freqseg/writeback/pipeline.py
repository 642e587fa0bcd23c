"""Writing signed-off masks into a user's dataset directory, in that dataset's encoding."""

from pathlib import Path

from freqseg.progress import CancellationToken, ProgressCallback, ignore_progress
from freqseg.study import Study
from freqseg.writeback.dataset_directory import DatasetDirectory
from freqseg.writeback.plan import WriteBackPlan
from freqseg.writeback.planner import WriteBackPlanner


def write_back(
    study: Study,
    folder: str | Path,
    masks: str | Path | None = None,
    *,
    add: bool = False,
    overrule: bool = False,
    dry_run: bool = False,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> WriteBackPlan:
    """Replace the masks in `folder` that differ from the approved ones, backing them up first.

    `masks` is the mask directory, if it is outside `folder`. `add` also adds the approved cases
    that the dataset lacks. `overrule` also replaces masks that the reviewer never saw: those that
    were never imported, or changed after their import. With `dry_run`, no file changes until the
    result's `apply` method is called.
    """
    root = Path(folder).expanduser().resolve()
    dataset = DatasetDirectory(root, Path(masks).expanduser().resolve() if masks else None)
    plan = WriteBackPlanner(study, dataset, overrule).build_plan(add, on_progress, cancelled)
    if not dry_run:
        plan.apply()
    return plan
