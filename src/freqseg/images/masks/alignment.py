"""Align a mask's stored values with its image, by patient geometry or by EXIF orientation."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import filenames
from freqseg.images.formats import NNUNET_IMAGE_DIRECTORIES
from freqseg.images.geometry import VoxelGrid, apply_orientation, orient_pair
from freqseg.images.masks.mask_sets import SAMPLE_SIZE, MaskSet, find_mask_set
from freqseg.images.masks.values import AmbiguousMask, ReadAs
from freqseg.images.readers.base import ImageReader
from freqseg.images.sources import open_reader, probe

_MAX_SEARCHED_PAIR_COUNT = 2000


@dataclass(frozen=True)
class AlignedValues:
    values: np.ndarray
    """The stored values at the image's pixels, (H, W) or (H, W, C)."""
    frame: int | None
    """The mask file's frame, or None if the values come from several."""
    messages: tuple[str, ...] = ()
    orientation: int = 1
    """The EXIF orientation of the image, if it was applied to the values."""


def read_aligned_values(
    mask: ImageReader, image: ImageReader, frame: int | None, read_as: ReadAs | None, set_path: Path
) -> AlignedValues:
    """Return the values of `mask` on `frame` of `image`. `set_path` is a file of the mask's set."""
    image_frame = image.resolve_frame_index(frame)
    if mask.voxel_grid and image.voxel_grid:
        return _read_by_geometry(mask, mask.voxel_grid, image, image.voxel_grid, image_frame)
    mask_frame = _find_frame_by_index(mask, image, image_frame)
    _check_handedness(mask, image)
    values = mask.read_values(mask_frame)
    orientation = image.header.orientation
    if orientation == 1 or mask.header.orientation != 1 or mask.has_exact_labels:
        return AlignedValues(values, mask_frame)
    rotated_values = apply_orientation(values, orientation)
    if rotated_values.shape != values.shape:
        is_unrotated = rotated_values.shape[:2] == image.header.shape
    elif read_as in ("displayed", "unrotated"):
        is_unrotated = read_as == "unrotated"
    elif np.array_equal(rotated_values, values):
        is_unrotated = False
    else:
        is_unrotated = _infer_rotation_from_set(set_path, image.path)
    if not is_unrotated:
        return AlignedValues(values, mask_frame)
    return AlignedValues(
        rotated_values, mask_frame, ("rotated by its image's EXIF tag",), orientation
    )


def _find_frame_by_index(mask: ImageReader, image: ImageReader, image_frame: int) -> int:
    mask_count, image_count = mask.header.frames, image.header.frames
    if mask_count == image_count:
        return image_frame
    is_whole_volume = image.voxel_grid and mask_count == image.voxel_grid.shape[2]
    if is_whole_volume and (mask.has_exact_labels or _has_modality_axis(image)):
        return image.get_slice_index(image_frame)
    raise FreqsegError(f"the mask has {mask_count} frames, its image {image_count}")


def _has_modality_axis(image: ImageReader) -> bool:
    """The Medical Segmentation Decathlon stores modalities, not time points, on the fourth axis."""
    return image.path.absolute().parent.name in NNUNET_IMAGE_DIRECTORIES


def _check_handedness(mask: ImageReader, image: ImageReader) -> None:
    """dcm2niix reverses the rows of a DICOM without geometry; ITK keeps their order."""
    is_mirrored = mask.voxel_grid and np.linalg.det(mask.voxel_grid.affine[:2, :2]) < 0
    if is_mirrored and filenames.has_dicom_name_or_signature(image.path):
        raise FreqsegError(
            f"its axes run {mask.axis_codes}, which mirrors DICOM's, and {image.path.name} has no "
            "patient geometry to align them by"
        )


def _read_by_geometry(
    mask: ImageReader,
    mask_grid: VoxelGrid,
    image: ImageReader,
    image_grid: VoxelGrid,
    image_frame: int,
) -> AlignedValues:
    transform = image_grid.find_index_transform(mask_grid)
    if transform is None:
        raise FreqsegError(
            f"its voxel grid ({_describe_grid(mask_grid)}) is not that of {image.path.name} "
            f"({_describe_grid(image_grid)}); resample the mask to the image"
        )
    slice_count = mask_grid.shape[2]
    mask_volume_count = mask.header.frames // slice_count
    image_volume_count = max(1, image.header.frames // image_grid.shape[2])
    if mask_volume_count != image_volume_count and not (
        mask_volume_count == 1 and _has_modality_axis(image)
    ):
        raise FreqsegError(
            f"the mask has {mask.header.frames} frames, its image {image.header.frames}"
        )
    first_frame = image_frame // image_grid.shape[2] % mask_volume_count * slice_count
    origin = transform @ (0, 0, image.get_slice_index(image_frame), 1)
    is_identity = np.array_equal(transform[:, :2], np.eye(3, 2)) and not origin[:2].any()
    if is_identity and mask.header.shape == image.header.shape and 0 <= origin[2] < slice_count:
        frame = first_frame + int(origin[2])
        return AlignedValues(mask.read_values(frame), frame)
    values = _gather_plane(
        lambda slice_index: mask.read_values(first_frame + slice_index),
        mask_grid.shape,
        np.c_[transform[:, :2], origin],
        image.header.shape,
    )
    return AlignedValues(values, None, ("aligned with its image by patient geometry",))


def _gather_plane(
    read_slice: Callable[[int], np.ndarray],
    grid_shape: tuple[int, int, int],
    transform: np.ndarray,
    shape: tuple[int, int],
) -> np.ndarray:
    """Return the (H, W) plane whose (column, row, 1) maps to the grid by `transform`; 0 outside."""
    rows, columns = np.indices(shape, np.int32, sparse=True)
    indices = [step[0] * columns + step[1] * rows + step[2] for step in transform.tolist()]
    is_inside = np.logical_and.reduce(
        [(axis >= 0) & (axis < side) for axis, side in zip(indices, grid_shape, strict=True)]
    )
    mask_columns, mask_rows, mask_slices = (axis[is_inside] for axis in indices)
    order = np.argsort(mask_slices, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(mask_slices[order])) + 1) if order.size else []
    example = read_slice(int(mask_slices[0]) if order.size else 0)
    inside_values = np.empty((order.size, *example.shape[2:]), example.dtype)
    for run in runs:
        inside_values[run] = read_slice(int(mask_slices[run[0]]))[mask_rows[run], mask_columns[run]]
    values = np.zeros((*shape, *example.shape[2:]), example.dtype)
    values[is_inside] = inside_values
    return values


def _describe_grid(grid: VoxelGrid) -> str:
    sizes = " x ".join(f"{size:.4g}" for size in np.linalg.norm(grid.affine[:3, :3], axis=0))
    origin = ", ".join(f"{coordinate + 0.0:.5g}" for coordinate in grid.affine[:3, 3])
    return f"{' x '.join(map(str, grid.shape))} voxels of {sizes} mm from ({origin})"


def _infer_rotation_from_set(mask_path: Path, image_path: Path) -> bool:
    """Return whether the set's masks were drawn on the stored pixels, not the displayed ones."""
    mask_path, image_path = mask_path.absolute(), image_path.absolute()
    name_template = image_path.name.replace(_get_case_name(mask_path) or "/", "/", 1)
    relative_directory = os.path.relpath(image_path.parent, mask_path.parent)
    findings = _list_rotation_findings(find_mask_set(mask_path), relative_directory, name_template)
    if len(findings) != 1:
        raise AmbiguousMask(
            f"{image_path.name} has an EXIF orientation, and the mask fits it both as displayed "
            "and as stored",
            ("displayed", "unrotated"),
        )
    return True in findings


def _get_case_name(mask_path: Path) -> str:
    """Return the stem of `mask_path` without its mask affix, in its original letter case."""
    stem = filenames.get_image_stem(mask_path)
    name = filenames.strip_mask_affix(stem)
    start = filenames.normalize_name(stem).find(name)
    return stem[start : start + len(name)]


@lru_cache(maxsize=16)
def _list_rotation_findings(
    mask_set: MaskSet, relative_directory: str, name_template: str
) -> frozenset[bool]:
    """Return, for masks that fit only one way, whether that is the image's stored orientation.

    A mask's image is `relative_directory/name_template`, with the case name in place of "/".
    """

    def is_mask_unrotated(mask_path: Path) -> bool | None:
        image_name = name_template.replace("/", _get_case_name(mask_path))
        with suppress(FreqsegError):
            header = probe(mask_path.parent / relative_directory / image_name)
            stored_shape = orient_pair(header.shape, header.orientation)
            if (
                stored_shape != header.shape
                and not (mask := open_reader(mask_path)).has_exact_labels
            ):
                return mask.header.shape == stored_shape if mask.header.orientation == 1 else None
        return None

    results = map(is_mask_unrotated, mask_set.paths[:_MAX_SEARCHED_PAIR_COUNT])
    return frozenset(islice((result for result in results if result is not None), SAMPLE_SIZE))
