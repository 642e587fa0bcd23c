"""Jobs and runners. Reading, inference and writing overlap, in bounded memory."""

from __future__ import annotations

import hashlib
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import batched
from typing import TYPE_CHECKING, Any, Protocol

from freqseg.errors import FreqsegError
from freqseg.inference.result import Result
from freqseg.models import Card
from freqseg.progress import CancellationToken, Cancelled, raise_if_cancelled

if TYPE_CHECKING:
    from freqseg.inference.model import Model

type SegmentFunction = Callable[..., list[Result]]
"""`Model.segment` of the runner's model, for a list of images."""
type CountCallback = Callable[[int, int], None]
"""Called with the completed count and the total count."""

_BATCHES_PER_JOB = 4
_FINGERPRINT_FIELDS = {"network", "config", "preprocessing", "outputs", "classes", "weights_sha256"}


class Job(Protocol):
    """A picklable unit of work."""

    def load_input(self) -> Any: ...

    def run_inference(self, segment: SegmentFunction, loaded_input: Any) -> Any: ...


class Runner(ABC):
    """Runs jobs with the model of `card`, in this process or on a cluster."""

    card: Card
    job_size: int = 1
    """The number of single-frame images to put in one job."""

    @abstractmethod
    def run_jobs[AnyJob: Job](
        self, jobs: Iterable[AnyJob], reader_count: int, cancelled: CancellationToken | None
    ) -> Generator[tuple[AnyJob, Any]]:
        """Yield each job with its output or its FreqsegError, in any order."""

    @property
    def fingerprint(self) -> str:
        """A digest of the card fields that affect a mask; random if the weights have no digest."""
        if self.card.weights_sha256 is None:
            return uuid.uuid4().hex
        fields = self.card.model_dump_json(include=_FINGERPRINT_FIELDS)
        return hashlib.sha256(fields.encode()).hexdigest()[:32]


class LocalRunner(Runner):
    """Segments two batches at once, so that no core waits for resizing or for a slower stream."""

    def __init__(self, model: Model) -> None:
        self.model, self.card = model, model.card
        self.job_size = model.batch_size * (_BATCHES_PER_JOB if model.batch_size > 1 else 1)

    def run_jobs[AnyJob: Job](
        self, jobs: Iterable[AnyJob], reader_count: int, cancelled: CancellationToken | None
    ) -> Generator[tuple[AnyJob, Any]]:
        def iter_batches(images: list[Any]) -> Iterator[list[Any]]:
            for batch in batched(images, self.model.batch_size, strict=False):
                raise_if_cancelled(cancelled)
                yield list(batch)

        def segment_unless_cancelled(
            images: list[Any], *arguments: Any, **options: Any
        ) -> list[Result]:
            def segment_batch(batch: list[Any]) -> list[Result]:
                return self.model.segment(batch, *arguments, **options)

            batches = iter_batches(images)
            results_by_batch = (
                segment_pool.map(segment_batch, batches, buffersize=2)
                if self.model.batch_size > 1
                else map(segment_batch, batches)
            )
            return [result for results in results_by_batch for result in results]

        with ThreadPoolExecutor(reader_count) as pool, ThreadPoolExecutor(2) as segment_pool:
            for job, loaded_input in pool.map(_load_job_input, jobs, buffersize=reader_count):
                raise_if_cancelled(cancelled)
                yield job, _run_loaded_job(job, loaded_input, segment_unless_cancelled)


def get_runner(model: Model | Runner) -> Runner:
    return model if isinstance(model, Runner) else LocalRunner(model)


def run_job(job: Job, segment: SegmentFunction) -> Any:
    """Return the output of `job`, or its FreqsegError. Other exceptions propagate."""
    return _run_loaded_job(*_load_job_input(job), segment)


def run_and_save_jobs[AnyJob: Job](
    runner: Runner,
    jobs: Iterable[AnyJob],
    save_output: Callable[[AnyJob, Any], None],
    on_finished: Callable[[AnyJob, FreqsegError | None], None],
    cancelled: CancellationToken | None = None,
    thread_count: int = 1,
) -> None:
    """Run `jobs` and save their outputs, with `thread_count` readers and as many writers.

    `on_finished` and `cancelled` are called on the caller's thread, `cancelled` before each
    batch.
    """

    def save_or_return_error(job: AnyJob, output: Any) -> FreqsegError | None:
        if isinstance(output, FreqsegError):
            return output
        try:
            save_output(job, output)
        except FreqsegError as error:
            return error
        return None

    pending_writes: deque[tuple[AnyJob, Future[FreqsegError | None]]] = deque()

    def drain_writes(max_pending_count: int) -> None:
        while pending_writes and (
            len(pending_writes) > max_pending_count or pending_writes[0][1].done()
        ):
            job, future = pending_writes.popleft()
            on_finished(job, future.result())

    with (
        ThreadPoolExecutor(thread_count) as pool,
        closing(runner.run_jobs(jobs, thread_count, cancelled)) as outputs,
    ):
        for job, output in outputs:
            pending_writes.append((job, pool.submit(save_or_return_error, job, output)))
            drain_writes(thread_count + 1)
        drain_writes(0)


def _load_job_input[AnyJob: Job](job: AnyJob) -> tuple[AnyJob, Any]:
    try:
        return job, job.load_input()
    except FreqsegError as error:
        return job, _copy_error(error)


def _run_loaded_job(job: Job, loaded_input: Any, segment: SegmentFunction) -> Any:
    if isinstance(loaded_input, FreqsegError):
        return loaded_input
    try:
        return job.run_inference(segment, loaded_input)
    except Cancelled:
        raise
    except FreqsegError as error:
        return _copy_error(error)


def _copy_error(error: FreqsegError) -> FreqsegError:
    """Return a picklable copy without the traceback, whose frames would keep pixels alive."""
    return FreqsegError(str(error))
