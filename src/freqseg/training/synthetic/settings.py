"""The benchmark's settings. `freqseg --help` imports this, so it has no heavy imports."""

import math
from dataclasses import dataclass
from enum import StrEnum

from freqseg.errors import FreqsegError

MAX_FRAME_COUNT = 100_000
TRAJECTORY_LENGTH = 25
PAPER_STAGES = (1, 8)


class MotionType(StrEnum):
    COLLISION = "collision"
    """Objects bounce off each other, so the pencil stays in view."""
    COLLISION_FREE = "collision-free"
    """Objects pass over each other and occlude the pencil."""


class SplitUnit(StrEnum):
    TRAJECTORY = "trajectory"
    FRAME = "frame"
    """The paper's. A test frame's neighbours in time are trained on."""


@dataclass(frozen=True)
class SyntheticSettings:
    frames: int = 1000
    trajectories: int | None = None
    """How many independent simulations share the frames; None gives each about 25."""
    split: SplitUnit = SplitUnit.TRAJECTORY
    seed: int = 42

    def __post_init__(self) -> None:
        if not 3 <= self.frames <= MAX_FRAME_COUNT:
            raise FreqsegError(f"A set has 3 to {MAX_FRAME_COUNT} frames, not {self.frames}")
        min_count = 3 if self.split == SplitUnit.TRAJECTORY else 1
        if not min_count <= self.trajectory_count <= self.frames:
            raise FreqsegError(
                f"Splitting {self.frames} frames by {self.split} takes {min_count} to "
                f"{self.frames} trajectories, not {self.trajectories}"
            )
        if self.seed < 0:
            raise FreqsegError(f"A seed is zero or more, not {self.seed}")

    @property
    def trajectory_count(self) -> int:
        if self.trajectories is None:
            return max(3, math.ceil(self.frames / TRAJECTORY_LENGTH))
        return self.trajectories
