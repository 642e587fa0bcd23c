"""Figure panels as plain data, rendered by the GUI and by `write_figure`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from freqseg.images import get_label_colour

LINE_MARKERS = "osd+xph"
"""Marker codes that matplotlib and pyqtgraph share, so that lines differ in more than colour."""


@dataclass(frozen=True, eq=False)
class ImagePanel:
    title: str
    pixels: np.ndarray
    """uint8 (H, W, 3); may be downscaled."""
    shape: tuple[int, ...]
    """The (height, width) of the full-resolution image."""


@dataclass(frozen=True, eq=False)
class HeatmapPanel:
    title: str
    values: np.ndarray
    """(H, W)."""
    extent: tuple[float, float, float, float]
    """Left, top, width and height in axis units. The vertical axis points down."""
    axis_labels: tuple[str, str]
    """Horizontal and vertical."""
    limits: tuple[float, float]
    """The values at the two ends of `colormap`."""
    colormap: str
    colorbar_label: str
    has_equal_aspect: bool = True


@dataclass(frozen=True, eq=False)
class LineSeries:
    name: str
    x: np.ndarray
    y: np.ndarray
    interval: np.ndarray | None = None
    """(2, point_count): lower and upper bounds."""
    reference_level: float | None = None
    """A y value that is drawn as a dotted line."""


@dataclass(frozen=True, eq=False)
class LineChartPanel:
    """Lines over a logarithmic frequency axis."""

    title: str
    lines: Sequence[LineSeries]
    axis_labels: tuple[str, str]
    limits: tuple[float, float] | None = None
    """The range of a linear y axis; None makes the axis logarithmic."""


FigurePanel = ImagePanel | HeatmapPanel | LineChartPanel


def format_css_colour(colour: tuple[int, int, int]) -> str:
    return f"#{bytes(colour).hex()}"


def get_line_colour(index: int) -> str:
    """Return the CSS colour of the line with the 0-based `index`."""
    return format_css_colour(get_label_colour(index + 1))
