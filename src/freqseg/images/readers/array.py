"""The base of the TIFF and OME-Zarr readers: arrays with named axes, at one or more levels."""

import re
from collections.abc import Sequence
from math import prod

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_stem
from freqseg.images.geometry import apply_orientation, orient_pair
from freqseg.images.readers.base import (
    MAX_PIXELS,
    NO_SPACING,
    ImageHeader,
    ImageKind,
    ImageReader,
    Region,
    Spacing,
    check_image_size,
    check_slide_size,
)

# An image without a pyramid is a slide above these sizes. Cameras write strips, not tiles.
TILED_SLIDE_PIXELS = 10_000_000
STRIPPED_SLIDE_PIXELS = 100_000_000
MILLIMETRES_PER_UNIT = {
    **{"mm": 1.0, "millimeter": 1.0, "cm": 10.0, "centimeter": 10.0, "meter": 1000.0},
    **dict.fromkeys(("µm", "μm", "\\u00b5m", "um", "micron", "microns", "micrometer"), 1e-3),
    **dict.fromkeys(("nm", "nanometer"), 1e-6),
}

type ArrayIndex = tuple[int | slice, ...]


def is_auxiliary_series_name(name: str) -> bool:
    """Return whether `name` is that of a slide label, an overview or a thumbnail."""
    return bool(re.search(r"\b(label|macro|overview|thumbnail|preview)\b", name, re.IGNORECASE))


class ArrayReader(ImageReader):
    """Reads an array whose axes are Y, X, C for channels, and any other letter for frames."""

    def initialize_header(
        self,
        axes: str,
        array_shapes: Sequence[tuple[int, ...]],
        dtype: np.dtype | None,
        chunk_size: int,
        spacing: Spacing | None,
        spacing_source: str,
        orientation: int = 1,
        min_slide_pixels: int = TILED_SLIDE_PIXELS,
        channel_count: int | None = None,
    ) -> None:
        """Set `header` from the shape of each level.

        `chunk_size` is the number of values that are decoded together. `channel_count` is that of
        the source pixels, if it is not the length of the C axis.
        """
        if "Y" not in axes or "X" not in axes or axes.count("C") > 1:
            raise FreqsegError(f"{self.path}: axes must include Y, X and at most one C, got {axes}")
        if chunk_size > 4 * MAX_PIXELS:
            raise FreqsegError(
                f"{self.path}: its chunks are over the limit of {MAX_PIXELS // 10**6} megapixels; "
                "save it with tiles"
            )
        self._axes = axes
        axis_sizes = list(zip(axes, array_shapes[0], strict=True))
        channel_count = channel_count or dict(axis_sizes).get("C", 1)
        self._frame_axis_sizes = [size for axis, size in axis_sizes if axis not in "YXC"]
        frame_count = prod(self._frame_axis_sizes)
        shapes = tuple((shape[axes.index("Y")], shape[axes.index("X")]) for shape in array_shapes)
        kind: ImageKind = "stack" if frame_count > 1 else "still"
        is_large = prod(shapes[0]) > min_slide_pixels and chunk_size < STRIPPED_SLIDE_PIXELS
        if frame_count == 1 and (len(shapes) > 1 or is_large):
            kind, orientation = "slide", 1
            check_slide_size(self.path, *shapes[0], channel_count)
        else:
            check_image_size(self.path, *shapes[0], frame_count, channel_count)
        self.header = ImageHeader(
            kind,
            *orient_pair(shapes[0], orientation),
            channel_count,
            frames=frame_count,
            spacing=spacing and orient_pair(spacing, orientation),
            spacing_source=spacing_source if spacing else NO_SPACING,
            group=None if kind == "still" else get_image_stem(self.path),
            level_shapes=shapes if kind == "slide" else (),
            orientation=orientation,
            is_8bit=dtype == np.uint8,
        )

    def read_array(self, level: int, index: ArrayIndex) -> np.ndarray:
        """Return the array of `level` at `index`, which has one entry per axis."""
        raise NotImplementedError

    def read_values(self, frame: int) -> np.ndarray:
        check_image_size(self.path, *self.header.shape)
        values = self._read_plane(0, frame, slice(None), slice(None))
        return apply_orientation(values, self.header.orientation)

    def read_region_values(self, region: Region, level: int) -> np.ndarray:
        top, left, height, width = region
        return self._read_plane(level, 0, slice(top, top + height), slice(left, left + width))

    def _read_plane(self, level: int, frame: int, rows: slice, columns: slice) -> np.ndarray:
        sizes = self._frame_axis_sizes
        frame_indices = map(int, np.unravel_index(frame, sizes) if sizes else ())
        slices = {"Y": rows, "X": columns, "C": slice(None)}
        index = tuple(slices.get(axis) or next(frame_indices) for axis in self._axes)
        plane_axes = [axis for axis in self._axes if axis in slices]
        axis_order = [plane_axes.index(axis) for axis in "YXC" if axis in plane_axes]
        values = self.read_array(level, index).transpose(axis_order)
        return values[..., 0] if values.shape[2:] == (1,) else values
