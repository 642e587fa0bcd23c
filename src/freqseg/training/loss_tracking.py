"""Track an epoch's mean loss without making the host wait for a CUDA device."""

import torch
from torch import Tensor

from freqseg.errors import FreqsegError

_MAX_CONSECUTIVE_NONFINITE = 10


class LossTracker:
    """On CUDA the values are copied asynchronously, so they may lag by a few steps."""

    def __init__(self, device: torch.device) -> None:
        self._is_cuda = device.type == "cuda"
        self._step_count = 0
        self._loss_sum = torch.zeros((), device=device)
        self._nonfinite_count = torch.zeros((), device=device)
        self._host_values = torch.zeros(2, pin_memory=self._is_cuda)

    @property
    def mean_loss(self) -> float:
        return float(self._host_values[0])

    def add_loss(self, loss: Tensor) -> None:
        """Add one step's loss. Raise if the last 10 were all NaN or infinite."""
        self._step_count += 1
        self._loss_sum += loss.detach()
        self._nonfinite_count = (self._nonfinite_count + 1) * ~loss.isfinite()
        values = torch.stack([self._loss_sum / self._step_count, self._nonfinite_count])
        self._host_values.copy_(values, non_blocking=self._is_cuda)
        if self._host_values[1] >= _MAX_CONSECUTIVE_NONFINITE:
            raise FreqsegError("The loss is no longer a number; lower the recipe's learning rate")
