"""The Lightning module for fine-tuning: fixed-length epochs and interpolation with the parent."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

import numpy as np
from torch import Tensor, nn
from torch.utils.data import DataLoader

from freqseg.finetuning.plan import FineTuningPlan
from freqseg.networks import Network
from freqseg.training import Recipe, SegmentationModule, TrainingData, TrainingProgress

BATCHES_PER_EPOCH = 16
"""Independent of the case count, so an interruption loses at most this many batches."""


class FineTuningModule(SegmentationModule):
    """Saves the weights of every epoch: on few validation cases, the best epoch is mostly noise."""

    def __init__(
        self,
        plan: FineTuningPlan,
        network: Network,
        data: TrainingData,
        recipe: Recipe,
        save_weights: Callable[[Network, float], None],
        on_progress: Callable[[TrainingProgress], None],
    ) -> None:
        super().__init__(network, data, recipe, lambda network, dice: None, on_progress)
        self.save_weights = save_weights
        self.plan = plan
        self._initial_weights = [tensor.clone() for tensor in self._get_averaged_weights()]

    def train_dataloader(self) -> DataLoader[np.ndarray]:
        """Return this epoch's slice of an infinite sequence of permutations of the cases."""
        indices = self.data.get_split_indices("train")
        sample_count = BATCHES_PER_EPOCH * self.recipe.batch_size
        first_pass, offset = divmod(self.current_epoch * sample_count, len(indices))
        permutations = [
            np.random.default_rng([self.recipe.seed, first_pass + pass_index]).permutation(indices)
            for pass_index in range((offset + sample_count) // len(indices) + 1)
        ]
        samples = np.concatenate(permutations)[offset : offset + sample_count]
        return self.create_loader(samples.reshape(BATCHES_PER_EPOCH, -1))

    def on_train_start(self) -> None:
        if self.plan.has_validation_baseline:
            with self._interpolate_weights(1):
                self.plan.baseline_dice = super()._compute_validation_dice()
        if self.plan.preserves_parent:
            # Running statistics of a few patients would overwrite those of the parent's data.
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        super().on_train_start()

    def _compute_validation_dice(self) -> float:
        initial_fraction = self.plan.settings.keep if self.plan.preserves_parent else 0
        with self._interpolate_weights(initial_fraction):
            dice = super()._compute_validation_dice()
            self.save_weights(self.average, dice)
        return dice

    def _get_averaged_weights(self) -> list[Tensor]:
        tensors = self.average.stored_state().values()
        return [tensor for tensor in tensors if tensor.is_floating_point()]

    @contextmanager
    def _interpolate_weights(self, initial_fraction: float) -> Generator[None]:
        """Temporarily mix `initial_fraction` of the initial weights into the averaged network."""
        weights = self._get_averaged_weights()
        trained_weights = [tensor.clone() for tensor in weights]
        for tensor, initial_tensor in zip(weights, self._initial_weights, strict=True):
            tensor.lerp_(initial_tensor.to(tensor.device), initial_fraction)
        yield
        for tensor, trained_tensor in zip(weights, trained_weights, strict=True):
            tensor.copy_(trained_tensor)
