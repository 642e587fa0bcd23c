"""The job that segments one block of a slide in overlapping, blended tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil

import cv2
import numpy as np

from freqseg.images import Region, resize_image
from freqseg.inference.execution.jobs import SegmentFunction
from freqseg.inference.execution.tile_grid import MAX_READ_SIZE, TileGrid
from freqseg.inference.result import Result
from freqseg.models import Crop

_BACKGROUND_CHECK_DOWNSAMPLING = 8
_MAX_BACKGROUND_RANGE, _MIN_WHITE_LEVEL, _MAX_BLACK_LEVEL = 20, 170, 12


@dataclass(frozen=True)
class BlockProbabilities:
    values: np.ndarray
    """uint8 (classes, h, w) on the grid: each class's probability times 255."""
    top: int
    left: int
    notices: frozenset[str]
    ood_flags: list[bool]
    """For each tile that was run, whether it is out of distribution."""


@dataclass(frozen=True)
class BlockJob:
    grid: TileGrid
    region: Region
    """In slide pixels at full resolution."""
    class_count: int

    def load_input(self) -> np.ndarray | None:
        """Return the grid pixels under the tiles; None if a coarse level shows only background."""
        grid = self.grid
        tops, lefts = self._get_tile_starts()
        rows = (tops[0], min(tops[-1] + grid.tile_size, grid.shape[0]))
        columns = (lefts[0], min(lefts[-1] + grid.tile_size, grid.shape[1]))
        coarse_level = grid.select_level(_BACKGROUND_CHECK_DOWNSAMPLING)
        is_cheaper = grid.level_shapes[coarse_level][0] < grid.shape[0]
        if is_cheaper and is_background_tile(grid.read_level(coarse_level, rows, columns)):
            return None
        return grid.read_resampled(rows, columns)

    def run_inference(
        self, segment: SegmentFunction, loaded_input: np.ndarray | None
    ) -> BlockProbabilities | None:
        if loaded_input is None:
            return None
        size = self.grid.tile_size
        tops, lefts = self._get_tile_starts()
        # The weight peaks at the tile's centre, where the network has the most context.
        taper = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size) ** 2 + 1e-4
        tile_weights = np.outer(taper, taper)
        weighted_sums = np.zeros((self.class_count, *loaded_input.shape[:2]), np.float32)
        weight_sums = np.zeros(loaded_input.shape[:2], np.float32)
        notices: set[str] = set()
        ood_flags: list[bool] = []
        # One row of tiles at a time bounds the memory.
        for top in np.subtract(tops, tops[0]):
            windows = [
                np.s_[top : top + size, left : left + size] for left in np.subtract(lefts, lefts[0])
            ]
            height, width = loaded_input[windows[0]].shape[:2]
            for window in windows:
                weight_sums[window] += tile_weights[:height, :width]
            for window, result in _segment_tiles(segment, loaded_input, windows, size):
                notices.add(result.notice)
                ood_flags.append(result.is_out_of_distribution)
                for sums, plane in zip(weighted_sums, result.quantized_probabilities, strict=True):
                    sums[window] += (resize_image(plane, (size, size)) * tile_weights)[
                        :height, :width
                    ]
        weighted_sums /= weight_sums
        values = np.rint(weighted_sums, out=weighted_sums).astype(np.uint8)
        return BlockProbabilities(values, tops[0], lefts[0], frozenset(notices - {""}), ood_flags)

    def iter_label_regions(
        self, probabilities: BlockProbabilities, threshold: float
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yield (top, left, uint16 labels) at full resolution for the block's non-empty chunks."""
        top, left, height, width = self.region
        for row, column in product(
            range(top, top + height, MAX_READ_SIZE), range(left, left + width, MAX_READ_SIZE)
        ):
            chunk_height = min(MAX_READ_SIZE, top + height - row)
            chunk_width = min(MAX_READ_SIZE, left + width - column)
            chunk = (row, column, chunk_height, chunk_width)
            if (labels := self._upsample_labels(probabilities, threshold, chunk)) is not None:
                yield row, column, labels

    def _get_tile_starts(self) -> tuple[list[int], list[int]]:
        top, left, height, width = self.region
        return (
            self.grid.get_tile_starts(0, self.grid.get_grid_span(0, top, height)),
            self.grid.get_tile_starts(1, self.grid.get_grid_span(1, left, width)),
        )

    def _upsample_labels(
        self, probabilities: BlockProbabilities, threshold: float, chunk: Region
    ) -> np.ndarray | None:
        """Return the labels of `chunk`; None if no probability in it exceeds `threshold`."""
        top, left, height, width = chunk
        row_start, row_stop = self.grid.get_grid_span(0, top, height)
        column_start, column_stop = self.grid.get_grid_span(1, left, width)
        planes = probabilities.values[
            :,
            row_start - probabilities.top : row_stop - probabilities.top,
            column_start - probabilities.left : column_stop - probabilities.left,
        ]
        if planes.max() <= 255 * threshold:
            return None
        row_ratio, column_ratio = np.divide(self.grid.shape, self.grid.level_shapes[0])
        row_positions = (np.arange(top, top + height) + 0.5) * row_ratio - 0.5
        column_positions = (np.arange(left, left + width) + 0.5) * column_ratio - 0.5
        max_probability = np.full((height, width), 255 * threshold, np.float32)
        labels = np.zeros((height, width), np.uint16)
        for label, plane in enumerate(planes, start=1):
            transposed_plane = _interpolate_rows(
                plane.T.astype(np.float32), column_positions, column_start
            )
            upsampled_plane = _interpolate_rows(
                np.ascontiguousarray(transposed_plane.T), row_positions, row_start
            )
            labels[upsampled_plane > max_probability] = label
            np.maximum(max_probability, upsampled_plane, out=max_probability)
        return labels


def _segment_tiles(
    segment: SegmentFunction, pixels: np.ndarray, windows: list[tuple[slice, slice]], size: int
) -> Iterator[tuple[tuple[slice, slice], Result]]:
    """Return each of the equally shaped `windows` that is not background, with its result."""
    height, width = pixels[windows[0]].shape[:2]
    check_shape = (ceil(height / 4), ceil(width / 4))
    windows = [
        window
        for window in windows
        if not is_background_tile(resize_image(pixels[window], check_shape))
    ]
    tiles = [
        cv2.copyMakeBorder(pixels[window], 0, size - height, 0, size - width, cv2.BORDER_REFLECT)
        for window in windows
    ]
    # Cropping a tile to a field of view would change its scale.
    return zip(windows, segment(tiles, crop=Crop(0, 0, size, size, (size, size))), strict=True)


def is_background_tile(pixels: np.ndarray) -> bool:
    """Return whether uint8 `pixels` are uniform, and bright grey (glass) or black (unscanned)."""
    minima, maxima = np.array([cv2.minMaxLoc(plane)[:2] for plane in cv2.split(pixels)]).T
    if maxima.max() <= _MAX_BLACK_LEVEL:
        return True
    return bool(
        (maxima - minima).max() <= _MAX_BACKGROUND_RANGE
        and minima.min() >= _MIN_WHITE_LEVEL
        and np.ptp(maxima) <= _MAX_BACKGROUND_RANGE
    )


def _interpolate_rows(values: np.ndarray, positions: np.ndarray, first_row: int) -> np.ndarray:
    """Interpolate linearly at the row `positions`, where `values[0]` is row `first_row`."""
    lower_positions = np.floor(positions)
    fractions = (positions - lower_positions).astype(np.float32)[:, None]
    indices = lower_positions.astype(np.intp) - first_row
    lower, upper = (values.take(indices + offset, axis=0, mode="clip") for offset in (0, 1))
    upper -= lower
    upper *= fractions
    return np.add(lower, upper, out=lower)
