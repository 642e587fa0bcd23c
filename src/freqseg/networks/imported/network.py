"""Torch modules and functions from other tools, behind this package's `Network` contract."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.networks.blocks import resize_like
from freqseg.networks.imported.config import AdapterConfig, SmpConfig
from freqseg.networks.network import NO_MAPS, MapRecorder, Network

_LOGIT_EPSILON = 1e-6


class AdaptedNetwork(Network):
    """Adds the normalisation and the activation of `config` to `function`."""

    def __init__(
        self, config: AdapterConfig, class_count: int, function: Callable[[Tensor], Any]
    ) -> None:
        super().__init__()
        self.config, self.class_count, self.function = config, class_count, function

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        config = self.config
        outputs = select_mask_output(self.function(config.normalize_images(images, torch)))
        outputs = outputs.to(images.device, torch.float32)
        config.check_outputs(outputs, self.class_count)
        if config.activation == "sigmoid":
            logits = outputs[:, int(config.has_background) :]
        else:
            probabilities = config.compute_probabilities(outputs, torch)
            probabilities = probabilities.clamp(_LOGIT_EPSILON, 1 - _LOGIT_EPSILON)
            logits = probabilities.log() - (1 - probabilities).log()
        return resize_like(logits, images)


class SmpNetwork(AdaptedNetwork):
    def __init__(self, config: SmpConfig, classes: int, size: int, pretrained: bool) -> None:
        import segmentation_models_pytorch as smp

        with wrap_errors(config.architecture, "not a buildable segmentation_models_pytorch model"):
            model = smp.create_model(
                config.architecture,
                encoder_weights=None,
                in_channels=config.channel_count,
                classes=classes + config.has_background,
                **config.arguments,
            )
        # A bound method is not registered as a child. Registering the parts instead keeps the
        # library's weight names, and a recipe's `encoder_rate` matches the name "encoder".
        super().__init__(config, classes, model.forward)
        for name, child in model.named_children():
            self.add_module(name, child)


def select_mask_output(outputs: Any) -> Tensor:
    """Return the main (B, C, H, W) output of a network that may return several, or an array."""
    if isinstance(outputs, Mapping):
        # torchvision names it "out", and transformers "logits".
        keys = [key for key in ("out", "logits") if key in outputs] or list(outputs)
        if len(keys) != 1:
            raise FreqsegError(f'the model must return one output, "out" or "logits", got {keys}')
        outputs = outputs[keys[0]]
    if isinstance(outputs, list | tuple):
        outputs = outputs[0]
    outputs = outputs if isinstance(outputs, Tensor) else torch.as_tensor(outputs)
    return outputs[:, None] if outputs.ndim == 3 else outputs
