"""A 2D nnU-Net v2 results directory, such as Dataset001_X/nnUNetTrainer__nnUNetPlans__2d."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import compute_file_digest
from freqseg.inference.interchange.options import ImportOptions, ModelInspection
from freqseg.models import Card, Outputs, Preprocessing

PLANS_FILE = "plans.json"
_DATASET_FILE = "dataset.json"
_CHECKPOINT_PATTERNS = ("fold_*/checkpoint_final.safetensors", "fold_*/checkpoint_final.pth")


def find_nnunet_results(directory: Path) -> Path | None:
    """Return `directory` if it holds a trained model, or its only 2D subdirectory that does."""
    if (directory / PLANS_FILE).is_file():
        return directory
    candidates = [path.parent for path in directory.glob(f"*__2d/{PLANS_FILE}")]
    return candidates[0] if len(candidates) == 1 else None


def inspect_nnunet_directory(directory: Path) -> ModelInspection:
    with wrap_errors(directory, "not a readable nnU-Net v2 results directory"):
        plans, dataset = (
            json.loads((directory / name).read_bytes()) for name in (PLANS_FILE, _DATASET_FILE)
        )
        configuration = _resolve_configuration(directory, plans["configurations"])
        channel_count = len(dataset["channel_names"])
        _check_configuration(directory, configuration, channel_count)
        name, classes = plans["dataset_name"], _list_class_names(directory, dataset["labels"])
        median_size = round(max(configuration["median_image_size_in_voxels"]))
        is_in_pixels = all(spacing == 1 for spacing in configuration["spacing"])
    folds = sorted(
        {path.parent.name.removeprefix("fold_") for path in _list_checkpoints(directory)}
    )
    if not folds:
        raise FreqsegError(f"{directory}: has no fold_*/checkpoint_final; finish the training")
    # As in nnU-Net, the model trained on all cases is not averaged with the folds.
    config = {
        "channel_count": channel_count,
        "folds": [fold for fold in folds if fold != "all"] or folds,
    }
    if not is_in_pixels:
        # The model expects a physical scale, which an array of pixels does not have.
        return ModelInspection(
            name,
            "nnunet",
            config,
            ImportOptions(classes=classes),
            ImportOptions(size=median_size),
            required=("size", "classes"),
        )
    card = Card(
        name=name,
        network="nnunet",
        config=config,
        preprocessing=Preprocessing(size=max(32, *configuration["patch_size"]), resize=False),
        outputs=Outputs(exclusive=True),
        classes=classes,
    )
    return ModelInspection(name, "nnunet", config, card=card)


def compute_nnunet_digest(directory: Path) -> str:
    digests = (compute_file_digest(path) for path in _list_model_files(directory))
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def copy_nnunet_files(directory: Path, target_directory: Path) -> None:
    for path in _list_model_files(directory):
        target_path = target_directory / path.relative_to(directory)
        target_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target_path)


def _list_checkpoints(directory: Path) -> list[Path]:
    return sorted(path for pattern in _CHECKPOINT_PATTERNS for path in directory.glob(pattern))


def _list_model_files(directory: Path) -> list[Path]:
    return [directory / PLANS_FILE, directory / _DATASET_FILE, *_list_checkpoints(directory)]


def _resolve_configuration(directory: Path, configurations: dict[str, Any]) -> dict[str, Any]:
    """Return the configuration that the directory's name ends with, with its inherited fields."""
    _, separator, name = directory.resolve().name.rpartition("__")
    remaining = dict(configurations)
    configuration = dict(remaining.pop(name if separator and name in remaining else "2d"))
    while parent_name := configuration.pop("inherits_from", None):
        configuration = remaining.pop(parent_name) | configuration
    return configuration


def _check_configuration(
    directory: Path, configuration: dict[str, Any], channel_count: int
) -> None:
    if len(configuration["patch_size"]) != 2:
        raise FreqsegError(
            f"{directory}: only 2D is supported, got patch_size {configuration['patch_size']}"
        )
    if channel_count not in (1, 3):
        raise FreqsegError(f"{directory}: the model must have 1 or 3 channels, got {channel_count}")
    if "CTNormalization" in configuration["normalization_schemes"]:
        raise FreqsegError(
            f"{directory}: CTNormalization requires Hounsfield units; models get 8-bit images"
        )


def _list_class_names(directory: Path, labels: dict[str, Any]) -> tuple[str, ...]:
    if any(isinstance(value, list) for value in labels.values()):
        raise FreqsegError(f"{directory}: region-based labels overlap, which a mask cannot hold")
    names = [name for name in labels if name != "ignore" and int(labels[name]) > 0]
    return tuple(sorted(names, key=lambda name: int(labels[name])))
