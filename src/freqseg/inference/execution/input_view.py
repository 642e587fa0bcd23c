"""The channels and the intensity window with which a batch reads its inputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import read_image


@dataclass(frozen=True)
class InputView:
    """The arguments of `read_image` of the same names. None is the file's default."""

    channels: Sequence[int] | None = None
    window: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.window is not None and not (
            len(set(self.window)) == len(self.window) == 2 and all(map(math.isfinite, self.window))
        ):
            raise FreqsegError(f"window must be two different finite values, got {self.window}")

    def read_pixels(self, path: Path, frame: int | None = None, **location: Any) -> np.ndarray:
        return read_image(
            path, frame, channels=self.channels, window=self.window, **location
        ).pixels

    def to_settings(self) -> dict[str, Any]:
        """Return the fields for a provenance. Defaults are omitted, so older outputs stay valid."""
        return {
            name: np.asarray(values).tolist()
            for name, values in vars(self).items()
            if values is not None
        }
