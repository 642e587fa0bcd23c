"""Apply a recipe to a network: frozen weights, stochastic depth, optimizer and learning rate."""

import math
from typing import Any

import torch
from timm.layers import DropPath
from torch import Tensor

from freqseg.errors import FreqsegError
from freqseg.networks import Network
from freqseg.training.recipe import Recipe

_DROP_PATH_ATTRIBUTES = ("drop_path", "drop_path1", "drop_path2")


def check_frozen_prefixes(network: Network, recipe: Recipe) -> None:
    """Raise if a prefix in `recipe.frozen` matches no parameter of `network`."""
    names = [name for name, _ in network.named_parameters()]
    for prefix in recipe.frozen:
        if not any(name.startswith(prefix) for name in names):
            modules = ", ".join(dict.fromkeys(name.partition(".")[0] for name in names))
            raise FreqsegError(
                f"frozen: no weight starts with {prefix!r}; the modules are {modules}"
            )


def apply_stochastic_depth(network: Network, max_probability: float) -> None:
    """Skip timm's residual blocks in training, with a probability that rises with depth."""
    blocks = [
        module
        for module in network.modules()
        if any(hasattr(module, attribute) for attribute in _DROP_PATH_ATTRIBUTES)
    ]
    if not blocks:
        raise FreqsegError("stochastic_depth requires a timm encoder with residual blocks")
    for depth, block in enumerate(blocks, start=1):
        for attribute in _DROP_PATH_ATTRIBUTES:
            if hasattr(block, attribute):
                setattr(block, attribute, DropPath(max_probability * depth / len(blocks)))


def create_optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Return an optimizer whose groups have a "rate_factor" on the recipe's learning rate."""
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate_factor = recipe.encoder_rate if name.startswith("encoder.") else 1
            is_kernel = parameter.ndim > 1 and name.rpartition(".")[2].startswith("weight")
            decays = is_kernel or recipe.weight_decay_scope == "all"
            groups.setdefault((rate_factor, recipe.weight_decay * decays), []).append(parameter)
    optimizer_class = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
    return optimizer_class(
        [
            {"params": parameters, "rate_factor": rate_factor, "weight_decay": weight_decay}
            for (rate_factor, weight_decay), parameters in groups.items()
        ],
        # Lightning does not clip the gradients of a fused optimizer.
        foreach=bool(recipe.gradient_clip),
        fused=not recipe.gradient_clip,
    )


def migrate_optimizer_state(
    state: dict[str, Any], network: Network, recipe: Recipe
) -> dict[str, Any]:
    """Regroup the `state` of a checkpoint whose parameter groups differ only in learning rate."""
    old_optimizer = create_optimizer(
        network, recipe.model_copy(update={"weight_decay_scope": "all"})
    )
    parameters = [tensor for group in old_optimizer.param_groups for tensor in group["params"]]
    optimizer = create_optimizer(network, recipe)
    optimizer.state.update(
        {parameters[index]: moments for index, moments in state["state"].items()}
    )
    return optimizer.state_dict()


def compute_learning_rate(recipe: Recipe, completed_fraction: float) -> float:
    learning_rate = recipe.learning_rate
    if completed_fraction < recipe.warmup:
        learning_rate *= completed_fraction / recipe.warmup
    if recipe.schedule == "cosine":
        learning_rate *= (1 + math.cos(math.pi * completed_fraction)) / 2
    return learning_rate
