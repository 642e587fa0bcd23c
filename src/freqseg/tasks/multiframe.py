"""The task of a `MonitoredWorker` that segments a stack or a slide."""

from pathlib import Path
from typing import Any, Literal

from freqseg.inference import STOP_FILE, segment_slide, segment_stack, write_worker_progress
from freqseg.progress import Progress
from freqseg.tasks.prediction import get_cached_model


def segment_stack_or_slide(
    model_key: tuple[str, str, str],
    kind: Literal["stack", "slide"],
    path: Path,
    output_path: Path,
    frames_or_region: Any,
    ipc_directory: Path,
    channels: tuple[int, ...] | None = None,
    window: tuple[float, float] | None = None,
) -> list[str]:
    """Segment frames of a stack or a region of a slide into `output_path`. Return the warnings.

    `model_key` holds the arguments of `get_cached_model`. A STOP_FILE in `ipc_directory` cancels
    the task; completed frames and blocks stay saved.
    """
    warnings: list[str] = []
    segment_file = segment_slide if kind == "slide" else segment_stack
    segment_file(
        get_cached_model(*model_key),
        path,
        output_path,
        frames_or_region,
        replace=True,
        progress=lambda done, total: write_worker_progress(ipc_directory, Progress(done, total)),
        notify=warnings.append,
        cancelled=(ipc_directory / STOP_FILE).exists,
        channels=channels,
        window=window,
    )
    return warnings
