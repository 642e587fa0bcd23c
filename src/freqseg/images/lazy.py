"""Stacks and slides as dask arrays, which decode only the chunks that are accessed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
from dask.array import Array

from freqseg.images.readers.base import Region
from freqseg.images.reading import read_image, read_source_pixels
from freqseg.images.sources import probe
from freqseg.images.stacks import get_source_version

_TILE_SIZE = 1024

type Chunks = tuple[tuple[int, ...], ...]


def lazy_stack(path: str | Path, source_depth: bool = False) -> Array:
    """Return (T, H, W) or (T, H, W, C), each frame as `read_image` gives it.

    With `source_depth`, each frame is as `read_source_pixels` gives it.
    """
    header = probe(path)
    chunks = ((1,) * header.frames, (header.height,), (header.width,))
    return _map_blocks(_read_frame_block, chunks, Path(path), source_depth, level=0)


def lazy_levels(path: str | Path, source_depth: bool = False) -> list[Array]:
    """Return a slide's levels, finest first, each (H, W) or (H, W, C). See `lazy_stack`."""
    header = probe(path)
    normalize_chunks = partial(dask.array.core.normalize_chunks, _TILE_SIZE)
    return [
        _map_blocks(_read_tile_block, normalize_chunks(shape), Path(path), source_depth, level)
        for level, shape in enumerate(header.level_shapes or (header.shape,))
    ]


def _map_blocks(
    read_block: Callable[..., np.ndarray],
    chunks: Chunks,
    path: Path,
    source_depth: bool,
    level: int,
) -> Array:
    dtype, channel_shape = np.dtype(np.uint8), [3] * probe(path).is_colour
    if source_depth:
        first_pixel = read_source_pixels(path, 0, (0, 0, 1, 1))
        dtype, channel_shape = first_pixel.dtype, list(first_pixel.shape[2:])
    chunks += tuple((size,) for size in channel_shape)
    options = {"path": str(path.absolute()), "source_depth": source_depth, "level": level}
    # napari caches by name, so the name must change with the file.
    token = dask.base.tokenize(options, get_source_version(path), read_block.__name__)
    meta = np.empty((0,) * len(chunks), dtype)
    return dask.array.map_blocks(
        read_block, name=f"freqseg-{token}", chunks=chunks, meta=meta, **options
    )


def _read_frame_block(
    path: str, source_depth: bool, level: int, block_id: tuple[int, ...] = ()
) -> np.ndarray:
    return _read_block(path, source_depth, block_id[0], None, level)[None]


def _read_tile_block(
    path: str, source_depth: bool, level: int, block_id: tuple[int, ...] = ()
) -> np.ndarray:
    region = (block_id[0] * _TILE_SIZE, block_id[1] * _TILE_SIZE, _TILE_SIZE, _TILE_SIZE)
    return _read_block(path, source_depth, None, region, level)


def _read_block(
    path: str, source_depth: bool, frame: int | None, region: Region | None, level: int
) -> np.ndarray:
    if source_depth:
        return read_source_pixels(path, frame, region, level)
    return read_image(path, frame, region, level).pixels
