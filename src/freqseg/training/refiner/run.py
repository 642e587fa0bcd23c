"""Train the refiner. Each prediction determines the next prompt, so there are no epochs."""

import copy
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor
from torch.nn import functional

from freqseg.filesystem import atomic_write
from freqseg.inference import has_native_bfloat16, select_device
from freqseg.models import write_weights
from freqseg.networks import Refiner, convert_to_network_input
from freqseg.training.data import TrainingData
from freqseg.training.refiner.episode_pool import (
    BATCH_SIZE,
    advance_worker_episodes,
    initialize_worker,
)

_LEARNING_RATE = 2e-3
_WARMUP_STEPS = 100
_CHECKPOINT_INTERVAL_STEPS = 250


def train_refiner(
    data: TrainingData,
    sampling_weights: Sequence[float],
    output_directory: Path,
    steps: int,
    device: str = "auto",
    report: Callable[[str], None] = print,
    worker_count: int = 1,
    minutes: float = math.inf,
) -> None:
    """Train on the train split, with one of `sampling_weights` per data set. The same call resumes.

    Each of `worker_count` processes simulates 16 prompts per step. The learning rate schedule is
    shortened to fit `minutes`.
    """
    torch_device = select_device(device)
    network = _create_pretrained_refiner().move_to_device(torch_device).train()
    average = copy.deepcopy(network)
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)
    components: dict[str, Any] = {"network": network, "average": average, "optimizer": optimizer}
    checkpoint_path, first_step = output_directory / "unfinished.pt", 0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, torch_device)
        first_step = checkpoint["step"]
        for name, component in components.items():
            component.load_state_dict(checkpoint[name])
    averaged_weights, current_weights = [
        [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
        for module in (average, network)
    ]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(_create_worker(data, sampling_weights, first_step + index))
            for index in range(worker_count)
        ]
        # With two batches in flight, simulation overlaps with the training step.
        pending = deque(
            [worker.submit(advance_worker_episodes, None) for worker in workers] for _ in range(2)
        )
        losses, start_time = [], time.perf_counter()
        for step in range(first_step + 1, steps + 1):
            seconds = time.perf_counter() - start_time
            fraction = min(1, max(step / steps, seconds / (60 * minutes)))
            factor = min(1, step / _WARMUP_STEPS) * (1 + math.cos(math.pi * fraction)) / 2
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * factor
            batches = [future.result() for future in pending.popleft()]
            inputs, targets, removes = (
                torch.from_numpy(np.concatenate(arrays)).to(torch_device)
                for arrays in zip(*batches, strict=True)
            )
            with torch.autocast(
                torch_device.type, torch.bfloat16, enabled=has_native_bfloat16(torch_device)
            ):
                logits = network(convert_to_network_input(inputs))[:, 0]
            loss = _compute_loss(logits, convert_to_network_input(targets), removes)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            torch._foreach_lerp_(averaged_weights, current_weights, max(0.004, 9 / (step + 9)))
            worker_logits = logits.detach().cpu().split(BATCH_SIZE)
            losses.append(loss.item())
            pending.append(
                [
                    worker.submit(advance_worker_episodes, chunk.numpy())
                    for worker, chunk in zip(workers, worker_logits, strict=True)
                ]
            )
            if step % _CHECKPOINT_INTERVAL_STEPS == 0 or fraction == 1:
                write_weights(output_directory, average)
                state = {name: component.state_dict() for name, component in components.items()}
                with atomic_write(checkpoint_path) as temporary_path:
                    torch.save(state | {"step": step}, temporary_path)
                report(f"Step {step} of {steps}: loss {np.mean(losses):.4f} after {seconds:.0f} s")
                losses = []
            if fraction == 1:
                break
    checkpoint_path.unlink()


def _create_worker(
    data: TrainingData, sampling_weights: Sequence[float], seed: int
) -> ProcessPoolExecutor:
    """Return a single-process executor that holds an episode pool."""
    is_used = (data.splits == "train") & ~data.is_negative
    image_counts = np.bincount(data.dataset_indices, is_used)
    weights = is_used * (np.array(sampling_weights) / image_counts)[data.dataset_indices]
    arguments = (np.asarray(data.planes), weights / weights.sum(), seed)
    return ProcessPoolExecutor(1, initializer=initialize_worker, initargs=arguments)


def _compute_loss(logits: Tensor, targets: Tensor, removes: Tensor) -> Tensor:
    """Return cross-entropy on the whole mask plus soft IoU on the error that was prompted."""
    truth, prompted_error, is_editable = targets.unbind(1)
    change = torch.where(removes.view(-1, 1, 1), -logits, logits).sigmoid() * is_editable
    intersection = (change * prompted_error).sum(dim=(1, 2))
    union = (change + prompted_error).sum(dim=(1, 2)) - intersection
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, truth)
    return 3 * cross_entropy + (1 - (intersection + 1) / (union + 1)).mean()


def _create_pretrained_refiner() -> Refiner:
    """Return a refiner whose first layers have ResNet-18's weights, which are in the same order."""
    network = Refiner()
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True)
    source_layers = [resnet.get_submodule(name) for name in ("conv1", "bn1", "layer1", "layer2")]
    target_layers = torch.nn.ModuleList([network.stem, network.fine, network.middle])
    tensors = torch.nn.ModuleList(source_layers).state_dict().values()
    target_layers.load_state_dict(dict(zip(target_layers.state_dict(), tensors, strict=True)))
    network.stem.requires_grad_(False)
    return network
