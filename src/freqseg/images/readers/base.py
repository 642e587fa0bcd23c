"""The interface of image readers, and the limits on the size that a header may declare."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Literal

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import intensity
from freqseg.images.colours import Colour
from freqseg.images.geometry import VoxelGrid
from freqseg.images.intensity import FULL_8BIT_WINDOW, Window

MAX_PIXELS = 200_000_000
MAX_FRAMES = 1_000_000
MAX_CHANNELS = 64
MAX_SLIDE_SIDE = 1_000_000
NO_SPACING = "the file has no calibration"
_SAMPLE_TILE_SIZE = 512

ImageKind = Literal["still", "stack", "slide"]
Spacing = tuple[float, float]
"""The millimetres between adjacent rows and between adjacent columns."""
Region = tuple[int, int, int, int]
"""Top, left, height and width, in pixels."""


@dataclass(frozen=True)
class ImageHeader:
    """The metadata of an image file. Sizes and spacing are in display orientation."""

    kind: ImageKind
    height: int
    width: int
    channel_count: int = 1
    """The number of source channels, without alpha; 3 for a palette image."""
    frames: int = 1
    spacing: Spacing | None = None
    spacing_source: str = NO_SPACING
    """The origin of `spacing`, or the reason that it is None."""
    group: str | None = None
    """The patient id if the file has one; otherwise the stem of a stack or slide."""
    level_shapes: tuple[tuple[int, int], ...] = ()
    """A slide's (height, width) at each level, finest first."""
    orientation: int = 1
    """The EXIF orientation that the reader applies."""
    pixel_aspect_ratio: float = 1.0
    """A pixel's height divided by its width. `spacing` overrides the value passed."""
    is_8bit: bool = False
    """Whether `read_source_pixels` is known to give uint8."""
    has_burned_in_annotation: bool = False
    """Whether the file declares identifying text in its pixels."""

    def __post_init__(self) -> None:
        if self.spacing:
            object.__setattr__(self, "pixel_aspect_ratio", self.spacing[0] / self.spacing[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def is_colour(self) -> bool:
        """Whether the 8-bit view is (H, W, 3) and not (H, W)."""
        return self.channel_count > 1


class ImageReader:
    """An open image file. The constructor reads only metadata; all methods are thread-safe.

    A subclass sets `header` and implements `read_values`, or `read_region_values` for slides.
    Stored values become source pixels (`convert_photometric`), and those the 8-bit view (`render`).
    """

    header: ImageHeader
    has_exact_labels: bool = False
    """Whether the file is known to be a mask whose stored values are its labels."""
    is_instance_mask: bool | None = None
    """Whether those labels are instance ids; None if the file does not state it."""
    class_names: Mapping[int, str] = MappingProxyType({})
    """The class name of each label, if the file stores them."""
    class_colours: Mapping[int, Colour] = MappingProxyType({})
    is_lossy: bool = False
    sample_frame_count = 8
    """The number of frames from which a stack's windows are estimated."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def open_file(cls, path: Path) -> ImageReader:
        """Return the reader of `path`. A subclass may return another class for some files."""
        return cls(path)

    def read_values(self, frame: int) -> np.ndarray:
        """Return the stored values of `frame` in display orientation, (H, W) or (H, W, C)."""
        check_image_size(self.path, *self.header.shape)
        return self.read_region_values((0, 0, *self.header.shape), 0)

    def read_region_values(self, region: Region, level: int) -> np.ndarray:
        """Return the stored values of a slide's `region`, which lies inside `level`."""
        raise NotImplementedError

    def read_palette(self) -> np.ndarray | None:
        """Return the uint8 (entries, 3) colour table if the stored values are indices into one."""
        return None

    def read_frame_times(self) -> np.ndarray | None:
        """Return each frame's time in seconds from the first, or None if the file stores none."""
        return None

    def count_overlapping_pixels(self, frame: int) -> int:
        """Return how many pixels of a layered mask's `frame` keep only their last segment."""
        return 0

    def convert_photometric(self, values: np.ndarray, frame: int) -> np.ndarray:
        """Return stored `values` as grey, RGB or channel intensities at their own depth."""
        return values

    @property
    def voxel_grid(self) -> VoxelGrid | None:
        """The grid of the volume that the frames belong to; None without patient geometry."""
        return None

    @property
    def axis_codes(self) -> str:
        """The anatomical directions of the column, row and slice axes, such as "LPS", or ""."""
        if self.voxel_grid is None:
            return ""
        steps = self.voxel_grid.affine[:3, :3].T
        axes = np.abs(steps).argmax(axis=1)
        return "".join(
            ("LPS" if step[axis] > 0 else "RAI")[axis]
            for step, axis in zip(steps, axes, strict=True)
        )

    def get_slice_index(self, frame: int) -> int:
        """Return the slice of `voxel_grid` that `frame` shows. Slices vary faster than time."""
        return frame % self.voxel_grid.shape[2] if self.voxel_grid else frame

    def read_source(self, frame: int, region: Region | None = None, level: int = 0) -> np.ndarray:
        """Return the source pixels of `frame`, or of a slide's `region` at `level`."""
        values = self.read_region_values(region, level) if region else self.read_values(frame)
        return self.convert_photometric(values, frame)

    def read_frame(self, frame: int) -> np.ndarray:
        """Return the 8-bit view of `frame`: uint8 (H, W) or (H, W, 3)."""
        return self.render_pixels(self.read_source(frame), frame)

    def render_pixels(self, source_pixels: np.ndarray, frame: int) -> np.ndarray:
        """Return the 8-bit view of what `read_source` returned for `frame`."""
        return intensity.render_channels(source_pixels, self.get_windows(source_pixels, frame))

    def get_windows(self, source_pixels: np.ndarray, frame: int) -> list[Window]:
        """Return the default window of each channel. All frames and tiles share them."""
        if source_pixels.dtype == np.uint8:
            return [FULL_8BIT_WINDOW] * self.header.channel_count
        if self.header.kind == "still":
            return self._estimate_windows([source_pixels])
        return self._shared_windows

    def estimate_window(self, sample: np.ndarray) -> Window:
        """Return the window for a 1D `sample` of finite source values."""
        return intensity.estimate_window(sample)

    def resolve_frame_index(self, frame: int | None) -> int:
        """Return `frame`, or 0 for None in a single-frame file. Raise if it is out of range."""
        frame_count = self.header.frames
        if frame is None and frame_count > 1:
            raise FreqsegError(f"{self.path}: holds {frame_count} frames; specify the frame")
        if not 0 <= (frame or 0) < frame_count:
            raise FreqsegError(f"{self.path}: has no frame {frame}; the last is {frame_count - 1}")
        return int(frame or 0)

    def iterate_samples(self) -> Iterator[np.ndarray]:
        """Yield the source pixels of evenly spaced frames, or of tiles of the coarsest level."""
        if self.header.kind != "slide":
            for frame in select_sample_indices(self.header.frames, self.sample_frame_count):
                yield self.read_source(frame)
            return
        level, shape = len(self.header.level_shapes) - 1, self.header.level_shapes[-1]
        tops, lefts = (range(0, side, max(_SAMPLE_TILE_SIZE, side // 6)) for side in shape)
        for top in tops:
            for left in lefts:
                tile = (top, left, _SAMPLE_TILE_SIZE, _SAMPLE_TILE_SIZE)
                yield self.read_source(0, clip_region(self.path, tile, shape), level)

    @cached_property
    def _shared_windows(self) -> list[Window]:
        return self._estimate_windows(self.iterate_samples())

    def _estimate_windows(self, images: Iterable[np.ndarray]) -> list[Window]:
        # One window keeps the colour balance of RGB. Other channels have unrelated ranges.
        is_shared = self.header.channel_count in (1, 3)
        samples_by_image = [
            list(map(intensity.sample_values, [image] if is_shared else np.moveaxis(image, 2, 0)))
            for image in images
        ]
        windows = [
            self.estimate_window(np.concatenate(samples))
            for samples in zip(*samples_by_image, strict=True)
        ]
        return windows * self.header.channel_count if is_shared else windows


def select_sample_indices(item_count: int, sample_count: int) -> list[int]:
    """Return up to `sample_count` evenly spaced indices, from 0 to `item_count` - 1."""
    return np.unique(np.linspace(0, item_count - 1, sample_count).astype(int)).tolist()


def check_image_size(
    path: Path, height: int, width: int, frames: int = 1, channel_count: int = 1
) -> None:
    """Raise FreqsegError if an image is empty or exceeds the size limits."""
    if min(height, width, frames) < 1:
        raise FreqsegError(f"{path}: holds no pixels")
    if int(height) * int(width) * max(1, channel_count / 4) > MAX_PIXELS:
        raise FreqsegError(
            f"{path}: {width} x {height} pixels is over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels per image (of up to 4 channels)"
        )
    if frames > MAX_FRAMES:
        raise FreqsegError(f"{path}: {frames} frames is over the limit of {MAX_FRAMES}")
    if channel_count > MAX_CHANNELS:
        raise FreqsegError(f"{path}: {channel_count} channels is over the limit of {MAX_CHANNELS}")


def check_slide_size(path: Path, height: int, width: int, channel_count: int) -> None:
    """Raise FreqsegError if a slide exceeds the size limits."""
    check_image_size(path, 1, 1, channel_count=channel_count)
    if max(height, width) > MAX_SLIDE_SIDE:
        raise FreqsegError(
            f"{path}: {width} x {height} pixels is over the limit of {MAX_SLIDE_SIDE} per side"
        )


def clip_region(path: Path, region: Region, shape: tuple[int, int]) -> Region:
    """Return the intersection of `region` with an image of `shape`. Raise if it is empty."""
    top, left, height, width = map(int, region)
    bottom, right = min(top + height, shape[0]), min(left + width, shape[1])
    top, left = max(top, 0), max(left, 0)
    if bottom <= top or right <= left:
        raise FreqsegError(f"{path}: region {region} is outside the {shape[1]} x {shape[0]} image")
    return top, left, bottom - top, right - left


def create_spacing(row_mm: float | None, column_mm: float | None) -> Spacing | None:
    """Return (row_mm, column_mm), or None unless both are finite and positive."""
    if row_mm and column_mm and 0 < row_mm < np.inf and 0 < column_mm < np.inf:
        return float(row_mm), float(column_mm)
    return None
