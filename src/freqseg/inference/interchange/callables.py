"""A torch module, or a function of a tensor, in this process."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import onnx
import torch
from torch import nn

from freqseg.errors import wrap_errors
from freqseg.inference.backends.onnx_graphs import OUTPUT_NAME, build_runnable_graph
from freqseg.inference.backends.onnx_tracing import get_state_arrays, trace_module
from freqseg.inference.interchange.options import ModelInspection
from freqseg.models import Card
from freqseg.networks import AdaptedNetwork, AdapterConfig, select_mask_output


def inspect_callable(function: Callable[..., Any], size: int | None) -> ModelInspection:
    """Find the channel counts: the input's from the first convolution, the output's by a call."""
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    modules = function.modules() if isinstance(function, nn.Module) else ()
    convolution = next((module for module in modules if isinstance(module, nn.Conv2d)), None)
    channel_count = 1 if convolution and convolution.in_channels == 1 else 3
    inspection = ModelInspection(name, "module", {"channel_count": channel_count})
    if not size:
        return inspection
    images = torch.zeros(1, channel_count, size, size)
    if isinstance(function, nn.Module):
        function.eval()
        images = images.to(next(function.parameters(), images).device)
    with wrap_errors(name, f"failed on an input of shape {tuple(images.shape)}"), torch.no_grad():
        return replace(
            inspection, output_channel_count=select_mask_output(function(images)).shape[1]
        )


def adapt_callable(function: Callable[..., Any], card: Card) -> AdaptedNetwork:
    config = cast(AdapterConfig, card.create_network_config())
    return AdaptedNetwork(config, len(card.classes), function).eval()


def trace_callable(function: Callable[..., Any], card: Card) -> tuple[onnx.ModelProto, Card]:
    """Return `function` as an ONNX model with its weights, and `card` changed to run that."""
    network, size = adapt_callable(function, card).cpu(), card.preprocessing.size
    with wrap_errors(card.name, "cannot be converted to ONNX, so it cannot be saved"):
        graph = trace_module(
            network,
            lambda images: {OUTPUT_NAME: select_mask_output(function(images))},
            (card.config["channel_count"], size, size),
            np.float32,
            batch_size=1,
        )
    config = card.config | {"output_name": OUTPUT_NAME, "input_shape": (size, size)}
    model = build_runnable_graph(graph, get_state_arrays(network), [OUTPUT_NAME])
    return model, card.model_copy(update={"network": "onnx", "config": config})
