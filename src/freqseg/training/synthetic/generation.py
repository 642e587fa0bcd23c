"""Plan a synthetic data set, split it 70/15/15 and write it."""

import csv
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.training.synthetic.scenes import SceneFrame, get_stage, simulate_trajectory
from freqseg.training.synthetic.settings import MotionType, SplitUnit, SyntheticSettings

HELD_OUT_FRACTION = 0.15


@dataclass(frozen=True)
class SyntheticCase:
    name: str
    split: str
    group: str
    """The unit of splitting: a trajectory or a single frame."""
    frame: SceneFrame

    def get_relative_path(self, subdirectory: str) -> str:
        return f"{self.split}/{subdirectory}/{self.name}.png"


def plan_synthetic_cases(settings: SyntheticSettings, motion: MotionType) -> list[SyntheticCase]:
    """Return every frame in order. Images and names do not depend on `settings.split`."""
    frames = []
    frame_ranges = np.array_split(np.arange(settings.frames), settings.trajectory_count)
    for trajectory_index, frame_range in enumerate(frame_ranges):
        trajectory = simulate_trajectory(
            trajectory_index, len(frame_range), settings.seed, motion == MotionType.COLLISION
        )
        for step, frame in enumerate(trajectory):
            name = f"t{trajectory_index:03}-f{step:03}"
            frames.append(
                (
                    name,
                    name if settings.split == SplitUnit.FRAME else f"t{trajectory_index:03}",
                    frame,
                )
            )
    groups = sorted({group for _, group, _ in frames})
    held_out_count = max(1, round(HELD_OUT_FRACTION * len(groups)))
    group_splits = ["val", "test"] * held_out_count + ["train"] * (len(groups) - 2 * held_out_count)
    shuffled_splits = np.random.default_rng(settings.seed).permutation(group_splits).tolist()
    splits = dict(zip(groups, shuffled_splits, strict=True))
    return [SyntheticCase(name, splits[group], group, frame) for name, group, frame in frames]


def get_dataset_directory(output_directory: Path, motion: MotionType, stage: int) -> Path:
    return output_directory / motion.value / f"stage-{stage}"


def write_synthetic_datasets(
    output_directory: Path,
    settings: SyntheticSettings,
    motions: Collection[MotionType],
    stages: Collection[int],
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> list[Path]:
    """Atomically write one data set per motion and stage, and return their directories."""
    directories = {
        (motion, stage): get_dataset_directory(output_directory, motion, stage)
        for motion in motions
        for stage in stages
    }
    for (_, stage), directory in directories.items():
        get_stage(stage)
        if directory.exists():
            raise FreqsegError(f"{directory}: already exists; choose another directory")
    plans = {motion: plan_synthetic_cases(settings, motion) for motion in motions}
    written_count = 0
    for (motion, stage), directory in directories.items():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent, prefix=".") as temporary_directory:
            staging_directory = Path(temporary_directory) / directory.name
            with ThreadPoolExecutor() as pool:
                for _ in pool.map(partial(_write_case, staging_directory, stage), plans[motion]):
                    raise_if_cancelled(cancelled)
                    written_count += 1
                    on_progress(Progress(written_count, settings.frames * len(directories)))
            _write_manifest(staging_directory / "manifest.csv", plans[motion])
            staging_directory.rename(directory)
    return list(directories.values())


def _write_case(directory: Path, stage: int, case: SyntheticCase) -> None:
    image = cv2.cvtColor(case.frame.render_image(stage), cv2.COLOR_RGB2BGR)
    for subdirectory, pixels in (
        ("images", image),
        ("masks", case.frame.render_mask() * np.uint8(255)),
    ):
        path = directory / case.get_relative_path(subdirectory)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", pixels)[1])


def _write_manifest(path: Path, cases: list[SyntheticCase]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "split", "group", "image", "mask"])
        writer.writerows(
            [
                case.name,
                case.split,
                case.group,
                case.get_relative_path("images"),
                case.get_relative_path("masks"),
            ]
            for case in cases
        )
