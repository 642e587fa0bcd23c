"""Progress reporting and cancellation for long operations."""

from collections.abc import Callable
from dataclasses import dataclass

from freqseg.errors import FreqsegError


@dataclass(frozen=True)
class Progress:
    """`done` of `total` work units of `stage` are finished. Subclasses add more fields."""

    done: float
    total: float = 1
    stage: str = ""

    @property
    def fraction(self) -> float:
        """The finished fraction in [0, 1]; 1 if `total` is 0."""
        return min(self.done / self.total, 1.0) if self.total else 1.0


type ProgressCallback = Callable[[Progress], object]
type CancellationToken = Callable[[], bool]
"""Returns True once the operation must stop, such as `threading.Event().is_set`."""


class Cancelled(FreqsegError):
    """The operation stopped because its cancellation token was set."""


def ignore_progress(progress: Progress) -> None:
    """The default `ProgressCallback`."""


def raise_if_cancelled(cancelled: CancellationToken | None) -> None:
    """Raise `Cancelled` if the token `cancelled` is set."""
    if cancelled is not None and cancelled():
        raise Cancelled("Cancelled")
