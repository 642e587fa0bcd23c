"""The Lightning module: batches, the learning rate, weight averaging and validation."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from freqseg.networks import Network, convert_to_network_input
from freqseg.progress import CancellationToken, Progress, raise_if_cancelled
from freqseg.training.augmentation import augment_batch
from freqseg.training.data import IGNORED_PLANE_VALUE, TrainingData
from freqseg.training.depthwise import optimize_depthwise_convolutions
from freqseg.training.distillation import Teachers
from freqseg.training.loss_tracking import LossTracker
from freqseg.training.optimization import (
    apply_stochastic_depth,
    compute_learning_rate,
    create_optimizer,
    migrate_optimizer_state,
)
from freqseg.training.recipe import Recipe
from freqseg.training.sampling import draw_epoch_indices
from freqseg.training.validation import sum_validation_metrics


@dataclass(frozen=True, kw_only=True)
class TrainingProgress(Progress):
    """The state of a run after a batch or, with `validation_dice`, after an epoch."""

    epoch: int
    """1-based."""
    loss: float
    """The mean over this epoch so far."""
    seconds: float
    images_per_second: float
    validation_dice: float | None = None
    """The mean over the validation images that contain an object."""
    false_alarm_rate: float | None = None
    """The marked fraction of the validation images without an object; None if there are none."""


class SegmentationModule(LightningModule):
    """Random numbers depend only on the seed, the epoch and the batch index, so a run that is
    resumed from an epoch's checkpoint equals an uninterrupted one."""

    def __init__(
        self,
        network: Network,
        data: TrainingData,
        recipe: Recipe,
        on_best: Callable[[Network, float], None],
        on_progress: Callable[[TrainingProgress], object],
    ) -> None:
        super().__init__()
        self.network = network
        self.average = copy.deepcopy(network).requires_grad_(False)
        optimize_depthwise_convolutions(network)
        if recipe.stochastic_depth:
            apply_stochastic_depth(network, recipe.stochastic_depth)
        for name, parameter in network.named_parameters():
            if name.startswith(recipe.frozen):
                parameter.requires_grad_(False)
        self.data = data
        self.recipe = recipe
        self.on_best = on_best
        self.on_progress = on_progress
        self.teachers: Teachers | None = None
        self.cancelled: CancellationToken | None = None
        self.history: list[dict[str, Any]] = []
        self.completed_fraction = 0.0
        self._false_alarm_rate: float | None = None
        # Checkpoints omit frozen encoders.
        self.strict_loading = False

    def train_dataloader(self) -> DataLoader[np.ndarray]:
        generator = np.random.default_rng([self.recipe.seed, self.current_epoch])
        indices = draw_epoch_indices(self.data, self.recipe.sampling, generator)
        # Wrapping around fills the last batch, so that every process takes equally many steps.
        process_count = self.trainer.world_size
        batch_size = max(2, min(self.recipe.batch_size, len(indices)))
        step_count = math.ceil(len(indices) / (batch_size * process_count))
        batch_indices = np.resize(indices, (step_count, process_count, batch_size))
        return self.create_loader(batch_indices[:, self.global_rank])

    def create_loader(self, batch_indices: np.ndarray) -> DataLoader[np.ndarray]:
        """Return a loader of the planes for each row of `batch_indices`, (steps, batch size)."""
        planes = self._planes
        index_rows: Any = list(torch.tensor(batch_indices, device=planes.device))
        return DataLoader(
            index_rows,
            batch_size=None,
            collate_fn=lambda indices: planes[indices],
            pin_memory=planes.is_cpu and self.device.type == "cuda",
        )

    @cached_property
    def _planes(self) -> Tensor:
        """`data.planes`, on a CUDA device if they take at most a third of its free memory."""
        planes = torch.from_numpy(self.data.planes)
        free_bytes = torch.cuda.mem_get_info(self.device)[0] if self.device.type == "cuda" else 0
        return planes.to(self.device) if 3 * planes.nbytes < free_bytes else planes

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return create_optimizer(self.network, self.recipe)

    def on_train_start(self) -> None:
        if self.teachers:
            self.teachers.move_to_device(self.device)
        resumed_seconds = self.history[-1]["seconds"] if self.history else 0
        self._training_start_time = time.perf_counter() - resumed_seconds

    def on_train_epoch_start(self) -> None:
        self._epoch_start_time = time.perf_counter()
        self._losses = LossTracker(self.device)
        self._image_count = 0
        self._averaged_weights, self._current_weights = [
            [tensor for tensor in network.stored_state().values() if tensor.is_floating_point()]
            for network in (self.average, self.network)
        ]

    def on_train_batch_start(self, batch: Tensor, batch_idx: int) -> None:
        raise_if_cancelled(self.cancelled)
        seeds = [self.recipe.seed, self.current_epoch, batch_idx, self.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(seeds).generate_state(1)[0]))
        step_count = self.recipe.epochs * self.trainer.num_training_batches
        fraction = (self.global_step + 0.5) / step_count
        if self.recipe.minutes:
            # The processes' clocks differ, and their learning rates must not.
            seconds = self.trainer.strategy.broadcast(self._get_elapsed_seconds())
            fraction = max(fraction, seconds / (60 * self.recipe.minutes))
        self.completed_fraction = min(fraction, 1)
        self.trainer.should_stop = fraction >= 1
        learning_rate = compute_learning_rate(self.recipe, self.completed_fraction)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = learning_rate * group["rate_factor"]

    def training_step(self, batch: Tensor, batch_idx: int) -> Tensor:
        images, targets = self._unpack_batch(batch)
        if (size := self._get_image_size()) < images.shape[-1]:
            images = functional.interpolate(images, size, mode="bilinear")
            targets = functional.interpolate(targets, size, mode="bilinear")
        images, targets = augment_batch(images, targets, self.recipe.augmentation)
        if self.data.has_ignored_pixels:
            targets = self._fill_ignored_targets(images, targets[:, :-1], targets[:, -1:])
        if self.teachers:
            targets = self.teachers.soften_targets(images, targets)
        return self.network.loss(images, targets, self.current_epoch)

    def on_train_batch_end(self, outputs: Any, batch: Tensor, batch_idx: int) -> None:
        self._losses.add_loss(outputs["loss"])
        self._image_count += len(batch) * self.trainer.world_size
        # The decay starts low, so that the average soon loses the random initialization.
        decay = min(self.recipe.averaging, self.global_step / (self.global_step + 9))
        torch._foreach_lerp_(self._averaged_weights, self._current_weights, 1 - decay)
        self._report_progress(self._get_progress())

    def on_train_epoch_end(self) -> None:
        progress = self._get_progress()
        dice = self._compute_validation_dice()
        progress = replace(
            progress,
            validation_dice=dice,
            false_alarm_rate=self._false_alarm_rate,
            loss=self._losses.mean_loss,
            seconds=self._get_elapsed_seconds(),
        )
        self.history.append(vars(progress))
        penalty = self.recipe.false_alarm_weight
        scores = [
            row["validation_dice"] - penalty * (row.get("false_alarm_rate") or 0)
            for row in self.history
        ]
        epochs_since_best = len(scores) - 1 - np.argmax(scores)
        if epochs_since_best == 0 and self.trainer.is_global_zero:
            self.on_best(self.average, dice)
        self._report_progress(progress)
        if self.recipe.patience and epochs_since_best >= self.recipe.patience:
            self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored_state = self.network.stored_state()
        checkpoint["history"] = self.history
        checkpoint["state_dict"] = {
            name: tensor
            for name, tensor in checkpoint["state_dict"].items()
            if name.partition(".")[2] in stored_state
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]
        [state] = checkpoint["optimizer_states"]
        if "rate_factor" not in state["param_groups"][0]:
            state = migrate_optimizer_state(state, self.network, self.recipe)
            checkpoint["optimizer_states"] = [state]

    @torch.no_grad()
    def _fill_ignored_targets(self, images: Tensor, targets: Tensor, is_ignored: Tensor) -> Tensor:
        """Use the averaged network's prediction as the target of ignored pixels.

        Unlike a masked loss, this also works for losses on a spectrum or on a distance map.
        """
        return targets.lerp(self.average.eval()(images).float().sigmoid(), is_ignored)

    def _get_image_size(self) -> int:
        """Return the current image size of progressive resizing."""
        full_size = self.data.planes.shape[1]
        first_size = self.recipe.first_size or full_size
        return first_size + 32 * int(1.5 * self.completed_fraction * (full_size - first_size) / 32)

    def _unpack_batch(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Convert uint8 planes (B, H, W, 4 or 5) to images and targets (B, outputs, H, W).

        If the data has ignored pixels, the targets have a last channel that marks them.
        """
        labels = torch.arange(1, len(self.data.classes) + 1, device=batch.device).view(1, -1, 1, 1)
        planes = batch.permute(0, 3, 1, 2)
        channels = [planes[:, 3:4] == labels, planes[:, 4:] > 0]
        if self.data.has_ignored_pixels:
            channels.append(planes[:, 3:4] == IGNORED_PLANE_VALUE)
        targets = torch.cat(channels, dim=1)
        return convert_to_network_input(batch[..., :3]), targets.float()

    @torch.no_grad()
    def _compute_validation_dice(self) -> float:
        """Return the averaged network's validation Dice, and update the false alarm rate.

        If no validation image has an object, return the fraction that is left unmarked.
        """
        self.average.eval()
        indices = self.data.get_split_indices("val")[self.global_rank :: self.trainer.world_size]
        class_count, exclusive = len(self.data.classes), self.recipe.outputs.exclusive
        totals = torch.zeros(4, device=self.device)
        for start in range(0, len(indices), self.recipe.batch_size):
            planes = self._planes[indices[start : start + self.recipe.batch_size]]
            images, targets = self._unpack_batch(planes.to(self.device))
            logits = self.average(images)[:, :class_count]
            if self.data.has_ignored_pixels:
                logits = logits.masked_fill(targets[:, -1:] > 0, -math.inf)
            totals += sum_validation_metrics(logits, targets[:, :class_count], exclusive)
        totals = torch.as_tensor(self.trainer.strategy.reduce(totals, reduce_op="sum"))
        dice_sum, positive_count, false_alarm_count, negative_count = totals.tolist()
        self._false_alarm_rate = false_alarm_count / negative_count if negative_count else None
        if not positive_count:
            return 1 - false_alarm_count / negative_count
        return dice_sum / positive_count

    def _get_elapsed_seconds(self) -> float:
        return time.perf_counter() - self._training_start_time

    def _get_progress(self) -> TrainingProgress:
        return TrainingProgress(
            self.completed_fraction,
            epoch=self.current_epoch + 1,
            loss=self._losses.mean_loss,
            seconds=self._get_elapsed_seconds(),
            images_per_second=self._image_count / (time.perf_counter() - self._epoch_start_time),
        )

    def _report_progress(self, progress: TrainingProgress) -> None:
        if self.trainer.is_global_zero:
            self.on_progress(progress)
