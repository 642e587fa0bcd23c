"""The registry of backends, and the choice of the fastest one for a model and a device."""

import logging
import pkgutil

from freqseg.errors import FreqsegError, format_error
from freqseg.inference.backends.base import Backend, ModelSource
from freqseg.inference.backends.hardware import has_cpu_bfloat16, has_gpu_driver
from freqseg.inference.backends.onnx_backend import has_readable_weights
from freqseg.inference.backends.onnx_session import find_gpu_provider
from freqseg.models import WEIGHTS_FILE, Card

BACKENDS = {
    "onnx": "freqseg.inference.backends.onnx_backend:OnnxBackend",
    "torch": "freqseg.inference.backends.torch_backend:TorchBackend",
    "eager": "freqseg.inference.backends.torch_backend:EagerTorchBackend",
    "onnx-file": "freqseg.inference.backends.onnx_file_backend:OnnxFileBackend",
    "nnunet": "freqseg.inference.backends.nnunet_backend:NnUNetBackend",
    "adapted": "freqseg.inference.backends.adapted_backend:AdaptedBackend",
}
"""Name to "module:Class", so that only the selected backend's libraries are imported."""
_BACKEND_BY_IMPORTED_NETWORK = {"onnx": "onnx-file", "nnunet": "nnunet", "adapted": "adapted"}
_SCAN_NETWORKS = {"freqmamba", "rpfeanet"}
"""On a GPU, only torch has a fused kernel for their selective scan."""
_MIN_BFLOAT16_WEIGHT_BYTES = 30 * 2**20
"""From this size of weights, matrix products dominate, and torch in bf16 is faster."""


def has_torch_network(card: Card) -> bool:
    return card.network not in _BACKEND_BY_IMPORTED_NETWORK


def create_backend(source: ModelSource, device: str = "auto", name: str = "auto") -> Backend:
    """Return the backend `name` for `source` on `device`; for "auto", the fastest."""
    card, device = source.card, device.lower()
    if name not in ("auto", *BACKENDS):
        raise FreqsegError(f"backend must be auto or one of {', '.join(BACKENDS)}, got {name!r}")
    if not has_torch_network(card):
        name = _BACKEND_BY_IMPORTED_NETWORK[card.network]
    elif name in _BACKEND_BY_IMPORTED_NETWORK.values():
        raise FreqsegError(f"backend {name!r} cannot run {card.name}, a {card.network_title}")
    if name != "auto":
        return _instantiate_backend(name, source, device)
    if _prefers_onnx(source) and (backend := _try_onnx_backend(source, device)):
        return backend
    return _instantiate_backend("torch", source, device)


def get_unused_gpu_warning() -> str:
    """Return one line if the machine has a GPU that torch cannot use, else ""."""
    if not has_gpu_driver():
        return ""
    from freqseg.inference.backends.devices import describe_unusable_gpu

    return describe_unusable_gpu()


def _instantiate_backend(name: str, source: ModelSource, device: str) -> Backend:
    return pkgutil.resolve_name(BACKENDS[name])(source, device)


def _prefers_onnx(source: ModelSource) -> bool:
    if source.directory is None or not has_readable_weights(source.card):
        return False
    if source.card.network == "fewshot":  # Tracing takes longer than the update that made it.
        return False
    weights_path = source.directory / WEIGHTS_FILE
    byte_count = weights_path.stat().st_size if weights_path.is_file() else 0
    byte_count += 10**6 * sum(source.card.create_network_config().downloads().values())
    return not (byte_count > _MIN_BFLOAT16_WEIGHT_BYTES and has_cpu_bfloat16())


def _try_onnx_backend(source: ModelSource, device: str) -> Backend | None:
    """Return the ONNX backend, unless it fails or only torch can use the requested GPU."""
    has_provider = find_gpu_provider(device) is not None
    skips_provider = has_provider and source.card.network in _SCAN_NETWORKS
    if (skips_provider or not has_provider) and not _resolves_to_cpu(device):
        return None
    try:
        backend = _instantiate_backend("onnx", source, "cpu" if skips_provider else device)
    except FreqsegError as error:
        source.get_network()  # Raises for damaged files, which torch cannot run either.
        logging.getLogger(__name__).warning("Running with torch: %s", format_error(error))
        return None
    return backend if backend.device != "cpu" or _resolves_to_cpu(device) else None


def _resolves_to_cpu(device: str) -> bool:
    if device != "auto" or not has_gpu_driver():
        return device in ("auto", "cpu")
    from freqseg.inference.backends.devices import select_device

    return select_device(device).type == "cpu"
