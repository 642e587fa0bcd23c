"""model.safetensors: a network's trained tensors, in float16 or with int8 kernels."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write
from freqseg.models.card import WEIGHTS_FILE, Card, write_card
from freqseg.models.weight_files import SCALE_SUFFIX, read_weight_arrays
from freqseg.networks import Network, build_network

# Smaller kernels, including depthwise ones, save little space and lose the most accuracy.
_MIN_QUANTIZED_FAN_IN = 64


def save_model(directory: Path, card: Card, network: Network, weight_bits: int = 16) -> Card:
    """Write a model directory. Return `card` with the checksum of the weights."""
    checksum = write_weights(directory, network, weight_bits)
    card = card.model_copy(update={"weights_sha256": checksum})
    write_card(directory, card)
    return card


def write_weights(directory: Path, network: Network, weight_bits: int = 16) -> str:
    """Write the weights file and return its SHA-256.

    With `weight_bits=8`, large kernels are stored as int8 with one scale per output channel.
    """
    tensors = {}
    for name, tensor in network.stored_state().items():
        tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        is_kernel = name.endswith(".weight") and tensor.ndim > 1
        if weight_bits == 8 and is_kernel and tensor[0].numel() >= _MIN_QUANTIZED_FAN_IN:
            tensors[name], tensors[name + SCALE_SUFFIX] = _quantize_kernel(tensor)
        else:
            tensors[name] = _convert_for_storage(name, tensor)
    contents = safetensors.torch.save(tensors)
    with atomic_write(directory / WEIGHTS_FILE) as temporary_path:
        temporary_path.write_bytes(contents)
    return hashlib.sha256(contents).hexdigest()


def _quantize_kernel(kernel: Tensor) -> tuple[Tensor, Tensor]:
    """Return int8 values and the float32 scales that restore them."""
    scales = kernel.abs().amax(tuple(range(1, kernel.ndim)), keepdim=True).clamp(min=1e-20) / 127
    return (kernel / scales).round().to(torch.int8).contiguous(), scales.contiguous()


def _convert_for_storage(name: str, tensor: Tensor) -> Tensor:
    # Variances span more orders of magnitude than float16 has.
    if not tensor.is_floating_point() or name.endswith("running_var"):
        return tensor
    float16_tensor = tensor.half()
    return float16_tensor if float16_tensor.isfinite().all() else tensor


def read_weights(directory: Path, card: Card) -> dict[str, Tensor]:
    arrays = read_weight_arrays(directory, card)
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def build_card_network(card: Card, pretrained: bool = False) -> Network:
    """Build the untrained network that `card` describes."""
    network = build_network(
        card.create_network_config(), len(card.output_names), card.preprocessing.size, pretrained
    )
    network.exclusive_class_count = len(card.classes) if card.outputs.exclusive else 0
    return network


def load_network(directory: Path, card: Card) -> Network:
    """Return the network of `card` with the weights in `directory`, on the CPU in eval mode."""
    tensors = read_weights(directory, card)
    network = build_card_network(card)
    if mismatches := _get_tensor_shapes(tensors) ^ _get_tensor_shapes(network.stored_state()):
        raise FreqsegError(
            f"{directory / WEIGHTS_FILE}: does not fit the network on its card, "
            f"starting with {min(mismatches)[0]}"
        )
    network.load_state_dict(tensors, strict=False)
    return network.eval()


def _get_tensor_shapes(tensors: Mapping[str, Tensor]) -> set[tuple[str, tuple[int, ...]]]:
    return {(name, tuple(tensor.shape)) for name, tensor in tensors.items()}
