"""Background threads whose results are delivered on the GUI thread."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from freqseg.errors import FreqsegError

type PostToGui = Callable[[Callable[[], object]], None]
"""Queues a callback for the GUI thread. Thread-safe."""
type ErrorCallback = Callable[[BaseException], object]


def ignore_error(error: BaseException) -> None:
    """An `ErrorCallback` for optional work, or for an error that is reported elsewhere."""


class SerialExecutor:
    """One thread that runs functions in submission order."""

    def __init__(self, name: str, post_to_gui: PostToGui, default_on_error: ErrorCallback) -> None:
        self._post_to_gui = post_to_gui
        self._default_on_error = default_on_error
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=f"freqseg-{name}")
        self._latest_by_key: dict[object, Future[Any]] = {}
        self._is_closed = False
        self._resume_event = threading.Event()

    def submit(
        self,
        function: Callable[[], Any],
        on_result: Callable[[Any], object] | None = None,
        on_error: ErrorCallback | None = None,
        supersede_key: object = None,
        is_current: Callable[[], bool] = lambda: True,
    ) -> Future[Any]:
        """Run `function`, then call `on_result` or `on_error` on the GUI thread.

        A later submission with an equal `supersede_key` cancels this one or discards its result.
        The result is also discarded unless `is_current()` on delivery.
        """
        future = Future() if self._is_closed else self._executor.submit(function)
        if supersede_key is not None:
            if previous_future := self._latest_by_key.get(supersede_key):
                previous_future.cancel()
            self._latest_by_key[supersede_key] = future

        def is_deliverable() -> bool:
            is_latest = supersede_key is None or self._latest_by_key.get(supersede_key) is future
            return is_latest and is_current()

        self.add_gui_callback(future, on_result, on_error, is_deliverable)
        return future

    def add_gui_callback(
        self,
        future: Future[Any],
        on_result: Callable[[Any], object] | None = None,
        on_error: ErrorCallback | None = None,
        is_current: Callable[[], bool] = lambda: True,
    ) -> None:
        """Deliver the result or error of any `future` on the GUI thread, if `is_current()` then."""

        def deliver_result() -> None:
            if self._is_closed or future.cancelled() or not is_current():
                return
            if error := future.exception():
                if not isinstance(error, FreqsegError | OSError):
                    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
                (on_error or self._default_on_error)(error)
            elif on_result:
                on_result(future.result())

        future.add_done_callback(lambda _: self._post_to_gui(deliver_result))

    def pause_queue(self, timeout_seconds: float) -> None:
        """Start no function that is submitted from now on, until `resume_queue` or timeout."""
        self.resume_queue()
        self._resume_event = resume_event = threading.Event()
        if not self._is_closed:
            self._executor.submit(resume_event.wait, timeout_seconds)

    def resume_queue(self) -> None:
        self._resume_event.set()

    def wait_until_idle(self) -> None:
        """Block until all functions submitted so far have returned. It ends a pause."""
        self.resume_queue()
        if not self._is_closed:
            self._executor.submit(lambda: None).result()

    def close(self) -> None:
        """Deliver no more results. Functions that are already queued still run."""
        self._is_closed = True
        self._executor.shutdown(wait=False)


class Executors:
    """The executors of one viewer."""

    def __init__(self, post_to_gui: PostToGui, default_on_error: ErrorCallback) -> None:
        self.post_to_gui = post_to_gui
        self._default_on_error = default_on_error
        self._executors: list[SerialExecutor] = []
        self.study = self.create_executor("study")
        """Saves and short queries only, so that slow work never delays a save."""
        self.slow = self.create_executor("slow")
        """Operations on a whole study or file."""
        self.view = self.create_executor("view")
        """Values derived from the active case for display."""
        self.thumbnails = self.create_executor("thumbnails")

    def create_executor(self, name: str) -> SerialExecutor:
        """Return a new executor, which `close` closes with the others."""
        self._executors.append(SerialExecutor(name, self.post_to_gui, self._default_on_error))
        return self._executors[-1]

    def wait_until_idle(self) -> None:
        for executor in self._executors:
            executor.wait_until_idle()

    def close(self) -> None:
        for executor in self._executors:
            executor.close()
