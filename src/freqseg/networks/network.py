"""The interface that every network implements."""

from collections.abc import Callable, Collection
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from freqseg.networks.config import Knockouts
from freqseg.networks.losses import dice_bce_loss

type LazyTensor = Tensor | Callable[[], Tensor]


def evaluate_tensor(value: LazyTensor) -> Tensor:
    return value if isinstance(value, Tensor) else value()


class MapRecorder:
    """The maps that one forward pass records, and the switches that it turns off."""

    def __init__(
        self, requested_names: Collection[str] = (), knockouts: Knockouts = frozenset()
    ) -> None:
        self.knockouts = knockouts
        self.requested_names = frozenset(requested_names)
        self.recorded: dict[str, dict[int, Tensor]] = {}

    @property
    def is_inactive(self) -> bool:
        """Whether the pass is a plain prediction, which a compiled graph may run instead."""
        return not (self.requested_names or self.knockouts)

    def select_branch(
        self, switch_name: str, stage: int, if_on: LazyTensor, if_off: LazyTensor
    ) -> Tensor:
        """Evaluate `if_off` if the switch is knocked out, else `if_on`. Their shapes are equal.

        A traced graph contains both, so neither may modify a shared tensor in place.
        """
        return evaluate_tensor(if_off if (switch_name, stage) in self.knockouts else if_on)

    def record(self, name: str, value: LazyTensor, stage: int = 1) -> None:
        """Store a (B, C, h, w) map; stage 1 is the finest. A callable is evaluated lazily."""
        if name in self.requested_names:
            self.recorded.setdefault(name, {})[stage] = evaluate_tensor(value).detach()


NO_MAPS = MapRecorder()


class Network(nn.Module):
    """Subclasses are built as `Subclass(config, classes, size, pretrained)`."""

    supports_bfloat16: ClassVar[bool] = True
    """Whether its masks stay the same when convolutions and linear layers run in bf16."""
    exclusive_class_count = 0
    """How many of the first outputs share a softmax with the background."""

    def forward(self, images: Tensor, maps: MapRecorder = NO_MAPS) -> Tensor:
        """RGB (B, 3, H, W) from 0 to 1, of any size, to logits (B, classes, H, W).

        The sigmoid of a logit is the probability of its class.
        """
        raise NotImplementedError

    def normalize_logits(self, logits: Tensor) -> Tensor:
        """Convert the logits of exclusive classes so that their sigmoids equal their softmax.

        The background's logit is 0. Subclasses apply this to the output of their head.
        """
        count = self.exclusive_class_count
        if count < 2:
            return logits
        logits = logits.float()
        with_background = functional.pad(logits[:, :count], (0, 0, 0, 0, 0, 1))
        log_probabilities = with_background.log_softmax(dim=1)[:, :count]
        log_complements = (1 - log_probabilities.exp()).clamp(min=1e-6).log()
        return torch.cat([log_probabilities - log_complements, logits[:, count:]], dim=1)

    def loss(self, images: Tensor, targets: Tensor, epoch: int) -> Tensor:
        """The training loss, for targets (B, classes, H, W) from 0 to 1; epochs count from 0."""
        return dice_bce_loss(self(images), targets)

    def stored_state(self) -> dict[str, Tensor]:
        """Return the tensors of a model file: all except those of frozen pretrained encoders."""
        return self.state_dict()

    def move_to_device(self, device: torch.device) -> Self:
        """Move to `device`, with kernels laid out channels last, where convolutions are fastest."""
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.to(memory_format=torch.channels_last)
        return self.to(device)


def convert_to_network_input(images: Tensor) -> Tensor:
    """Convert uint8 (B, H, W, 3) to float (B, 3, H, W) in [0, 1], channels last in memory."""
    return images.permute(0, 3, 1, 2) / 255
