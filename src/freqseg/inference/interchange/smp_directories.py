"""A directory that `save_pretrained` of segmentation_models_pytorch wrote."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.inference.interchange.options import ImportOptions, ModelInspection
from freqseg.models import Card

if TYPE_CHECKING:
    from freqseg.networks import Network

SMP_CONFIG_FILE = "config.json"
_WEIGHTS_FILE = "model.safetensors"
_ACTIVATION_BY_SMP_NAME = {
    "sigmoid": "sigmoid",
    "softmax": "softmax",
    "softmax2d": "softmax",
    "logsoftmax": "softmax",
}


def inspect_smp_directory(directory: Path) -> ModelInspection:
    config_path = directory / SMP_CONFIG_FILE
    with wrap_errors(config_path, "not a segmentation_models_pytorch config"):
        arguments = json.loads(config_path.read_bytes())
        architecture = arguments.pop("_model_class").lower()
        arguments |= arguments.pop("kwargs", None) or {}
        channel_count, output_count = arguments.pop("in_channels", 3), arguments.pop("classes", 1)
        activation = _ACTIVATION_BY_SMP_NAME.get(arguments.pop("activation", None))
        has_imagenet_encoder = arguments.pop("encoder_weights", None) == "imagenet"
    if channel_count not in (1, 3):
        raise FreqsegError(f"{config_path}: in_channels must be 1 or 3, got {channel_count}")
    # timm would read a "hf-hub:" or "local-dir:" encoder from outside the directory.
    if ":" in str(arguments.get("encoder_name")):
        raise FreqsegError(
            f"{config_path}: encoder_name {arguments['encoder_name']} is not built in"
        )
    return ModelInspection(
        directory.resolve().name,
        "smp",
        {"architecture": architecture, "arguments": arguments, "channel_count": channel_count},
        # One output channel without an activation is a logit.
        ImportOptions(activation=activation or ("sigmoid" if output_count == 1 else None)),
        ImportOptions(
            normalization="imagenet" if has_imagenet_encoder and channel_count == 3 else None,
            activation="softmax",
        ),
        output_count,
    )


def load_smp_network(directory: Path, card: Card) -> Network:
    import safetensors.torch

    from freqseg.models import build_card_network

    network = build_card_network(card)
    with wrap_errors(directory / _WEIGHTS_FILE, f"not the weights of {SMP_CONFIG_FILE}"):
        network.load_state_dict(safetensors.torch.load_file(directory / _WEIGHTS_FILE))
    return network.eval()
