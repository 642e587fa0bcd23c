"""The torch backends: the network as it was trained, or an optimised copy of it."""

import copy
from collections.abc import Callable, Collection, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter, functional

from freqseg.inference.backends.base import ModelSource, Prediction
from freqseg.inference.backends.devices import get_device_name, select_device
from freqseg.inference.backends.hardware import is_out_of_memory
from freqseg.inference.backends.optimization import OptimizedNetwork
from freqseg.models import ExtraView
from freqseg.networks import Knockouts, MapRecorder, convert_to_network_input, resize_like

type NetworkFunction = Callable[[Tensor, MapRecorder], Tensor]

_FLIP_AXES = {"horizontal": (3,), "vertical": (2,)}
_MAX_GPU_BATCH_SIZE = 32
_GPU_BYTES_PER_PIXEL = 8192
"""A generous estimate of the activations' memory per input pixel."""


def predict_probabilities(
    network: NetworkFunction, pixels: Tensor, views: Sequence[ExtraView], recorder: MapRecorder
) -> Tensor:
    """Map uint8 (B, H, W, 3) to float32 (B, outputs, H, W), averaged with the extra `views`.

    This is also the function that is traced to ONNX.
    """
    images = convert_to_network_input(pixels)
    total = network(images, recorder).float().sigmoid()
    for view in views:
        axes = _FLIP_AXES.get(view.flip)
        view_images = images.flip(axes) if axes else images
        if view.size:
            view_images = functional.interpolate(view_images, view.size, mode="bilinear")
        logits = network(view_images, type(recorder)((), recorder.knockouts))
        probabilities = resize_like(logits.float().sigmoid(), images)
        total = total + (probabilities.flip(axes) if axes else probabilities)
    return total / (1 + len(views)) if views else total


class EagerTorchBackend:
    """Runs the source's own module in fp32, so its hooks and later changes apply."""

    runs_torch_module = True

    def __init__(self, source: ModelSource, device: str) -> None:
        self._source, self._device = source, select_device(device)
        self.device, self.device_name = str(self._device), get_device_name(self._device)
        self.batch_size = _select_batch_size(self._device, source.card.preprocessing.size)
        source.get_network()

    def predict(
        self,
        images: np.ndarray,
        map_names: Collection[str] = (),
        knockouts: Knockouts = frozenset(),
    ) -> Prediction:
        recorder = MapRecorder(map_names, knockouts)
        try:
            network = self._get_network()
            with torch.inference_mode():
                pixels = torch.from_numpy(images).to(self._device)
                views = self._source.card.outputs.extra_views
                probabilities = predict_probabilities(network, pixels, views, recorder)
                maps = {
                    name: {stage: _convert_to_array(stages[stage]) for stage in sorted(stages)}
                    for name, stages in recorder.recorded.items()
                }
                return Prediction(_convert_to_array(probabilities), maps)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, the traceback no longer holds the activations.
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
        raise MemoryError(f"{self.device_name} is out of memory")

    def _get_network(self) -> NetworkFunction:
        return self._source.get_network().move_to_device(self._device)


class TorchBackend(EagerTorchBackend):
    """Runs a copy with folded batch norms, and with bf16 and CUDA graphs where available."""

    _optimized_network: OptimizedNetwork | None = None

    def _get_network(self) -> NetworkFunction:
        if self._optimized_network is None:
            network = self._source.get_network()
            # The copy shares the weights until they are moved or folded, so running out of memory
            # in between leaves the original intact.
            shared_parameters = {
                id(parameter): Parameter(parameter.data, requires_grad=False)
                for parameter in network.parameters()
            }
            network_copy = copy.deepcopy(network, shared_parameters)
            self._optimized_network = OptimizedNetwork(network_copy, self._device)
        return self._optimized_network


def _select_batch_size(device: torch.device, input_size: int) -> int:
    """On CUDA, return the largest power of two that fits a quarter of the memory; else 1."""
    if device.type != "cuda":
        return 1
    budget = torch.cuda.get_device_properties(device).total_memory // 4
    image_count = budget // (_GPU_BYTES_PER_PIXEL * input_size**2)
    return min(_MAX_GPU_BATCH_SIZE, 2 ** max(0, image_count.bit_length() - 1))


def _convert_to_array(tensor: Tensor) -> np.ndarray:
    return tensor.float().contiguous().cpu().numpy()
