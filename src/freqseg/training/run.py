"""One training run, from data and a recipe to a model directory."""

import csv
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write
from freqseg.inference import CPU_DEVICE, load_model, select_device
from freqseg.models import (
    CARD_FILE,
    WEIGHTS_FILE,
    Card,
    InputDistribution,
    build_card_network,
    find_model,
    read_card,
    save_model,
    write_card,
)
from freqseg.networks import Network
from freqseg.progress import CancellationToken, ignore_progress
from freqseg.training.data import TrainingData
from freqseg.training.distillation import Teachers, read_teacher_cards
from freqseg.training.labelled_datasets import LabelledDataset, read_labelled_dataset
from freqseg.training.lightning_module import SegmentationModule, TrainingProgress
from freqseg.training.optimization import check_frozen_prefixes
from freqseg.training.recipe import Recipe, load_recipe
from freqseg.training.resuming import check_resume_compatibility
from freqseg.training.sampling import check_sampling_weights
from freqseg.training.scoring import score_test_split
from freqseg.training.trainer import fit_module
from freqseg.training.weight_transfer import (
    RECIPE_FILE,
    apply_parent_design,
    inherit_class_names,
    transfer_weights,
)

CHECKPOINT_DIRECTORY = "unfinished"
HISTORY_FILE = "history.csv"


def train(
    data: str | Path | Sequence[str | Path | LabelledDataset],
    recipe: str | Path | Recipe,
    out: str | Path,
    device: str = "auto",
    devices: int = 1,
    on_progress: Callable[[TrainingProgress], object] = ignore_progress,
    make_loop: Callable[..., SegmentationModule] = SegmentationModule,
    selects: bool = True,
    cancelled: CancellationToken | None = None,
) -> Card:
    """Train on studies, exports or directories of images with masks, and write the model to `out`.

    `out` always holds the best model so far, and the same call resumes an interrupted run.
    `selects` is False if `make_loop` keeps its last weights regardless of validation.
    """
    output_directory = Path(out)
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    torch_device = select_device(device)
    checkpoint_directory = output_directory / CHECKPOINT_DIRECTORY
    output_names = (CARD_FILE, WEIGHTS_FILE, HISTORY_FILE, RECIPE_FILE)
    has_outputs = any((output_directory / name).exists() for name in output_names)
    if has_outputs and not checkpoint_directory.exists():
        raise FreqsegError(f"{out}: already holds a finished model; choose another directory")
    datasets = [
        source if isinstance(source, LabelledDataset) else read_labelled_dataset(Path(source))
        for source in ([data] if isinstance(data, str | Path) else data)
    ]
    check_sampling_weights(recipe.sampling, datasets)
    parent_directory = find_model(recipe.start_from) if recipe.start_from else None
    parent = read_card(parent_directory) if parent_directory else None
    teachers = read_teacher_cards(recipe)
    requested_recipe, recipe = recipe, apply_parent_design(recipe, parent) if parent else recipe

    # On the file system of `out`, since the system's temporary directory may be small or in memory.
    candidates = (output_directory, *output_directory.absolute().parents)
    training_data = TrainingData(
        datasets,
        recipe.preprocessing,
        next(directory for directory in candidates if directory.exists()),
        with_boundaries=recipe.outputs.boundary,
        multitask=recipe.multitask,
        cancelled=cancelled,
    )
    recipe = recipe.model_copy(update={"preprocessing": training_data.preprocessing})
    name = output_directory.resolve().name
    card = _create_initial_card(name, recipe, training_data, parent, teachers, selects)
    torch.manual_seed(recipe.seed)
    network = build_card_network(card, pretrained=recipe.pretrained and parent is None)
    check_frozen_prefixes(network, recipe)
    if parent_directory and parent:
        transfer_weights(network, card, parent_directory, parent)

    def save_best_model(best_network: Network, dice: float) -> None:
        best_card = card.model_copy(update={"validation_dice": round(dice, 4)})
        save_model(output_directory, best_card, best_network, recipe.weight_bits)

    network.move_to_device(CPU_DEVICE).train()
    module = make_loop(network, training_data, recipe, save_best_model, on_progress)
    module.cancelled = cancelled
    if recipe.distillation:
        module.teachers = Teachers(recipe.distillation, card.classes)
    plan = {
        "data": training_data.compute_fingerprint(),
        "number of devices": devices,
        "parent model": card.parent,
    }
    if changed_key := check_resume_compatibility(
        checkpoint_directory, requested_recipe, plan, "*.ckpt"
    ):
        raise FreqsegError(
            f"{out}: holds an unfinished run with another {changed_key}; "
            "repeat that run's command to resume it, or choose another directory"
        )
    if not fit_module(module, checkpoint_directory, torch_device, devices):
        raise SystemExit(0)  # Only the first process of a distributed run writes the results.
    model = load_model(output_directory, device)
    scores = score_test_split(model, training_data, teachers)
    final_card = model.card.model_copy(update={"scores": scores})
    write_card(output_directory, final_card)
    _write_history(output_directory / HISTORY_FILE, module.history)
    _write_recipe(output_directory / RECIPE_FILE, recipe, teachers)
    shutil.rmtree(checkpoint_directory)
    return final_card


def _create_initial_card(
    name: str,
    recipe: Recipe,
    data: TrainingData,
    parent: Card | None,
    teachers: Sequence[Card],
    uses_validation: bool,
) -> Card:
    train_indices = data.get_split_indices("train")
    image_counts = np.bincount(data.dataset_indices[train_indices], minlength=len(data.datasets))
    data_sources = [
        source.model_copy(update={"images": int(count)})
        for source, count in zip(data.data_sources, image_counts, strict=True)
    ]
    classes = inherit_class_names(parent.classes if parent else (), data.classes)
    seen_indices = np.flatnonzero(data.splits != "test") if uses_validation else train_indices
    seen_hashes = {data.hashes[index] for index in seen_indices}
    seen_hashes.update(parent.training_hashes if parent else ())
    # The hashes of a multitask teacher are mostly of other tasks, and stay on its own card.
    seen_hashes.update(*(card.training_hashes for card in teachers if card.classes == classes))
    training_images = (data.planes[index, ..., :3] for index in train_indices)
    return Card(
        **recipe.card.model_dump(),
        name=name,
        network=recipe.network,
        config=recipe.create_network_config().model_dump(mode="json"),
        preprocessing=recipe.preprocessing,
        outputs=recipe.outputs,
        classes=classes,
        parent=parent.identity if parent else None,
        teachers=tuple(teacher.identity for teacher in teachers),
        data=tuple(dict.fromkeys([*(parent.data if parent else ()), *data_sources])),
        appearance=InputDistribution.from_images(training_images),
        training_hashes=tuple(sorted(seen_hashes)),
    )


def _write_recipe(path: Path, recipe: Recipe, teachers: Sequence[Card]) -> None:
    # The card identifies the parent and the teachers; their paths would disclose local directories.
    fields = recipe.model_dump(mode="json", exclude={"card", "start_from"}, exclude_defaults=True)
    if teachers:
        fields["distillation"]["teachers"] = [teacher.name for teacher in teachers]
    if "outputs" in fields:
        fields["outputs"]["exclusive"] = recipe.outputs.exclusive
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(yaml.safe_dump(fields, sort_keys=False), encoding="utf-8")


def _write_history(path: Path, history: list[dict[str, Any]]) -> None:
    columns = ["epoch", "loss", "validation_dice", "seconds", "images_per_second"]
    if all(row.get("false_alarm_rate") is not None for row in history):
        columns.append("false_alarm_rate")
    with (
        atomic_write(path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([round(row[column], 4) for column in columns] for row in history)
