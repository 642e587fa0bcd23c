"""Reading a model's weights without torch."""

import hashlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.models.card import WEIGHTS_FILE, Card

SCALE_SUFFIX = ":scale"
"""Appended to the name of an int8 kernel, it names the kernel's float32 scales."""


def read_verified_file(path: Path, card: Card | None) -> bytes:
    """Return the contents of `path`. Raise if their digest is not `card.weights_sha256`."""
    contents = path.read_bytes()
    if card and card.weights_sha256 not in (None, hashlib.sha256(contents).hexdigest()):
        raise FreqsegError(f"{path}: damaged; its checksum differs from the model card's")
    return contents


def read_weight_arrays(directory: Path, card: Card | None = None) -> dict[str, np.ndarray]:
    """Return the tensors of the weights file by name, with all real values as float32."""
    path = directory / WEIGHTS_FILE
    with wrap_errors(path, "not a readable weights file"):
        arrays = safetensors.numpy.load(read_verified_file(path, card))
        for name in [name for name in arrays if name + SCALE_SUFFIX in arrays]:
            arrays[name] = arrays[name] * arrays.pop(name + SCALE_SUFFIX)
    return {
        name: array.astype(np.float32) if array.dtype.kind == "f" else array.copy()
        for name, array in arrays.items()
    }
