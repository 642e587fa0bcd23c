"""Save a mask as PNG, TIFF, NIfTI or OME-Zarr, with metadata by which it reads back exactly.

`labels` is (H, W) or (T, H, W): a NumPy, zarr or dask array. `classes` are the names of label 1,
label 2 and so on; with only one class, the labels are its object ids.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write, atomic_write_directory
from freqseg.images import label_store
from freqseg.images.colours import get_label_colour
from freqseg.images.filenames import get_image_extension
from freqseg.images.formats import MASK_METADATA_KEY, NIFTI_EXTENSIONS, ZARR_EXTENSIONS
from freqseg.images.geometry import RAS_TO_LPS, VoxelGrid
from freqseg.images.masks.conventions import VOC_VOID_COLOUR
from freqseg.images.masks.labelled import IGNORE_LABEL, LabelledMask
from freqseg.images.masks.values import validate_labels
from freqseg.images.readers.base import Spacing, check_image_size
from freqseg.images.sources import open_reader
from freqseg.images.stacks import find_series_stack

_WRITE_ERROR_MESSAGE = "could not be written"
_BLOCK_SIZE = 4 * label_store.LABEL_CHUNK_SIZE
_MAX_NIFTI_VOXELS = 2_000_000_000
_MAX_NIFTI_SIDE = 32767


def save_mask(
    path: str | Path,
    labels: Any,
    classes: Sequence[str] = (),
    spacing: Spacing | None = None,
    image: str | Path | None = None,
) -> None:
    """Write `labels` in the format that the extension of `path` names.

    `image` is the mask's image, whose patient geometry a NIfTI mask takes.
    """
    path = Path(path)
    extension = get_image_extension(path)
    if labels.ndim not in (2, 3):
        raise FreqsegError(f"{path}: labels must be (H, W) or (T, H, W), got {labels.shape}")
    if image is not None and path.exists() and Path(image).exists() and path.samefile(image):
        raise FreqsegError(f"{path}: is the image itself; choose another name")
    with wrap_errors(path, _WRITE_ERROR_MESSAGE):
        if extension == ".png":
            _write_png(path, labels, classes)
        elif extension in (".tif", ".tiff"):
            _write_tiff(path, labels, classes, spacing)
        elif extension in NIFTI_EXTENSIONS:
            _write_nifti(path, labels, classes, spacing, None if image is None else Path(image))
        elif extension in ZARR_EXTENSIONS:
            _write_ome_zarr(path, labels, classes, spacing)
        else:
            raise FreqsegError(f"{path}: the extension must be .png, .tif, .nii, .nii.gz or .zarr")


def write_png_mask(
    path: Path,
    labels: np.ndarray,
    class_count: int = 1,
    text_chunks: Mapping[str, str] | None = None,
) -> None:
    """Write (H, W) `labels` as 0/255 for one class, as palette indices, or as 16 bits.

    In a palette, `IGNORE_LABEL` is index 255 with VOC's void colour.
    """
    validate_labels(path, labels)
    has_ignored = int(labels.max()) == IGNORE_LABEL
    max_label = LabelledMask(labels).max_label
    if max_label > 255 - has_ignored:
        image = Image.fromarray(labels.astype(np.uint16))
    elif class_count == 1 and max_label <= 1 and not has_ignored:
        image = Image.fromarray(labels.astype(np.uint8) * 255)
    else:
        image = Image.fromarray(labels.astype(np.uint8))
        colours = list(map(get_label_colour, range(256)))
        if has_ignored:
            colours[255] = VOC_VOID_COLOUR
        image.putpalette(b"".join(map(bytes, colours)))
    chunks = PngImagePlugin.PngInfo()
    for key, text in {
        MASK_METADATA_KEY: _get_label_type(class_count),
        **(text_chunks or {}),
    }.items():
        chunks.add_text(key, text)
    with atomic_write(path) as temporary_path:
        image.save(temporary_path, format="PNG", compress_level=1, pnginfo=chunks)


def find_mask_grid(image_path: Path, mask_shape: Sequence[int]) -> VoxelGrid | None:
    """Return the voxel grid of a mask for `image_path`, or None without patient geometry.

    For one slice of a DICOM series, `mask_shape` is (H, W) for that slice or (T, H, W) for all.
    """
    reader = open_reader(image_path)
    if (series := find_series_stack(image_path)) and series.is_unevenly_spaced:
        raise FreqsegError(
            f"{image_path}: its slices are unevenly spaced, which a NIfTI volume cannot express; "
            "save the masks as TIFF, or export them as DICOM SEG"
        )
    if (grid := reader.voxel_grid) is None:
        return None
    frame_count = mask_shape[0] if len(mask_shape) == 3 else 1
    is_same_size = tuple(mask_shape[-2:]) == reader.header.shape
    if not is_same_size or frame_count not in (grid.shape[2], reader.header.frames):
        raise FreqsegError(f"{image_path}: a mask of shape {tuple(mask_shape)} does not fit it")
    if frame_count >= grid.shape[2]:
        return grid
    affine = grid.affine.copy()
    affine[:, 3] = affine @ (0, 0, reader.get_slice_index(0), 1)
    return VoxelGrid(affine, (*grid.shape[:2], 1))


def _write_png(path: Path, labels: Any, classes: Sequence[str]) -> None:
    if labels.ndim != 2:
        raise FreqsegError(f"{path}: PNG holds one frame; save a stack as TIFF, NIfTI or OME-Zarr")
    (plane,) = _iterate_planes(path, labels)
    write_png_mask(path, plane, len(classes) or max(1, LabelledMask(plane).max_label))


def _write_tiff(path: Path, labels: Any, classes: Sequence[str], spacing: Spacing | None) -> None:
    import tifffile

    with atomic_write(path) as temporary_path:
        tifffile.imwrite(
            temporary_path,
            _iterate_planes(path, labels),
            shape=labels.shape,
            dtype=np.uint16,
            photometric="minisblack",
            compression="zlib",
            resolution=(10 / spacing[1], 10 / spacing[0]) if spacing else None,
            resolutionunit="CENTIMETER" if spacing else None,
            metadata={MASK_METADATA_KEY: _get_label_type(len(classes))},
        )


def _write_nifti(
    path: Path,
    labels: Any,
    classes: Sequence[str],
    spacing: Spacing | None,
    image_path: Path | None,
) -> None:
    import nibabel

    if np.prod(labels.shape) > _MAX_NIFTI_VOXELS or max(labels.shape) > _MAX_NIFTI_SIDE:
        raise FreqsegError(f"{path}: shape {labels.shape} is too large for NIfTI; use OME-Zarr")
    voxels = np.empty(labels.shape, np.uint16)
    for frame, plane in enumerate(_iterate_planes(path, labels)):
        voxels.reshape(-1, *plane.shape)[frame] = plane
    if image_path and get_image_extension(image_path) in NIFTI_EXTENSIONS:
        volume = _create_volume_with_header(path, voxels.T, nibabel.load(image_path))
    else:
        grid = find_mask_grid(image_path, labels.shape) if image_path else None
        row_mm, column_mm = spacing or (1, 1)
        affine = RAS_TO_LPS @ (grid.affine if grid else np.diag([column_mm, row_mm, 1, 1]))
        volume = nibabel.Nifti1Image(voxels.T, affine)
        if grid:
            volume.set_sform(affine, "scanner")
            volume.set_qform(affine, "scanner")
        volume.header.set_xyzt_units("mm" if spacing or grid else "unknown")
    volume.header["descrip"] = f"{MASK_METADATA_KEY} {_get_label_type(len(classes))}"
    with atomic_write(path) as temporary_path:
        nibabel.save(volume, temporary_path)


def _create_volume_with_header(path: Path, voxels: np.ndarray, image: Any) -> Any:
    """Return (W, H, ...) `voxels` with the geometry of the NIfTI `image`, and none of its text."""
    # The mask lacks the image's trailing axes of modalities or vector components.
    shapes = (image.shape[:count] for count in range(min(len(image.shape), 4), 1, -1))
    shape = next((shape for shape in shapes if np.prod(shape) == voxels.size), None)
    if shape is None or shape[:2] != voxels.shape[:2]:
        raise FreqsegError(f"{path}: the mask is not the size of {image.get_filename()}")
    volume = type(image)(voxels.reshape(shape, order="F"), None)
    prefixes = ("pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_", "qoffset_", "srow_")
    for field in image.header:
        if field.startswith(prefixes):
            volume.header[field] = image.header[field]
    return volume


def _write_ome_zarr(
    path: Path, labels: Any, classes: Sequence[str], spacing: Spacing | None
) -> None:
    if path.exists() and MASK_METADATA_KEY not in label_store.read_zarr_attributes(path):
        raise FreqsegError(f"{path}: exists and is not a mask that freqseg wrote")
    attributes = {
        MASK_METADATA_KEY: _get_label_type(len(classes)),
        label_store.EDITED_ATTRIBUTE: True,
    }
    with atomic_write_directory(path) as staging_directory:
        label_store.create_label_store(
            staging_directory, labels.shape, classes, spacing, attributes
        )
        levels = label_store.open_label_levels(staging_directory, writable=True)
        if labels.ndim == 3:
            for frames, block in _iterate_frame_blocks(path, labels):
                levels[0][frames] = block
            return
        for top in range(0, labels.shape[0], _BLOCK_SIZE):
            for left in range(0, labels.shape[1], _BLOCK_SIZE):
                block = labels[top : top + _BLOCK_SIZE, left : left + _BLOCK_SIZE]
                if (block := _convert_to_uint16(path, block)).any():
                    label_store.write_label_levels(levels, top, left, block)


def _get_label_type(class_count: int) -> str:
    return "instances" if class_count == 1 else "classes"


def _convert_to_uint16(path: Path, labels: Any) -> np.ndarray:
    labels = np.asarray(labels)
    validate_labels(path, labels)
    return labels.astype(np.uint16, copy=False)


def _iterate_frame_blocks(path: Path, labels: Any) -> Iterator[tuple[slice, np.ndarray]]:
    step = label_store.get_frames_per_chunk(labels.shape)
    for start in range(0, labels.shape[0], step):
        yield slice(start, start + step), _convert_to_uint16(path, labels[start : start + step])


def _iterate_planes(path: Path, labels: Any) -> Iterator[np.ndarray]:
    check_image_size(path, *labels.shape[-2:])
    if labels.ndim == 2:
        yield _convert_to_uint16(path, labels)
        return
    for _, block in _iterate_frame_blocks(path, labels):
        yield from block
