"""Configure Lightning: device, precision, processes and the resume checkpoint."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from freqseg.inference import has_native_bfloat16
from freqseg.training.lightning_module import SegmentationModule

CHECKPOINT_NAME = "epoch"


def fit_module(
    module: SegmentationModule, checkpoint_directory: Path, device: torch.device, devices: int
) -> bool:
    """Train `module`, resuming from a checkpoint in `checkpoint_directory` if there is one.

    Lightning starts one process per device. Return True in the first process.
    """
    recipe = module.recipe
    checkpoint_path = checkpoint_directory / f"{CHECKPOINT_NAME}.ckpt"
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        # Advice on loaders, loggers and modes that does not apply to batches held in memory.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index] if device.index is not None and devices == 1 else devices,
            strategy="ddp_find_unused_parameters_true" if devices > 1 else "auto",
            precision=_resolve_precision(recipe.precision, device),
            max_epochs=recipe.epochs,
            gradient_clip_val=recipe.gradient_clip,
            callbacks=[
                ModelCheckpoint(checkpoint_directory, CHECKPOINT_NAME, enable_version_counter=False)
            ],
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        resume_path = checkpoint_path if checkpoint_path.exists() else None
        trainer.fit(module, ckpt_path=resume_path, weights_only=True)
    return trainer.is_global_zero


def _resolve_precision(precision: str, device: torch.device) -> Any:
    if precision != "auto":
        return precision
    if has_native_bfloat16(device):
        return "bf16-mixed"
    return "16-mixed" if device.type == "cuda" else "32-true"
