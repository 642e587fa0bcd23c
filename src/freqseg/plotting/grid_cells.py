"""One cell of a grid figure: an image with a heatmap, outlines, a caption and a scale bar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from freqseg.images import Colour, resize_image
from freqseg.plotting.figures import FIGURE_DPI
from freqseg.plotting.panels import HeatmapPanel, format_css_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SMALL_FONT_SIZE = 6
_LABEL_BOX: dict[str, Any] = {"facecolor": "black", "alpha": 0.6, "linewidth": 0}


@dataclass(frozen=True, eq=False)
class GridCell:
    image: np.ndarray | None = None
    """uint8 (H, W) or (H, W, 3)."""
    heatmap: HeatmapPanel | None = None
    """It covers `image` translucently, except where it is NaN. Without one it fills the cell."""
    outlines: Sequence[tuple[np.ndarray, Colour]] = ()
    """Boolean masks of the image's shape."""
    caption: str = ""
    """Shown in a corner; in the centre of a cell without content."""
    has_scale_bar: bool = False
    spacing: tuple[float, float] | None = None
    """(row_mm, column_mm) of `image`."""

    @property
    def aspect(self) -> float | None:
        """The physical height of `image` divided by its width."""
        if self.image is None:
            return None
        height, width = np.multiply(self.image.shape[:2], self.spacing or 1)
        return float(height / width)


def draw_cell(axes: Axes, cell: GridCell, limits: tuple[float, float]) -> None:
    """Draw `cell` with the colour `limits`. Its arrays are first resized to their printed size,
    so that the time and the file size do not depend on the image's."""
    axes.set_axis_off()
    width, height = np.multiply(axes.bbox.size, FIGURE_DPI / axes.figure.dpi)
    if cell.aspect:
        width, height = min(width, height / cell.aspect), min(height, width * cell.aspect)
    shape = max(1, round(height)), max(1, round(width))
    options: dict[str, Any] = {"interpolation": "none", "extent": (0, shape[1], shape[0], 0)}
    if cell.image is not None:
        axes.imshow(resize_image(cell.image, shape), "gray", vmin=0, vmax=255, **options)
    if panel := cell.heatmap:
        values = panel.values.astype(np.float32)
        if cell.image is None:  # Frequency bins are not interpolated.
            values = cv2.resize(
                values,
                np.maximum(values.shape, shape)[::-1].tolist(),
                interpolation=cv2.INTER_NEAREST_EXACT,
            )
        options |= {"vmin": limits[0], "vmax": limits[1], "alpha": 0.65 if cell.aspect else 1}
        axes.imshow(resize_image(values, shape), panel.colormap, **options)
    axes.set_autoscale_on(False)
    for mask, colour in cell.outlines:
        _draw_outline(axes, resize_image(mask.astype(np.uint8) * 255, shape), colour)
    text_options: dict[str, Any] = {"transform": axes.transAxes, "fontsize": SMALL_FONT_SIZE}
    if cell.image is None and not panel:
        axes.text(0.5, 0.5, cell.caption, ha="center", va="center", color="0.4", **text_options)
    elif cell.caption:
        box = _LABEL_BOX | {"pad": 1}
        axes.text(0.04, 0.96, cell.caption, va="top", color="white", bbox=box, **text_options)
    if cell.has_scale_bar and cell.image is not None:
        _draw_scale_bar(axes, cell.image.shape[1], cell.spacing)


def _draw_outline(axes: Axes, coverage: np.ndarray, colour: Colour) -> None:
    """Outline the uint8 `coverage` at half its range, with a dark edge for contrast."""
    from matplotlib.patheffects import withStroke

    # An object smaller than a printed pixel is outlined at a lower level.
    if level := int(coverage.max()) / 2:
        # The padding closes outlines at the image border.
        columns, rows = (np.arange(-1, size + 1) + 0.5 for size in coverage.shape[::-1])
        contours = axes.contour(
            columns,
            rows,
            np.pad(coverage, 1),
            [level],
            colors=format_css_colour(colour),
            linewidths=0.7,
        )
        contours.set_path_effects([withStroke(linewidth=1.25, foreground="black", alpha=0.5)])


def _draw_scale_bar(axes: Axes, width_px: int, spacing: tuple[float, float] | None) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    image_width = width_px * (spacing[1] if spacing else 1)
    max_length = 0.35 * image_width
    magnitude = 10.0 ** math.floor(math.log10(max_length))
    length = max(step * magnitude for step in (1, 2, 5) if step * magnitude <= max_length)
    label = f"{length:g} px"
    if spacing:
        label = f"{length:g} mm" if length >= 1 else f"{1000 * length:g} µm"
    bar = AnchoredSizeBar(
        axes.transAxes,
        length / image_width,
        label,
        "lower right",
        pad=0.15,
        borderpad=0.2,
        sep=0.5,
        color="white",
        label_top=True,
        fontproperties={"size": SMALL_FONT_SIZE},
    )
    bar.patch.set(**_LABEL_BOX)
    axes.add_artist(bar)
