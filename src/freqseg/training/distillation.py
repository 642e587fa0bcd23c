"""Knowledge distillation: mix the predictions of trained models into the targets."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.errors import FreqsegError
from freqseg.models import Card, find_model, load_network, read_card
from freqseg.networks import resize_like
from freqseg.training.recipe import Distillation, Recipe


def read_teacher_cards(recipe: Recipe) -> list[Card]:
    sources = recipe.distillation.teachers if recipe.distillation else ()
    return [read_card(find_model(source)) for source in sources]


class Teachers:
    """Frozen networks. Not a module, so that checkpoints and `train()` do not affect them."""

    def __init__(self, distillation: Distillation, classes: Sequence[str]) -> None:
        self._weight = distillation.weight
        self._networks = nn.ModuleList()
        self._input_sizes: list[int] = []
        self._output_indices: list[list[int]] = []
        for source in distillation.teachers:
            directory = find_model(source)
            card = read_card(directory)
            if missing_classes := set(classes) - set(card.classes):
                raise FreqsegError(
                    f"{source}: the teacher has no class {min(missing_classes)!r}; "
                    f"it has {', '.join(card.classes)}"
                )
            self._networks.append(load_network(directory, card).move_to_device(torch.device("cpu")))
            self._input_sizes.append(card.preprocessing.size)
            self._output_indices.append([card.classes.index(name) for name in classes])

    def move_to_device(self, device: torch.device) -> None:
        self._networks.requires_grad_(False).to(device)

    @torch.no_grad()
    def soften_targets(self, images: Tensor, targets: Tensor) -> Tensor:
        """Return `targets` with the teachers' mean probability mixed into the class channels."""
        predictions = []
        for network, size, indices in zip(
            self._networks, self._input_sizes, self._output_indices, strict=True
        ):
            logits = network(functional.interpolate(images, size, mode="bilinear"))
            # Indexing with a list would copy it to the device and synchronize.
            logits = torch.stack([logits[:, index] for index in indices], dim=1)
            predictions.append(resize_like(logits.float(), targets).sigmoid())
        mean = torch.stack(predictions).mean(dim=0)
        class_count = mean.shape[1]
        soft_targets = targets[:, :class_count].lerp(mean, self._weight)
        return torch.cat([soft_targets, targets[:, class_count:]], dim=1)
