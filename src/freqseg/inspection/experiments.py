"""Experiments, which segment one image unchanged and then once for each of their steps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.inference import Model, Result
from freqseg.inspection.model_input import ModelInput, check_full_size
from freqseg.models import Card
from freqseg.spectra import RemovalMode, SweepStep, sweep_bands

type ExperimentOutput[Step] = tuple[Result, dict[Step, Result]]
"""The baseline and the result of each step."""

_SELECTOR_SEPARATOR = "+"


class Experiment[Step](Protocol):
    def run_steps(self, model: Model, pixels: np.ndarray) -> ExperimentOutput[Step]: ...


@dataclass(frozen=True)
class BandRemoval:
    """Removes one frequency band from the image per step."""

    mode: RemovalMode

    def run_steps(self, model: Model, pixels: np.ndarray) -> ExperimentOutput[SweepStep]:
        model_input = ModelInput.from_image(pixels, model.card.preprocessing)
        return sweep_bands(
            lambda filtered: replace(model_input, pixels=filtered).predict_mask(model),
            model_input.pixels,
            model.card.preprocessing.size,
            self.mode,
        )


@dataclass(frozen=True)
class KnockOut:
    """Turns off some of the network's switches per step."""

    steps: tuple[str, ...]
    """Each is one selector, "NAME" or "NAME:STAGE", or several joined by "+"."""

    @classmethod
    def from_card(cls, card: Card, steps: Iterable[str] = (), by_stage: bool = False) -> Self:
        """Validate `steps`. The default is each switch in all stages and, with `by_stage`, also
        in each stage alone."""
        config, steps = card.create_network_config(), list(steps)
        if not (switches := config.get_switches()):
            raise FreqsegError(f"{card.name} ({card.network_title}) has no switches")
        for switch in [] if steps else switches:
            steps.append(switch.name)
            if by_stage and len(switch.stages) > 1:
                steps += [f"{switch.name}:{stage}" for stage in switch.stages]
        for step in steps:
            config.resolve_knockouts(split_selectors(step))
        return cls(tuple(dict.fromkeys(steps)))

    def run_steps(self, model: Model, pixels: np.ndarray) -> ExperimentOutput[str]:
        return check_full_size(model.segment(pixels)), {
            step: check_full_size(model.segment(pixels, knock_out=split_selectors(step)))
            for step in self.steps
        }


def split_selectors(step: str) -> list[str]:
    return step.split(_SELECTOR_SEPARATOR)


def join_selectors(selectors: Iterable[str]) -> str:
    return _SELECTOR_SEPARATOR.join(selectors)
