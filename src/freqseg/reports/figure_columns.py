"""The panels that a figure can show, and the columns that they give for some models."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.inference import Map, Result
from freqseg.models import Card

IMAGE_PANELS = {"image": "Image", "truth": "Ground truth", "spectrum": "Amplitude spectrum"}
MODEL_PANELS = {"prediction": "Prediction", "errors": "Errors", "probability": "Probability"}
LAYER_PANELS = {"grad_cam": "Seg-Grad-CAM", "activations": "Layer activations"}


@dataclass(frozen=True, eq=False)
class FigureModel:
    card: Card
    segment: Callable[[np.ndarray, Collection[str]], Result]
    """Takes the pixels and the names of the maps to return."""
    compute_layer_map: Callable[[np.ndarray, str | None, str | None], Map]
    """Takes the pixels, a layer or None for the default, and a class or None for activations."""


@dataclass(frozen=True)
class FigureColumn:
    panel: str
    model: FigureModel | None = None
    stage: int | None = None
    layer: str | None = None
    grad_cam_class: str | None = None


def select_default_panels(has_ground_truth: bool) -> list[str]:
    if has_ground_truth:
        return ["image", "truth", "prediction", "errors"]
    return ["image", "prediction", "probability"]


def list_panel_titles(cards: Sequence[Card]) -> dict[str, str]:
    """Return, by name, the title of each panel that one of the models of `cards` can show."""
    map_titles = {name: spec.title for card in cards for name, spec in card.maps.items()}
    return IMAGE_PANELS | MODEL_PANELS | LAYER_PANELS | map_titles


def parse_panel(panel: str, models: Sequence[FigureModel]) -> list[FigureColumn]:
    """Return the columns of "NAME", "MAP:STAGE", "activations:LAYER" or "grad_cam:LAYER:CLASS"."""
    name, _, argument = panel.partition(":")
    if name not in (choices := list_panel_titles([model.card for model in models])):
        raise FreqsegError(f"{panel}: no such panel; choose from {', '.join(choices)}")
    if name in LAYER_PANELS:
        layer, _, class_name = argument.partition(":")
        return [
            FigureColumn(
                name,
                model,
                layer=layer or None,
                grad_cam_class=(class_name or model.card.classes[0])
                if name == "grad_cam"
                else None,
            )
            for model in models
        ]
    if argument and (name in IMAGE_PANELS | MODEL_PANELS or not argument.isdecimal()):
        raise FreqsegError(f"{panel}: only a map takes a stage, which is a number")
    if name in IMAGE_PANELS:
        return [FigureColumn(name)]
    return [
        FigureColumn(name, model, int(argument) if argument else None)
        for model in models
        if name in MODEL_PANELS or name in model.card.maps
    ]
