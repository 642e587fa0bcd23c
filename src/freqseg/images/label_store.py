"""Masks larger than memory, as OME-Zarr 0.5 label images: a slide's pyramid, or a stack."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images.colours import get_label_colour
from freqseg.images.formats import MASK_METADATA_KEY
from freqseg.images.masks.values import validate_labels
from freqseg.images.readers.base import Region, Spacing, check_image_size, clip_region

LABEL_CHUNK_SIZE = 512
EDITED_ATTRIBUTE = "edited"
"""The zarr attribute that marks user-edited labels, which a prediction must not replace."""
_MAX_CHUNK_PIXELS = 4_000_000
_MAX_CHUNK_FRAMES = 16
_UNREADABLE_MESSAGE = "not a readable label image"


def open_zarr_group(path: str | Path, writable: bool = False) -> Any:
    import zarr  # Slow to import, and the GUI needs it only for stacks and slides.

    return zarr.open_group(path, mode="r+" if writable else "r")


def read_zarr_attributes(path: Path) -> dict[str, Any]:
    """Return the attributes of the zarr group at `path`; empty if it is not one."""
    try:
        return dict(open_zarr_group(path).attrs)
    except OSError, ValueError:
        return {}


def get_frames_per_chunk(shape: Sequence[int]) -> int:
    return max(1, min(_MAX_CHUNK_FRAMES, _MAX_CHUNK_PIXELS // (shape[-2] * shape[-1])))


def compute_pyramid_shapes(shape: Sequence[int]) -> list[tuple[int, ...]]:
    """Return the (H, W) of each level of a label pyramid, finest first."""
    shapes = [tuple(shape)]
    while max(shapes[-1]) > 2 * LABEL_CHUNK_SIZE:
        shapes.append(tuple(-(-side // 2) for side in shapes[-1]))
    return shapes


def create_label_store(
    path: Path,
    shape: Sequence[int],
    classes: Sequence[str] = (),
    spacing: Spacing | None = None,
    extra_attributes: Mapping[str, Any] | None = None,
) -> Any:
    """Return a new, empty uint16 label image: a pyramid for (H, W), one level for (T, H, W)."""
    import zarr

    *time_shape, height, width = shape
    level_shapes = [tuple(shape)] if time_shape else compute_pyramid_shapes(shape)
    unit = {"unit": "micrometer"} if spacing else {}
    axes = [{"name": "t", "type": "time"}] * len(time_shape)
    axes += [{"name": name, "type": "space", **unit} for name in "yx"]
    pixel_sizes = [1000 * size_mm for size_mm in spacing] if spacing else [1.0, 1.0]
    datasets = []
    for level in range(len(level_shapes)):
        scale = [1.0] * len(time_shape) + [size * 2**level for size in pixel_sizes]
        transformations = [{"type": "scale", "scale": scale}]
        datasets.append({"path": str(level), "coordinateTransformations": transformations})
    names_by_label = dict(enumerate(classes, start=1))
    label_metadata = {
        "colors": [
            {"label-value": label, "rgba": [*get_label_colour(label), 255]}
            for label in names_by_label
        ],
        "properties": [
            {"label-value": label, "class": name} for label, name in names_by_label.items()
        ],
    }
    ome_metadata = {
        "version": "0.5",
        "multiscales": [{"name": "mask", "axes": axes, "datasets": datasets, "type": "nearest"}],
        "image-label": label_metadata if classes else {},
    }
    attributes = {"ome": ome_metadata, MASK_METADATA_KEY: "classes", **(extra_attributes or {})}
    group = zarr.create_group(path, zarr_format=3, attributes=attributes)
    chunks = (get_frames_per_chunk(shape), height, width) if time_shape else (LABEL_CHUNK_SIZE,) * 2
    for level, level_shape in enumerate(level_shapes):
        group.create_array(
            str(level),
            shape=level_shape,
            chunks=chunks,
            dtype=np.uint16,
            fill_value=0,
            dimension_names=[axis["name"] for axis in axes],
        )
    return group


def open_label_levels(path: str | Path, writable: bool = False) -> list[Any]:
    """Return the zarr arrays of a label image that this package wrote, finest first."""
    with wrap_errors(path, _UNREADABLE_MESSAGE):
        group = open_zarr_group(path, writable)
        if MASK_METADATA_KEY not in group.attrs:
            raise FreqsegError(f"{path}: not a label image that freqseg wrote")
        datasets = group.attrs["ome"]["multiscales"][0]["datasets"]
        return [group[dataset["path"]] for dataset in datasets]


def read_region(path: str | Path, region: Region, level: int = 0) -> np.ndarray:
    """Return the uint16 labels of `region`, which is in the pixels of `level` and is clipped."""
    levels = open_label_levels(path)
    if not 0 <= level < len(levels) or levels[0].ndim != 2:
        raise FreqsegError(f"{path}: not a slide's label image with a level {level}")
    top, left, height, width = clip_region(Path(path), region, levels[level].shape)
    check_image_size(Path(path), height, width)
    with wrap_errors(path, _UNREADABLE_MESSAGE):
        return np.asarray(levels[level][top : top + height, left : left + width])


def write_region(path: str | Path, top: int, left: int, labels: np.ndarray) -> None:
    """Write edited full-resolution `labels` at (`top`, `left`), to every level."""
    levels = open_label_levels(path, writable=True)
    region = (top, left, labels.shape[0], labels.shape[-1])
    if labels.ndim != 2 or levels[0].ndim != 2:
        raise FreqsegError(f"{path}: write_region needs 2D labels and a slide's label image")
    if clip_region(Path(path), region, levels[0].shape) != region:
        raise FreqsegError(f"{path}: region {region} extends beyond the slide {levels[0].shape}")
    validate_labels(Path(path), labels)
    with wrap_errors(path, "could not be written"):
        open_zarr_group(path, writable=True).attrs[EDITED_ATTRIBUTE] = True
        write_label_levels(levels, top, left, labels)


def write_label_levels(levels: Sequence[Any], top: int, left: int, labels: np.ndarray) -> None:
    """Write `labels` to each level. Level n holds every 2**n-th pixel, so no margin is needed."""
    for level, array in enumerate(levels):
        step = 2**level
        level_labels = labels[-top % step :: step, -left % step :: step]
        row, column = -(-top // step), -(-left // step)
        if level_labels.size:
            array[row : row + level_labels.shape[0], column : column + level_labels.shape[1]] = (
                level_labels
            )
