"""Train a list of models, in this process or on a dask.distributed cluster."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.models import CARD_FILE
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.training import LabelledDataset, Recipe

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 120
_POLL_INTERVAL_SECONDS = 0.5
# Training seeds torch's global generator, so the threads of one worker must take turns.
_TRAINING_LOCK = threading.Lock()


@dataclass(frozen=True)
class TrainingJob:
    title: str
    dataset: LabelledDataset
    recipe: Recipe
    directory: Path
    """The model directory. Its parent exists."""
    device: str

    @property
    def is_finished(self) -> bool:
        from freqseg.training import CHECKPOINT_DIRECTORY

        has_checkpoint = (self.directory / CHECKPOINT_DIRECTORY).exists()
        return (self.directory / CARD_FILE).exists() and not has_checkpoint


def run_training_jobs(
    jobs: Sequence[TrainingJob],
    scheduler: str | None,
    on_progress: ProgressCallback,
    cancelled: CancellationToken | None,
) -> None:
    """Start or resume the unfinished `jobs`, on the cluster at `scheduler` if one is given."""
    jobs = [job for job in jobs if not job.is_finished]
    if scheduler and jobs:
        _run_on_cluster(jobs, scheduler, on_progress, cancelled)
        return
    for job in jobs:
        _run_job(job, on_progress, cancelled)


def _run_job(
    job: TrainingJob,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> None:
    # Imported here, because Lightning is slow to import and only recipes require it.
    from freqseg.training import train

    if not job.directory.parent.is_dir():
        raise FreqsegError(f"{job.directory.parent}: every worker must see the output directory")
    with _TRAINING_LOCK:
        if not job.is_finished:
            train(
                [job.dataset],
                job.recipe,
                job.directory,
                job.device,
                on_progress=lambda progress: on_progress(
                    Progress(progress.done, stage=f"Training {job.title}")
                ),
                cancelled=cancelled,
            )


def _run_on_cluster(
    jobs: Sequence[TrainingJob],
    scheduler: str,
    on_progress: ProgressCallback,
    cancelled: CancellationToken | None,
) -> None:
    from distributed import Client, wait

    with wrap_errors(scheduler, "no dask scheduler responds at this address"):
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    with client, client.as_current(), wrap_errors(scheduler, "training failed"):
        # A key per directory attaches a repeated command to jobs that are still running.
        pending_futures = {
            client.submit(_run_job, job, key=f"freqseg-train-{job.directory}") for job in jobs
        }
        while pending_futures:
            raise_if_cancelled(cancelled)
            on_progress(
                Progress(len(jobs) - len(pending_futures), len(jobs), "Training on the cluster")
            )
            client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
            with suppress(TimeoutError):
                finished_futures, pending_futures = wait(
                    pending_futures, _POLL_INTERVAL_SECONDS, "FIRST_COMPLETED"
                )
                client.gather(list(finished_futures))
