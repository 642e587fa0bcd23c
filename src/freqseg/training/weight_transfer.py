"""What a run inherits from its parent model: network config, classes and weights."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.metrics import match_classes
from freqseg.models import Card, read_weights
from freqseg.networks import Network, build_network
from freqseg.study import DEFAULT_CLASS_NAME
from freqseg.training.recipe import Recipe, list_bundled_recipes, load_recipe

RECIPE_FILE = "trained-with.yaml"
_OPTIONAL_STEPS = ("crop_to_field", "inpaint_overlays")


def find_model_recipe(directory: Path, card: Card) -> Recipe | None:
    """Return the recipe in a model's `directory`, or else the bundled one of the same name."""
    if (directory / RECIPE_FILE).is_file():
        return load_recipe(directory / RECIPE_FILE)
    return load_recipe(card.name) if card.name in list_bundled_recipes() else None


def apply_parent_design(recipe: Recipe, parent: Card) -> Recipe:
    """Return `recipe` with the network, preprocessing and outputs that it takes from `parent`."""
    steps = {name: True for name in _OPTIONAL_STEPS if getattr(recipe.preprocessing, name)}
    # The complete config overrides every field of the preset.
    overrides = {
        "network": parent.network,
        "settings": parent.create_network_config().model_dump(mode="json") | recipe.settings,
        "preprocessing": parent.preprocessing.model_copy(update=steps),
    }
    if recipe.outputs == Recipe.model_fields["outputs"].default:
        overrides["outputs"] = parent.outputs
    recipe = recipe.model_copy(update=overrides)
    with wrap_errors(parent.name, f"the recipe's settings do not apply to {parent.network_title}"):
        recipe.create_network_config()
    return recipe


def inherit_class_names(parent_classes: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Return `classes` with each default name replaced by the parent's name for that label."""
    if len(classes) < len(parent_classes):
        return tuple(classes)
    names = list(classes)
    for index, name in enumerate(parent_classes):
        if classes[index] in (DEFAULT_CLASS_NAME, f"class {index + 1}") and name not in classes:
            names[index] = name
    return tuple(names)


def transfer_weights(network: Network, card: Card, parent_directory: Path, parent: Card) -> None:
    """Load the parent's weights into the network of `card`, so that matched classes keep their
    logits."""
    weights = read_weights(parent_directory, parent)
    if card.create_network_config() != parent.create_network_config():
        _check_settings_fit(card, parent, weights)
    state = network.stored_state()
    parent_index_by_index = match_classes(parent.output_names, card.output_names)
    parent_count, count = len(parent.output_names), len(card.output_names)
    reference_state, reference_count = state, count
    if parent_count == count and any(
        child_index != parent_index for child_index, parent_index in parent_index_by_index.items()
    ):
        # Only a network with another output count reveals which axes run over the outputs.
        reference_count = count + 1
        reference_state = _build_initial_state(card, reference_count)
    for name in state.keys() & weights.keys():
        source, reference = weights[name].to(state[name].dtype), reference_state[name]
        axes = [axis for axis in range(source.ndim) if source.shape[axis] != reference.shape[axis]]
        if not axes:
            continue
        [axis] = axes
        added_rows = reference.shape[axis] - source.shape[axis]
        rows_per_class = added_rows // (reference_count - parent_count)
        # A new class is randomly initialized as an output, and has no influence as an input.
        weights[name] = state[name].clone() if axis == 0 else torch.zeros_like(state[name])
        _copy_class_rows(
            source.movedim(axis, 0),
            weights[name].movedim(axis, 0),
            parent_count,
            rows_per_class,
            parent_index_by_index,
        )
    network.load_state_dict(weights, strict=False)


def _build_initial_state(card: Card, output_count: int) -> dict[str, Tensor]:
    config = card.create_network_config()
    return build_network(config, output_count, card.preprocessing.size).stored_state()


def _check_settings_fit(card: Card, parent: Card, parent_weights: dict[str, Tensor]) -> None:
    """Raise if the config of `card` needs a tensor that `parent_weights` lacks."""
    parent_config = dict(parent.create_network_config())
    keys = [key for key, value in card.create_network_config() if parent_config[key] != value]
    for name, tensor in _build_initial_state(card, len(parent.output_names)).items():
        if name not in parent_weights or parent_weights[name].shape != tensor.shape:
            raise FreqsegError(
                f"{parent.name}: has no weights for {name} with the recipe's settings "
                f"({', '.join(keys)}); remove those settings or start_from"
            )


def _copy_class_rows(
    source: Tensor,
    target: Tensor,
    source_class_count: int,
    rows_per_class: int,
    source_index_by_index: dict[int, int],
) -> None:
    """Copy the shared rows and the rows of matched classes from `source` to `target`.

    Shared rows come first. The rest are one block of classes, or two, such as the real and the
    imaginary parts of their spectra.
    """
    shared_count = len(source) - rows_per_class * source_class_count
    target[:shared_count] = source[:shared_count]
    block_count = min(rows_per_class, 2)
    shape = (block_count, -1, rows_per_class // block_count)
    source_rows, target_rows = (
        rows[shared_count:].unflatten(0, shape) for rows in (source, target)
    )
    target_rows[:, list(source_index_by_index)] = source_rows[
        :, list(source_index_by_index.values())
    ]
