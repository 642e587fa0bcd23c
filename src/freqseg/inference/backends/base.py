"""The backend protocol, and the source that a backend is built from."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.models import Card

if TYPE_CHECKING:
    from freqseg.networks import Knockouts, Network


@dataclass(frozen=True)
class Prediction:
    probabilities: np.ndarray
    """float32 (B, outputs, H, W) in [0, 1], one plane per name in `Card.output_names`."""
    maps: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)
    """Map name to stage to float32 (B, channels, h, w)."""

    def select_image(self, index: int) -> Prediction:
        """Return the prediction of batch size 1 for the image `index`."""
        maps = {
            name: {stage: values[index, None] for stage, values in stages.items()}
            for name, stages in self.maps.items()
        }
        return Prediction(self.probabilities[index, None], maps)


@dataclass(eq=False)
class ModelSource:
    """A card with its weights: the files in `directory`, or a torch `network` in memory."""

    card: Card
    directory: Path | None = None
    network: Network | None = None

    def get_network(self) -> Network:
        """Return the fp32 torch module, loading it on the first call."""
        if self.network is None:
            from freqseg.models import load_network

            self.network = load_network(self.get_directory(), self.card)
        return self.network

    def get_directory(self) -> Path:
        if self.directory is None:
            raise FreqsegError(f"{self.card.name}: has no model directory")
        return self.directory


class Backend(Protocol):
    """Runs one model on one device."""

    runs_torch_module: ClassVar[bool]
    """Whether `predict` accepts any input size, and omits the maps of knocked-out parts."""
    device: str
    """In torch's notation, such as "cpu" or "cuda:1"."""
    device_name: str
    """For display."""
    batch_size: int
    """The image count per `predict` call that gives the highest throughput."""

    def __init__(self, source: ModelSource, device: str) -> None:
        """`device` may be "auto"."""

    def predict(
        self,
        images: np.ndarray,
        map_names: Collection[str] = (),
        knockouts: Knockouts = frozenset(),
    ) -> Prediction:
        """Run uint8 RGB `images`, (B, H, W, 3). Raise MemoryError if the device is full."""
        ...
