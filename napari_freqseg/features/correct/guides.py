"""The interface of what tools and controllers draw over the image."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from freqseg.correction import Point, Points, Window

HANDLE_RADIUS_PX = 5


class Scribble(NamedTuple):
    points: Points
    class_number: int
    """0 for the background."""
    colour: tuple[int, int, int]


class GuideOverlay(Protocol):
    """Points are (row, column) in image pixels. An empty or None argument clears that guide."""

    def set_polyline(
        self, points: Points = (), handles: Points = (), is_positive: bool = True
    ) -> None: ...

    def set_circle(self, centre: Point | None, radius_px: float = 0) -> None: ...

    def set_highlight(self, window: Window | None) -> None: ...

    def set_scribbles(self, scribbles: Sequence[Scribble]) -> None: ...
