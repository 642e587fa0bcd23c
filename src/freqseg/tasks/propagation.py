"""The task of a `MonitoredWorker` that propagates masks through a stack."""

from functools import partial
from pathlib import Path

from freqseg.inference import STOP_FILE, write_worker_progress
from freqseg.study import Study, StudyPropagationResult, propagate_in_study
from freqseg.tasks.prediction import get_cached_model


def run_propagation(
    model_key: tuple[str, str, str] | None,
    study_directory: Path,
    path: Path,
    frames: range,
    ipc_directory: Path,
) -> StudyPropagationResult:
    """`model_key` holds the arguments of `get_cached_model`. A STOP_FILE cancels the task."""
    return propagate_in_study(
        Study(study_directory),
        path,
        frames,
        get_cached_model(*model_key) if model_key else None,
        partial(write_worker_progress, ipc_directory),
        (ipc_directory / STOP_FILE).exists,
    )
