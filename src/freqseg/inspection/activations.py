"""The activations of any layer of a torch network, and Seg-Grad-CAM (Vinogradova et al. 2020)."""

import difflib
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from freqseg.errors import FreqsegError
from freqseg.inference import Map, Model
from freqseg.inspection.layers import (
    ACTIVATIONS_MAP,
    GRAD_CAM_MAP,
    LayerInfo,
    TensorLayout,
    select_default_layer,
)
from freqseg.models import Crop
from freqseg.networks import AdaptedNetwork, MapSpec, convert_to_network_input

_MAX_PREFIX_TOKEN_COUNT = 8
_PROBE_SIZE_STEP = 32


def list_layers(model: Model) -> list[LayerInfo]:
    """Return the modules whose output is a 2D grid of features, in the order of execution."""
    network, size = model.get_torch_network(), model.card.preprocessing.size
    shapes = _record_output_shapes(network, size)
    other_shapes = {}
    if any(len(shape) == 4 and len(set(shape[1:])) == 1 for shape in shapes.values()):
        # With as many channels as rows, only another input size shows which axis is which.
        with suppress(RuntimeError, AssertionError):  # The network has a fixed input size.
            other_shapes = _record_output_shapes(network, size + _PROBE_SIZE_STEP)
    space_by_pattern = model.card.create_network_config().layer_spaces
    layers = []
    for name, shape in shapes.items():
        if (layout := _infer_layout(shape, other_shapes.get(name, shape))) is None:
            continue
        spaces = (space for key, space in space_by_pattern.items() if fnmatchcase(name, key))
        channels, height, width = _convert_to_chw(torch.empty(shape, device="meta"), layout).shape
        module_type = type(_get_root_module(network).get_submodule(name)).__name__
        layers.append(
            LayerInfo(name, module_type, (channels, height, width), layout, next(spaces, "image"))
        )
    if not layers:
        raise FreqsegError(f"{model.card.name} has no torch layer with a 2D output")
    return layers


def compute_activations(
    model: Model, image: ArrayLike | str | Path, layer: str | LayerInfo | None = None
) -> Map:
    """Return the output of `layer`, as for `find_layer`, as stage 1 of a map."""
    layer = find_layer(model, layer)
    with torch.no_grad():
        activations, _, crop = _run_with_capture(model, image, layer)
    return _create_map(ACTIVATIONS_MAP, layer, _convert_to_chw(activations, layer.layout), crop)


def compute_grad_cam(
    model: Model,
    image: ArrayLike | str | Path,
    layer: str | LayerInfo | None = None,
    class_name: str | None = None,
) -> Map:
    """Return the Seg-Grad-CAM of `layer` for `class_name`, by default the first class.

    The target is the sum of the class's logits over the pixels predicted as that class. Channels
    are weighted by their mean gradient, and the positive part of their sum is scaled to a maximum
    of 1. The map is 0 if the class is predicted nowhere.
    """
    class_names = model.card.classes
    class_name = class_name or class_names[0]
    if class_name not in class_names:
        raise FreqsegError(
            f"{model.card.name} has no class {class_name!r}; it has {', '.join(class_names)}"
        )
    layer = find_layer(model, layer)
    with torch.enable_grad():
        activations, logits, crop = _run_with_capture(model, image, layer)
        class_index, class_logits = class_names.index(class_name), logits[0, : len(class_names)]
        is_predicted = (class_logits.argmax(dim=0) == class_index) & (class_logits[class_index] > 0)
        target = (class_logits[class_index] * is_predicted).sum()
        gradients = None
        if target.requires_grad:
            (gradients,) = torch.autograd.grad(target, activations, allow_unused=True)
    if gradients is None:
        raise FreqsegError(f"{layer.name}: the logits do not depend on this layer's output")
    channel_weights = _convert_to_chw(gradients, layer.layout).mean(dim=(1, 2), keepdim=True)
    features = _convert_to_chw(activations.detach(), layer.layout)
    relevance = (channel_weights * features).sum(dim=0, keepdim=True).relu()
    spec = replace(GRAD_CAM_MAP, title=f"{GRAD_CAM_MAP.title} ({class_name})")
    return _create_map(spec, layer, relevance / relevance.max().clamp(min=1e-30), crop)


def compute_layer_map(
    model: Model, pixels: ArrayLike, layer: str | LayerInfo | None, grad_cam_class: str | None
) -> Map:
    """Return the Seg-Grad-CAM of `layer` for `grad_cam_class`; for None, its activations."""
    if grad_cam_class is None:
        return compute_activations(model, pixels, layer)
    return compute_grad_cam(model, pixels, layer, grad_cam_class)


def find_layer(model: Model, layer: str | LayerInfo | None) -> LayerInfo:
    """Return `layer`, the item of `list_layers` with that name, or for None the default layer."""
    if isinstance(layer, LayerInfo):
        return layer
    layer_by_name = {info.name: info for info in list_layers(model)}
    if layer is None:
        return select_default_layer(list(layer_by_name.values()))
    if layer not in layer_by_name:
        similar_names = difflib.get_close_matches(layer, layer_by_name, cutoff=0)
        raise FreqsegError(
            f"{model.card.name} has no layer {layer!r} with a 2D output; "
            f"similar names: {', '.join(similar_names)}"
        )
    return layer_by_name[layer]


@contextmanager
def _hook_modules(
    named_modules: Iterable[tuple[str, nn.Module]],
    on_output: Callable[[str, Tensor], Tensor | None],
) -> Iterator[None]:
    """Call `on_output` at each module's first call. If it returns a tensor, that is the output."""
    called_names: set[str] = set()

    def run_hook(name: str, module: nn.Module, inputs: object, output: object) -> Tensor | None:
        if name in called_names or not (isinstance(output, Tensor) and output.is_floating_point()):
            return None
        called_names.add(name)
        return on_output(name, output)

    with ExitStack() as stack:
        for name, module in named_modules:
            # TorchScript modules accept no hooks.
            if name and not isinstance(module, torch.jit.ScriptModule):
                stack.enter_context(module.register_forward_hook(partial(run_hook, name)))
        yield


def _record_output_shapes(network: nn.Module, size: int) -> dict[str, torch.Size]:
    shapes: dict[str, torch.Size] = {}

    def record_shape(name: str, output: Tensor) -> None:
        shapes[name] = output.shape

    with _hook_modules(_get_root_module(network).named_modules(), record_shape), torch.no_grad():
        network(torch.zeros(1, 3, size, size, device=_get_device(network)))
    return shapes


def _infer_layout(shape: torch.Size, other_shape: torch.Size) -> TensorLayout | None:
    """Return the layout of an output for a square input; `other_shape` is for another size."""
    if len(shape) not in (3, 4) or shape[0] != 1:
        return None
    if len(shape) == 3:
        side = math.isqrt(shape[1])
        is_grid = side > 2 and shape[1] - side**2 <= min(_MAX_PREFIX_TOKEN_COUNT, side)
        return "NLC" if is_grid else None
    if len(set(shape[1:])) == 1:
        shape = other_shape
    if shape[2] == shape[3]:
        return "NCHW" if shape[2] > 1 else None
    return "NHWC" if shape[1] == shape[2] > 1 else None


def _convert_to_chw(output: Tensor, layout: TensorLayout) -> Tensor:
    values = output[0]
    if layout == "NLC":
        side = math.isqrt(len(values))
        values = values[-(side**2) :].unflatten(0, (side, side))
    return values if layout == "NCHW" else values.permute(2, 0, 1)


def _run_with_capture(
    model: Model, image: ArrayLike | str | Path, layer: LayerInfo
) -> tuple[Tensor, Tensor, Crop]:
    """Return the output of `layer` as a leaf of the autograd graph, the logits and the crop."""
    network, (input_pixels, crop) = model.get_torch_network(), model.prepare_input(image)
    captured_outputs: list[Tensor] = []

    def capture_output(name: str, output: Tensor) -> Tensor:
        captured_outputs.append(output.detach().requires_grad_())
        # A copy, because the next layer may work in place.
        return captured_outputs[0].clone()

    images = convert_to_network_input(torch.tensor(input_pixels, device=_get_device(network))[None])
    module = _get_root_module(network).get_submodule(layer.name)
    with _hook_modules([(layer.name, module)], capture_output):
        logits = network(images)
    return captured_outputs[0], logits, crop


def _create_map(spec: MapSpec, layer: LayerInfo, values: Tensor, crop: Crop) -> Map:
    spec = replace(spec, title=f"{spec.title} of {layer.name}", space=layer.space)
    shape = crop.shape if layer.space == "frequency" else crop.image_shape
    stages = {1: values.detach().float().cpu().numpy()}
    return Map(spec, stages, shape, None if crop.is_whole_image else crop)


def _get_root_module(network: nn.Module) -> nn.Module:
    """Return an imported module without its adapter, so that its layers keep their names."""
    if isinstance(network, AdaptedNetwork) and isinstance(network.function, nn.Module):
        return network.function
    return network


def _get_device(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.empty(0)).device
