"""What a network says about itself without torch: its settings, presets, maps and switches."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from freqseg.errors import FreqsegError

if TYPE_CHECKING:
    from freqseg.networks.rpfeanet.pretrained_weights import PretrainedWeights

FourStages = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]
type MapSpace = Literal["image", "frequency", "neither"]
type Knockouts = frozenset[tuple[str, int]]
"""The (switch name, stage) pairs that are off during a forward pass."""


@dataclass(frozen=True)
class MapSpec:
    """One named intermediate tensor that a forward pass can return."""

    name: str
    title: str
    space: MapSpace
    """An image map covers the whole input. A frequency map has zero frequency at
    (h // 2, w // 2), and one step is one cycle per image."""
    range: tuple[float | None, float | None]
    """The bounds of its values; None where there is none."""
    meaning: str
    quantity: str = "value"
    """The label of its colour bar."""
    neutral_value: float | None = None
    """The value that means no effect, on which a diverging colormap is centred."""
    is_angle: bool = False
    """Whether the values are radians, which are drawn with a cyclic colormap."""


@dataclass(frozen=True)
class SwitchSpec:
    """A part of a trained network that a forward pass can skip, in one stage or in all."""

    name: str
    title: str
    meaning: str
    """What the forward pass computes with the switch off."""
    stages: tuple[int, ...] = (1, 2, 3, 4)


class NetworkConfig(BaseModel):
    """A network's settings. The defaults are its paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: ClassVar[str]
    implementation: ClassVar[str]
    """The Network subclass as "module:Class", imported only where a network is built."""
    presets: ClassVar[dict[str, dict[str, Any]]]
    """Named changes to the defaults; every network has "paper", "compact" and "tiny"."""
    layer_spaces: ClassVar[dict[str, MapSpace]] = {}
    """By glob pattern of module names, the space of the outputs that are not in image space."""

    def maps(self) -> tuple[MapSpec, ...]:
        """Return the maps that a network with these settings records."""
        return ()

    def get_switches(self) -> tuple[SwitchSpec, ...]:
        """Return the switches that a network with these settings reads."""
        return ()

    def resolve_knockouts(self, selectors: str | Iterable[str]) -> Knockouts:
        """Parse `selectors`, each "NAME" for all stages of a switch or "NAME:STAGE" for one."""
        stages_by_name = {switch.name: switch.stages for switch in self.get_switches()}
        knockouts: set[tuple[str, int]] = set()
        for selector in [selectors] if isinstance(selectors, str) else selectors:
            name, has_stage, stage_text = (part.strip() for part in selector.partition(":"))
            if name not in stages_by_name:
                raise FreqsegError(
                    f"{self.title} has no switch {name!r}; "
                    f"it has {', '.join(stages_by_name) or 'none'}"
                )
            all_stages = stages_by_name[name]
            stages = [stage for stage in all_stages if not has_stage or str(stage) == stage_text]
            if not stages:
                raise FreqsegError(
                    f"{name} has no stage {stage_text!r}; it has {', '.join(map(str, all_stages))}"
                )
            knockouts.update((name, stage) for stage in stages)
        return frozenset(knockouts)

    def get_pretrained_weights(self) -> dict[str, PretrainedWeights]:
        """Return the `downloads` that can be read without torch, by their tensors' name prefix."""
        return {}

    def downloads(self) -> dict[str, int]:
        """Return the frozen encoders that the network needs, as hub id to megabytes."""
        return {}

    def fetch_downloads(self) -> dict[str, Path]:
        """Return the local file of each of `downloads`, by its path below FREQSEG_ENCODERS."""
        return {}

    def find_missing_downloads(self) -> dict[str, int]:
        """Return the entries of `downloads` that are not available locally."""
        return self.downloads()
