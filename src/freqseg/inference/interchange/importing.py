"""Import of external models. No loader runs code from a model's files."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write_directory
from freqseg.inference.backends.base import ModelSource
from freqseg.inference.interchange.nnunet_directories import (
    compute_nnunet_digest,
    copy_nnunet_files,
    find_nnunet_results,
    inspect_nnunet_directory,
)
from freqseg.inference.interchange.onnx_files import inspect_onnx_file, read_onnx_file
from freqseg.inference.interchange.options import ImportOptions, ModelInspection, Normalization
from freqseg.inference.interchange.smp_directories import (
    SMP_CONFIG_FILE,
    inspect_smp_directory,
    load_smp_network,
)
from freqseg.inference.model import Model
from freqseg.models import (
    CARD_FILE,
    NNUNET_DIRECTORY,
    ONNX_FILE,
    Card,
    find_bundled_models,
    read_card,
    write_card,
)

type ExternalModel = str | os.PathLike[str] | Callable[..., Any]


def is_external_model(source: Any) -> bool:
    """Return whether `source` is for `import_model`, rather than a model with a card."""
    if callable(source):
        return True
    if isinstance(source, str) and source.lower() in find_bundled_models():
        return False
    return _find_inspector(Path(source).expanduser()) is not None


def inspect_model(source: str | os.PathLike[str]) -> ModelInspection:
    """Return what the files of an external model state and omit. This imports no torch."""
    path = Path(source).expanduser()
    if (inspector := _find_inspector(path)) is None:
        raise FreqsegError(
            f"{source}: not an ONNX file or a model directory ({CARD_FILE}, "
            "segmentation_models_pytorch or 2D nnU-Net v2 results)"
        )
    inspect_files, path = inspector
    return inspect_files(path)


def import_model(
    source: ExternalModel,
    out: str | os.PathLike[str] | None = None,
    *,
    size: int | None = None,
    normalization: Normalization | None = None,
    activation: str | None = None,
    classes: Sequence[str] | None = None,
    name: str | None = None,
    device: str = "auto",
) -> Model:
    """Return an external model as a `Model`, and write it to the new model directory `out`.

    `source` is an ONNX file, a segmentation_models_pytorch directory, a 2D nnU-Net v2 results
    directory, or a callable from a float tensor (B, C, size, size) to (B, outputs, H, W). The
    fields of `ImportOptions` that it does not state are required.
    """
    options = ImportOptions(size, normalization, activation, classes)
    if callable(source):
        from freqseg.inference.interchange.callables import adapt_callable, inspect_callable

        card = inspect_callable(source, size).create_card(options)
    else:
        card = inspect_model(source).create_card(options)
    card = card.model_copy(
        update={"name": name or (Path(out).resolve().name if out else card.name)}
    )
    if out is not None:
        return _write_and_load(source, card, Path(out), device)
    if callable(source):
        return _check_model(Model(card, adapt_callable(source, card), device, fast=False))
    temporary_directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    try:
        model = _write_and_load(source, card, Path(temporary_directory.name) / "model", device)
    except BaseException:
        temporary_directory.cleanup()
        raise
    weakref.finalize(model.source, temporary_directory.cleanup)
    return model


def _find_inspector(path: Path) -> tuple[Callable[[Path], ModelInspection], Path] | None:
    """Return the function that inspects `path`, and the file or directory that it takes."""
    if path.is_file() and path.suffix.lower() == ".onnx":
        return inspect_onnx_file, path
    directory = path.parent if path.is_file() and path.suffix in (".json", ".safetensors") else path
    if not directory.is_dir() or (directory / CARD_FILE).exists():
        return None
    if results_directory := find_nnunet_results(directory):
        return inspect_nnunet_directory, results_directory
    return (inspect_smp_directory, directory) if (directory / SMP_CONFIG_FILE).is_file() else None


def _write_and_load(source: ExternalModel, card: Card, directory: Path, device: str) -> Model:
    if directory.exists() and not (directory.is_dir() and not any(directory.iterdir())):
        raise FreqsegError(f"{directory}: exists and is not an empty directory; not overwritten")
    with (
        wrap_errors(directory, "could not be written"),
        atomic_write_directory(directory) as staging,
    ):
        staging.mkdir(exist_ok=True)
        card = _write_model_files(source, card, staging)
        write_card(staging, card)
        # A model that cannot predict leaves no directory.
        _check_model(Model(card, ModelSource(card, staging), device, fast=False))
    card = read_card(directory)
    return Model(card, ModelSource(card, directory), device)


def _write_model_files(source: ExternalModel, card: Card, directory: Path) -> Card:
    """Write the weights to `directory`. Return the card that describes them."""
    if callable(source):
        from freqseg.inference.interchange.callables import trace_callable

        graph, card = trace_callable(source, card)
    else:
        path = (_find_inspector(Path(source).expanduser()) or (None, Path(source)))[1]
        if card.network == "smp":
            from freqseg.models import save_model

            return save_model(directory, card, load_smp_network(path, card))
        if card.network == "nnunet":
            copy_nnunet_files(path, directory / NNUNET_DIRECTORY)
            return card.model_copy(update={"weights_sha256": compute_nnunet_digest(path)})
        graph = read_onnx_file(path)
    contents = graph.SerializeToString()
    (directory / ONNX_FILE).write_bytes(contents)
    return card.model_copy(update={"weights_sha256": hashlib.sha256(contents).hexdigest()})


def _check_model(model: Model) -> Model:
    """Predict once, so that settings that do not fit the network raise during the import."""
    size = model.card.preprocessing.size
    with wrap_errors(model.card.name, f"failed on an input of size {size}"):
        model.segment(np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8))
    return model
