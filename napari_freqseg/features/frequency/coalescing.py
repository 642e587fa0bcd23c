"""A runner for requests that arrive faster than they complete, such as those of a drag."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from napari_freqseg.executors import SerialExecutor

type _Request = tuple[Callable[[], Future[Any]], Callable[[Any], object]]


class CoalescingRunner:
    """Runs one request at a time, and keeps only the latest of those submitted meanwhile."""

    def __init__(
        self, executor: SerialExecutor, on_error: Callable[[BaseException], object]
    ) -> None:
        self._executor = executor
        self._on_error = on_error
        self._running_future: Future[Any] | None = None
        self._pending_request: _Request | None = None

    @property
    def is_busy(self) -> bool:
        return self._running_future is not None

    def submit_request(
        self, start_task: Callable[[], Future[Any]], on_result: Callable[[Any], object]
    ) -> None:
        """Call `start_task` once idle, and pass its result to `on_result` on the GUI thread."""
        self._pending_request = (start_task, on_result)
        if self._running_future is None:
            self._start_pending_request()

    def submit_function(
        self, function: Callable[[], Any], on_result: Callable[[Any], object]
    ) -> None:
        """`submit_request` for a `function` that runs on the executor's thread."""
        self.submit_request(
            lambda: self._executor.submit(function, on_error=lambda error: None), on_result
        )

    def cancel_requests(self) -> None:
        """Discard the results of all requests submitted so far."""
        if self._running_future:
            self._running_future.cancel()
        self._running_future = self._pending_request = None

    def _start_pending_request(self) -> None:
        request, self._pending_request, self._running_future = self._pending_request, None, None
        if request is None:
            return
        start_task, on_result = request
        future = self._running_future = start_task()

        def on_success(result: Any) -> None:
            self._start_pending_request()
            on_result(result)

        def on_error(error: BaseException) -> None:
            self.cancel_requests()
            self._on_error(error)

        self._executor.add_gui_callback(
            future, on_success, on_error, is_current=lambda: self._running_future is future
        )
