"""Read one 2D image from a file, as an 8-bit view or as source pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images.intensity import Window, render_channels
from freqseg.images.readers.base import ImageReader, Region, Spacing, check_image_size, clip_region
from freqseg.images.sources import UNREADABLE_MESSAGE, find_reader_class, open_reader


@dataclass(frozen=True)
class DecodedImage:
    """The 8-bit view of one 2D image, in display orientation."""

    pixels: np.ndarray
    """uint8, (H, W) or (H, W, 3)."""
    spacing: Spacing | None = None
    """The millimetres between adjacent rows and between adjacent columns."""
    spacing_source: str = ""
    """The origin of `spacing`, or the reason that it is None."""
    group: str | None = None
    """The patient, video or slide, if the file identifies one."""


def read_image(
    path: str | Path,
    frame: int | None = None,
    region: Region | None = None,
    level: int = 0,
    *,
    channels: Sequence[int] | None = None,
    window: Window | None = None,
) -> DecodedImage:
    """Read a single-frame image, one `frame` of a stack, or a `region` of a slide.

    `region` is (top, left, height, width) in the pixels of `level`, and is clipped to the image.
    `channels` are 0-based source channels: one gives grey, and several give red, green, blue and
    so on. `window` is the source values to display as black and white, in place of the default.
    """
    reader = open_reader(path)
    pixels = _read_pixels(reader, frame, region, level, channels, window)
    header, spacing = reader.header, reader.header.spacing
    if spacing and level:
        height, width = header.level_shapes[level]
        spacing = (spacing[0] * header.height / height, spacing[1] * header.width / width)
    return DecodedImage(pixels, spacing, header.spacing_source, header.group)


def read_source_pixels(
    path: str | Path, frame: int | None = None, region: Region | None = None, level: int = 0
) -> np.ndarray:
    """Return what `read_image` reads, (H, W) or (H, W, C), at the source's depth and channels.

    Palettes, YBR and CMYK become RGB, alpha is dropped, and DICOM values are rescaled (CT is in
    Hounsfield units). Inverted images keep their values; see `read_default_windows`.
    """
    reader = open_reader(path)
    with wrap_errors(path, UNREADABLE_MESSAGE):
        source_pixels, crop = _read_source(reader, reader.resolve_frame_index(frame), region, level)
    return np.ascontiguousarray(source_pixels[crop])


def read_default_windows(path: str | Path, frame: int | None = None) -> list[Window]:
    """Return each channel's source values that `read_image` displays as black and as white."""
    reader = open_reader(path)
    frame_index = reader.resolve_frame_index(frame)
    with wrap_errors(path, UNREADABLE_MESSAGE):
        region = (0, 0, 1, 1) if reader.header.kind == "slide" else None
        return reader.get_windows(reader.read_source(frame_index, region), frame_index)


def read_format1_pixels(
    path: str | Path, frame: int | None = None, region: Region | None = None
) -> np.ndarray:
    """Return the 8-bit pixels whose digest a format 1 study stores for this image."""
    with wrap_errors(path, UNREADABLE_MESSAGE):
        reader = _open_format1_reader(Path(path), Path(path).stat().st_mtime_ns)
    return _read_pixels(reader, frame, region, 0)


@lru_cache(maxsize=1)
def _open_format1_reader(path: Path, mtime_ns: int) -> ImageReader:
    from freqseg.images.readers.format1 import FORMAT1_READERS  # Loads every codec.

    reader_class = find_reader_class(path, combine_channel_files=False)
    return FORMAT1_READERS.get(reader_class, reader_class)(path)


def _read_pixels(
    reader: ImageReader,
    frame: int | None,
    region: Region | None,
    level: int,
    channels: Sequence[int] | None = None,
    window: Window | None = None,
) -> np.ndarray:
    frame_index, channel_count = reader.resolve_frame_index(frame), reader.header.channel_count
    if channels is not None and not (channels and set(channels) <= set(range(channel_count))):
        raise FreqsegError(
            f"{reader.path}: channels must be in [0, {channel_count - 1}], got {list(channels)}"
        )
    with wrap_errors(reader.path, UNREADABLE_MESSAGE):
        source_pixels, crop = _read_source(reader, frame_index, region, level)
        if window is None and (channels is None or channel_count == 1):
            return np.ascontiguousarray(reader.render_pixels(source_pixels, frame_index)[crop])
        windows = (
            [window] * channel_count if window else reader.get_windows(source_pixels, frame_index)
        )
        indices = list(channels or range(channel_count))
        selected_pixels = np.atleast_3d(source_pixels[crop])[
            ..., indices if len(indices) > 1 else indices[0]
        ]
        return render_channels(selected_pixels, [windows[index] for index in indices])


def _read_source(
    reader: ImageReader, frame_index: int, region: Region | None, level: int
) -> tuple[np.ndarray, tuple[slice, ...]]:
    """Return source pixels and the slices of `region` in them. Only slides are read in part."""
    level_shapes = reader.header.level_shapes or (reader.header.shape,)
    if not 0 <= level < len(level_shapes):
        raise FreqsegError(
            f"{reader.path}: has no level {level}; the last is {len(level_shapes) - 1}"
        )
    region = clip_region(reader.path, region or (0, 0, *level_shapes[level]), level_shapes[level])
    top, left, height, width = region
    if reader.header.kind != "slide":
        return reader.read_source(frame_index), np.s_[top : top + height, left : left + width]
    check_image_size(reader.path, height, width, channel_count=reader.header.channel_count)
    return reader.read_source(frame_index, region, level), ()
