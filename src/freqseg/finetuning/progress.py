"""The progress of a fine-tuning run, and its transfer between processes. Imports no torch."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from freqseg.filesystem import atomic_write
from freqseg.progress import Progress

_PROGRESS_FILE = "fine-tuning-progress.json"


class TrainingCurvePoint(BaseModel):
    seconds: float
    loss: float
    validation_dice: float | None = None
    """None until the epoch has ended."""


@dataclass(frozen=True)
class FineTuningProgress(Progress):
    remaining_seconds: float | None = None
    """The estimated remaining training time; None in the other stages."""
    curve: tuple[TrainingCurvePoint, ...] = ()
    """One point per finished epoch, followed by the current epoch."""
    baseline_dice: float | None = None
    """The old model's validation Dice, if the validation set is unbiased for it."""


_ADAPTER = TypeAdapter(FineTuningProgress)


def write_fine_tuning_progress(directory: Path, progress: FineTuningProgress) -> None:
    """Publish `progress` in `directory`. The update is skipped if Windows has locked the file."""
    with suppress(PermissionError), atomic_write(directory / _PROGRESS_FILE) as temporary_path:
        temporary_path.write_bytes(_ADAPTER.dump_json(progress))


def read_fine_tuning_progress(directory: Path) -> FineTuningProgress | None:
    """Return the last published progress, or None if the file is missing or being replaced."""
    with suppress(OSError, ValueError):
        return _ADAPTER.validate_json((directory / _PROGRESS_FILE).read_bytes())
    return None
