"""A slide resampled to a model's scale and divided into overlapping tiles.

Tile positions are fixed on the grid, so a pixel's prediction is independent of the requested
region.
"""

from dataclasses import dataclass
from math import ceil, floor
from pathlib import Path

import numpy as np

from freqseg.images import resize_image
from freqseg.inference.execution.input_view import InputView

type Span = tuple[int, int]
"""The start and the exclusive stop along one axis."""

TILE_OVERLAP = 0.5
"""The fraction of a tile's side that the adjacent tile also covers."""
MAX_READ_SIZE = 2048
"""The largest side, in slide pixels, of one read or one upsampled mask."""
_MIN_READ_SIZE = 512
_MIN_LEVEL_RESOLUTION = 0.98
"""Just below 1, because the sizes of pyramid levels are rounded."""


@dataclass(frozen=True)
class TileGrid:
    path: Path
    level_shapes: tuple[tuple[int, int], ...]
    """(height, width) of each pyramid level of the slide, finest first."""
    shape: tuple[int, int]
    """(height, width) of the slide at the model's scale."""
    tile_size: int
    view: InputView

    def get_tile_starts(self, axis: int, span: Span) -> list[int]:
        """Return the starts of the tiles that intersect `span`. The last tile ends at the edge."""
        last_start = max(0, self.shape[axis] - self.tile_size)
        stride = round(self.tile_size * (1 - TILE_OVERLAP))
        starts = [*range(0, last_start, stride), last_start]
        return [start for start in starts if span[0] - self.tile_size < start < span[1]]

    def get_grid_span(self, axis: int, start: int, length: int) -> Span:
        """Return the grid pixels from which `length` slide pixels at `start` are interpolated."""
        ratio = self.shape[axis] / self.level_shapes[0][axis]
        grid_start, grid_stop = floor(start * ratio) - 1, ceil((start + length) * ratio) + 1
        return max(grid_start, 0), min(grid_stop, self.shape[axis])

    def select_level(self, max_downsampling: float) -> int:
        """Return the coarsest level that is at most `max_downsampling` times coarser than this."""
        levels = (
            level
            for level, shape in enumerate(self.level_shapes)
            if min(np.divide(shape, self.shape)) * max_downsampling >= _MIN_LEVEL_RESOLUTION
        )
        return max(levels, default=0)

    def read_resampled(self, rows: Span, columns: Span) -> np.ndarray:
        """Return uint8 grid pixels. Aligned chunks make the values independent of the spans."""
        level = self.select_level(1)
        ratio = max(np.divide(self.level_shapes[level], self.shape))
        chunk_size = max(1, min(self.tile_size, int(MAX_READ_SIZE / ratio)))
        if ratio * _MIN_READ_SIZE <= MAX_READ_SIZE:
            chunk_size *= max(1, _MIN_READ_SIZE // chunk_size)
        strips = []
        for top in range(rows[0] // chunk_size * chunk_size, rows[1], chunk_size):
            bottom = min(top + chunk_size, self.shape[0])
            chunks = []
            for left in range(columns[0] // chunk_size * chunk_size, columns[1], chunk_size):
                right = min(left + chunk_size, self.shape[1])
                chunk = self.read_level(level, (top, bottom), (left, right))
                chunks.append(resize_image(chunk, (bottom - top, right - left)))
            strips.append(np.concatenate(chunks, axis=1))
        top, left = rows[0] % chunk_size, columns[0] % chunk_size
        height, width = rows[1] - rows[0], columns[1] - columns[0]
        return np.concatenate(strips)[top : top + height, left : left + width]

    def read_level(self, level: int, rows: Span, columns: Span) -> np.ndarray:
        """Return the uint8 pixels of `level` under the grid's `rows` and `columns`."""
        level_height, level_width = self.level_shapes[level]
        row_ratio, column_ratio = level_height / self.shape[0], level_width / self.shape[1]
        top = min(round(rows[0] * row_ratio), level_height - 1)
        left = min(round(columns[0] * column_ratio), level_width - 1)
        height, width = round(rows[1] * row_ratio) - top, round(columns[1] * column_ratio) - left
        region = (top, left, max(1, height), max(1, width))
        return self.view.read_pixels(self.path, region=region, level=level)
