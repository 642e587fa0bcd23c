"""Fine-tuning in a worker process, with progress and cancellation through files."""

import time
from contextlib import suppress
from pathlib import Path

from freqseg.finetuning import (
    FineTuningProgress,
    FineTuningResult,
    FineTuningSettings,
    fine_tune,
    write_fine_tuning_progress,
)
from freqseg.inference import STOP_FILE
from freqseg.progress import Cancelled
from freqseg.study import Study

_REPORT_INTERVAL_SECONDS = 0.3


def run_fine_tuning_task(
    study: Study,
    model_directory: Path | None,
    output_directory: Path,
    device: str,
    settings: FineTuningSettings,
    ipc_directory: Path,
) -> FineTuningResult | None:
    """Publish progress in `ipc_directory`. Return None if a stop file there cancelled the run."""
    last_report_time = 0.0

    def report_progress(progress: FineTuningProgress) -> None:
        nonlocal last_report_time
        if time.monotonic() - last_report_time > _REPORT_INTERVAL_SECONDS:
            last_report_time = time.monotonic()
            write_fine_tuning_progress(ipc_directory, progress)

    with suppress(Cancelled):
        return fine_tune(
            study,
            model_directory,
            output_directory,
            device,
            report_progress,
            (ipc_directory / STOP_FILE).exists,
            on_warning=lambda warning: None,  # The GUI has asked before it started the run.
            **settings.model_dump(),
        )
    return None
