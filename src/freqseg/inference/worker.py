"""Worker processes for networks, so that the caller imports no torch and survives their crash."""

import itertools
import os
import pkgutil
import queue
import tempfile
import threading
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import loky
import psutil

from freqseg.errors import FreqsegError, format_error
from freqseg.memory import suspend_gc_and_freeze
from freqseg.progress import Progress

STOP_FILE = "stop"
_PROGRESS_FILE = "progress"
_NICENESS_INCREMENT = 5


class Priority(IntEnum):
    """Jobs with a lower value run first."""

    CLOSING = 0
    INTERACTIVE = 1
    BACKGROUND = 2


class Worker:
    """One process that runs one job at a time, in order of priority and then of submission.

    The process starts with the first job, and again after a crash. loky starts it without
    importing the caller's main module, so scripts need no main guard.
    """

    def __init__(self) -> None:
        self.pid: int | None = None
        self._pool: loky.ProcessPoolExecutor | None = None
        self._jobs: queue.PriorityQueue[tuple[int, int, Any]] = queue.PriorityQueue()
        self._sequence_numbers = itertools.count()
        self._is_closed = False
        threading.Thread(target=self._dispatch_jobs, name="freqseg-worker", daemon=True).start()

    def submit(
        self, task: str, *arguments: Any, priority: Priority = Priority.INTERACTIVE
    ) -> Future[Any]:
        """Queue a call of `task`, a "module:function" name such as those in `freqseg.tasks`.

        A job that has not started can be cancelled through the returned future.
        """
        future: Future[Any] = Future()
        self._jobs.put((priority, next(self._sequence_numbers), (future, task, arguments)))
        return future

    def kill_process(self) -> None:
        """Abort the running job by killing the process. The next job starts a new process."""
        if self.pid is not None:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.pid).kill()

    def close(self) -> None:
        self._is_closed = True
        self._jobs.put((Priority.CLOSING, next(self._sequence_numbers), None))
        self.kill_process()

    def _dispatch_jobs(self) -> None:
        while (job := self._jobs.get()[2]) is not None:
            future, task, arguments = job
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(self._ensure_pool().submit(_run_task, task, arguments).result())
            except BrokenExecutor:
                self._shut_down_pool()
                future.set_exception(
                    FreqsegError("The model stopped unexpectedly. Your edits are safe; try again")
                )
            except Exception as error:
                future.set_exception(error)
        self._shut_down_pool()

    def _ensure_pool(self) -> loky.ProcessPoolExecutor:
        """Return a live pool. Replace a process that died while idle, so that no job fails."""
        if self._pool is not None:
            try:
                self._pool.submit(os.getpid).result()
            except BrokenExecutor:
                self._shut_down_pool()
        if self._pool is None:
            self._pool = loky.ProcessPoolExecutor(
                1,
                initializer=_initialize_worker,
                initargs=[os.getpid()],
                # loky would treat a loaded model as a leak and restart the process after each job.
                env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
            )
            self.pid = self._pool.submit(os.getpid).result()
            if self._is_closed:
                self.kill_process()
        return self._pool

    def _shut_down_pool(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, kill_workers=True)
        self._pool = self.pid = None


class MonitoredWorker(Worker):
    """A worker for one long job, which writes its progress to `ipc_directory`.

    The job's cancellation token is `(ipc_directory / STOP_FILE).exists`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._temporary_directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.ipc_directory = Path(self._temporary_directory.name)

    def read_progress(self) -> Progress | None:
        """Return the job's last `write_worker_progress`; None before or during the write."""
        with suppress(OSError, ValueError):
            done, total = (self.ipc_directory / _PROGRESS_FILE).read_text().split()
            return Progress(float(done), float(total))
        return None

    def request_cancellation(self) -> None:
        (self.ipc_directory / STOP_FILE).touch()

    def close(self) -> None:
        super().close()
        self._temporary_directory.cleanup()


def write_worker_progress(ipc_directory: Path, progress: Progress) -> None:
    """In the worker process: publish `progress.done` and `progress.total` to `MonitoredWorker`."""
    (ipc_directory / _PROGRESS_FILE).write_text(f"{progress.done} {progress.total}")


def _initialize_worker(parent_pid: int) -> None:
    """Lower the process's priority below the GUI's, and exit when `parent_pid` does."""
    windows_priority = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None)
    psutil.Process().nice(windows_priority or os.nice(0) + _NICENESS_INCREMENT)

    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()


@cache
def _resolve_task(task: str) -> Any:
    with suspend_gc_and_freeze():
        return pkgutil.resolve_name(task)


def _run_task(task: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return _resolve_task(task)(*arguments)
    except Exception as error:
        # Unpickling one of torch's exception classes would import torch into the caller.
        raise FreqsegError(format_error(error)) from error
