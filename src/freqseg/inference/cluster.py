"""A runner on a dask.distributed cluster. Workers read the inputs; the client writes outputs."""

import logging
import os
import tempfile
import threading
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, cast

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from freqseg.errors import FreqsegError, format_error, wrap_errors
from freqseg.inference.execution.jobs import Job, Runner, run_job
from freqseg.inference.loading import load_model
from freqseg.inference.model import Model
from freqseg.models import (
    Card,
    find_model,
    list_model_files,
    read_card,
)
from freqseg.networks import ENCODER_DIRECTORY_VARIABLE
from freqseg.progress import CancellationToken, raise_if_cancelled

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 120
_POLL_INTERVAL_SECONDS = 1
_QUEUED_JOBS_PER_THREAD = 3
_MODEL_DIRECTORY, _ENCODERS_DIRECTORY = "model", "encoders"


class _ModelPlugin(WorkerPlugin):
    """Sends a model's files to every worker, including those that join or restart later."""

    def __init__(self, paths: dict[str, Path], device: str) -> None:
        """`paths` maps a file's path on the worker, below a temporary directory, to the file."""
        self.name = f"freqseg-{uuid.uuid4().hex}"
        self.files = {name: path.read_bytes() for name, path in paths.items()}
        self.device = device

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)

    def teardown(self, worker: Any) -> None:
        self._directory.cleanup()

    def get_model(self) -> Model:
        """Return the worker's model, loading it on the first call."""
        with self._lock:
            if self._model is None:
                self._model = self._load_model(Path(self._directory.name))
                get_worker().log_event("freqseg", "model loaded")
            return self._model

    def _load_model(self, directory: Path) -> Model:
        for name, contents in self.files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(contents)
        with _use_encoder_directory(directory / _ENCODERS_DIRECTORY):
            return load_model(directory / _MODEL_DIRECTORY, self.device)


@contextmanager
def _use_encoder_directory(directory: Path) -> Iterator[None]:
    """Point FREQSEG_ENCODERS to `directory`, if it exists."""
    previous_value = os.environ.get(ENCODER_DIRECTORY_VARIABLE, "")
    os.environ[ENCODER_DIRECTORY_VARIABLE] = (
        str(directory) if directory.exists() else previous_value
    )
    try:
        yield
    finally:
        os.environ[ENCODER_DIRECTORY_VARIABLE] = previous_value


def _list_files_to_send(client: Client, model_directory: Path, card: Card) -> dict[str, Path]:
    """Return the model's files, and its frozen encoders unless every worker has them."""
    paths = {
        f"{_MODEL_DIRECTORY}/{path.relative_to(model_directory).as_posix()}": path
        for path in list_model_files(model_directory)
    }
    config = card.create_network_config()
    if config.downloads():
        missing_by_worker = client.run(config.find_missing_downloads)
        if not missing_by_worker or any(missing_by_worker.values()):
            encoder_paths = config.fetch_downloads()
            paths |= {f"{_ENCODERS_DIRECTORY}/{name}": path for name, path in encoder_paths.items()}
    return paths


def _run_on_worker(plugin_name: str, job: Job) -> Any:
    plugin = cast(_ModelPlugin, get_worker().plugins[plugin_name])
    return run_job(job, plugin.get_model().segment)


class ClusterRunner(Runner):
    def __init__(self, client: Client, model_directory: Path, device: str = "auto") -> None:
        self.client = client
        self.card = read_card(model_directory)
        plugin = _ModelPlugin(_list_files_to_send(client, model_directory, self.card), device)
        self.plugin_name = plugin.name
        client.register_plugin(plugin, name=plugin.name)

    def run_jobs[AnyJob: Job](
        self, jobs: Iterable[AnyJob], reader_count: int, cancelled: CancellationToken | None
    ) -> Generator[tuple[AnyJob, Any]]:
        pending_jobs = iter(jobs)
        job_by_future: dict[Any, AnyJob] = {}
        finished_futures: SimpleQueue[Any] = SimpleQueue()
        thread_count = polls_without_workers = 0
        last_poll_time = -inf
        try:
            while True:
                raise_if_cancelled(cancelled)
                if monotonic() - last_poll_time > _POLL_INTERVAL_SECONDS:
                    thread_count, last_poll_time = self._count_worker_threads(), monotonic()
                    polls_without_workers = 0 if thread_count else polls_without_workers + 1
                if polls_without_workers * _POLL_INTERVAL_SECONDS > WORKER_TIMEOUT_SECONDS:
                    raise FreqsegError(
                        f"{self._address}: the cluster had no workers for "
                        f"{WORKER_TIMEOUT_SECONDS} s"
                    )
                max_job_count = max(2, _QUEUED_JOBS_PER_THREAD * thread_count)
                while len(job_by_future) < max_job_count and (job := next(pending_jobs, None)):
                    task = partial(_run_on_worker, self.plugin_name, job)
                    future = self.client.submit(task, pure=False)
                    future.add_done_callback(finished_futures.put)
                    job_by_future[future] = job
                if not job_by_future:
                    return
                try:
                    future = finished_futures.get(timeout=_POLL_INTERVAL_SECONDS)
                except Empty:
                    continue
                yield job_by_future.pop(future), self._get_job_result(future)
        finally:
            with suppress(Exception):
                self.client.cancel(list(job_by_future))

    @property
    def _address(self) -> str:
        return str(getattr(self.client.scheduler, "address", "The scheduler"))

    def _count_worker_threads(self) -> int:
        with wrap_errors(self._address, "the connection to the scheduler was lost"):
            return sum(self.client.nthreads().values())

    def _get_job_result(self, future: Any) -> Any:
        try:
            return future.result(timeout=WORKER_TIMEOUT_SECONDS)
        except KilledWorker:
            return FreqsegError("every worker that ran it died, possibly out of memory")
        except Exception as error:
            raise FreqsegError(f"{self._address}: {format_error(error)}") from error


@contextmanager
def on_cluster(address: str, model: str | Path, device: str = "auto") -> Iterator[ClusterRunner]:
    """Connect to the scheduler at `address`, and yield a runner to pass in place of a model."""
    model_directory = find_model(model)
    # The client also raises every connection error that it logs.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    with wrap_errors(address, "no dask scheduler responds at this address"):
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    with client:
        with wrap_errors(address, "could not send the model; is napari-freqseg on every worker?"):
            runner = ClusterRunner(client, model_directory, device)
        try:
            yield runner
        finally:
            with suppress(Exception):
                client.unregister_worker_plugin(runner.plugin_name)
