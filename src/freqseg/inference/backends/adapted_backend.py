"""The backend of an adapted model: any base model, whose logits a few-shot network corrects."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from freqseg.inference.backends.base import Backend, ModelSource, Prediction
from freqseg.inference.backends.devices import get_device_name, select_device
from freqseg.inference.backends.registry import create_backend
from freqseg.models import (
    BASE_DIRECTORY,
    Card,
    Outputs,
    Preprocessing,
    create_network_input,
    load_network,
    read_card,
)
from freqseg.networks import (
    AdaptedConfig,
    FewShotNetwork,
    Knockouts,
    convert_to_network_input,
    resize_images,
    resize_like,
)

_MIN_PROBABILITY = 0.003
"""Bounds the base model's logits, so that the correction can overrule them."""


@dataclass(eq=False, kw_only=True)
class AdaptedSource(ModelSource):
    """An adapted model in memory. `network` is its corrector."""

    base_card: Card
    base_backend: Backend


class AdaptedBackend:
    runs_torch_module = False
    batch_size = 1

    def __init__(self, source: ModelSource, device: str) -> None:
        if isinstance(source, AdaptedSource):
            self._base_card, self._base_backend = source.base_card, source.base_backend
            corrector = source.get_network()
        else:
            directory = source.get_directory()
            self._base_card = read_card(directory / BASE_DIRECTORY)
            base_source = ModelSource(self._base_card, directory / BASE_DIRECTORY)
            self._base_backend = create_backend(base_source, device)
            corrector = load_network(directory, create_corrector_card(source.card))
        self._size = cast(AdaptedConfig, source.card.create_network_config()).corrector_size
        self._device = select_device(device)
        self._corrector = cast(FewShotNetwork, corrector.move_to_device(self._device))
        self.device, self.device_name = str(self._device), get_device_name(self._device)

    @torch.inference_mode()
    def predict(
        self,
        images: np.ndarray,
        map_names: Collection[str] = (),
        knockouts: Knockouts = frozenset(),
    ) -> Prediction:
        base_prediction = predict_with_base(self._base_backend, self._base_card, images, map_names)
        full_images = convert_to_network_input(torch.from_numpy(images).to(self._device))
        outputs = torch.from_numpy(base_prediction.probabilities).to(self._device)
        outputs, class_count = resize_like(outputs, full_images), len(self._base_card.classes)
        base_logits = convert_to_base_logits(outputs[:, :class_count])
        inputs = resize_images(full_images, self._size)
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        correction = self._corrector.predict_logits(
            inputs, self._corrector.extract_features(inputs), resize_like(base_logits, inputs)
        )
        logits = base_logits + resize_like(correction, base_logits)
        # A boundary output stays the base model's.
        outputs[:, :class_count] = functional.pad(logits, (0, 0, 0, 0, 0, 1)).softmax(dim=1)[:, :-1]
        return Prediction(outputs.contiguous().cpu().numpy(), base_prediction.maps)


def create_corrector_card(card: Card) -> Card:
    """Return the card of the few-shot network in the weights file of the adapted model `card`."""
    config = cast(AdaptedConfig, card.create_network_config())
    fields = {
        "network": "fewshot",
        "config": config.corrector.model_dump(mode="json"),
        "preprocessing": Preprocessing(size=config.corrector_size),
        "outputs": Outputs(exclusive=True),
    }
    return card.model_copy(update=fields)


def predict_with_base(
    backend: Backend, card: Card, images: np.ndarray, map_names: Collection[str] = ()
) -> Prediction:
    """Run the base model of `card` on the adapted model's uint8 input, (B, H, W, 3)."""
    inputs = np.stack([create_network_input(pixels, card.preprocessing) for pixels in images])
    return backend.predict(inputs, map_names)


def convert_to_base_logits(probabilities: Tensor) -> Tensor:
    """Return the log odds of (B, classes, H, W) `probabilities` against the background."""
    background = 1 - probabilities.sum(dim=1, keepdim=True)
    return (
        probabilities.clamp(min=_MIN_PROBABILITY) / background.clamp(min=_MIN_PROBABILITY)
    ).log()
