"""NIfTI: one frame, or a stack of slices and time points. The first axis is the column index."""

import threading
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_stem
from freqseg.images.formats import MASK_METADATA_KEY
from freqseg.images.geometry import RAS_TO_LPS, VoxelGrid
from freqseg.images.readers.base import ImageHeader, check_image_size, create_spacing
from freqseg.images.readers.volume import VolumeReader

# Seeking backwards restarts a gzip stream, so smaller volumes are cached decompressed.
_MAX_CACHED_BYTES = 256 * 2**20
_MAX_GZIP_RATIO = 1040
_MILLIMETRES_PER_UNIT = {"mm": 1.0, "micron": 0.001, "meter": 1000.0}
_SECONDS_PER_UNIT = {"sec": 1.0, "msec": 0.001}


class NiftiReader(VolumeReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        image: Any = nibabel.load(path, mmap=False, keep_file_open=True)
        self._image = image
        fields, proxy = self._image.header, self._image.dataobj
        if len(self._image.shape) < 2:
            raise FreqsegError(f"{path}: an image needs at least 2 dimensions, got 1")
        width, height, *self._frame_axis_sizes = map(int, self._image.shape)
        channel_count = 3 if fields.get_data_dtype().names else 1
        if self.has_vector_axis():
            channel_count = self._frame_axis_sizes.pop()
        frame_count = prod(self._frame_axis_sizes)
        check_image_size(path, height, width, frame_count, channel_count)
        byte_count = prod(map(int, self._image.shape)) * fields.get_data_dtype().itemsize
        is_compressed = path.name.lower().endswith(".gz")
        if byte_count > path.stat().st_size * (_MAX_GZIP_RATIO if is_compressed else 1):
            raise FreqsegError(f"{path}: its header declares more pixels than the file holds")
        self._is_cached = is_compressed and byte_count <= _MAX_CACHED_BYTES
        key, _, label_type = fields["descrip"].item().decode("latin-1").partition(" ")
        if key == MASK_METADATA_KEY:
            self.has_exact_labels, self.is_instance_mask = True, label_type == "instances"
        # str() gives the shortest decimal of the float32, so 0.3 stays 0.3.
        column_size, row_size = (float(str(zoom)) for zoom in fields.get_zooms()[:2])
        # Many writers omit the unit and mean millimetres. Then a size of 1 is only a default.
        default_unit_mm = float((column_size, row_size) != (1, 1))
        unit_mm = _MILLIMETRES_PER_UNIT.get(fields.get_xyzt_units()[0], default_unit_mm)
        spacing = create_spacing(row_size * unit_mm, column_size * unit_mm)
        self.header = ImageHeader(
            "stack" if frame_count > 1 else "still",
            height,
            width,
            channel_count,
            frames=frame_count,
            spacing=spacing,
            spacing_source="NIfTI's voxel size" if spacing else "its voxel size has no unit",
            group=get_image_stem(path) if frame_count > 1 else None,
            is_8bit=fields.get_data_dtype() == np.uint8 and (proxy.slope, proxy.inter) == (1, 0),
        )

    def has_vector_axis(self) -> bool:
        """Return whether there is a fifth axis, which NIfTI reserves for a voxel's components."""
        return len(self._image.shape) == 5

    @cached_property
    def voxel_grid(self) -> VoxelGrid | None:
        fields = self._image.header
        if not fields["sform_code"] and not fields["qform_code"]:
            return None
        affine = RAS_TO_LPS @ self._image.affine
        # save_mask writes this affine for an image without patient geometry.
        if self.has_exact_labels and np.array_equal(affine, np.diag(np.abs(affine.diagonal()))):
            return None
        affine[:3] *= _MILLIMETRES_PER_UNIT.get(fields.get_xyzt_units()[0], 1)
        slice_count = self._frame_axis_sizes[0] if self._frame_axis_sizes else 1
        return VoxelGrid(affine, (self.header.width, self.header.height, slice_count))

    @cached_property
    def _voxels(self) -> Any:
        return np.asarray(self._image.dataobj) if self._is_cached else self._image.dataobj

    def read_values(self, frame: int) -> np.ndarray:
        sizes = self._frame_axis_sizes
        frame_indices = map(int, np.unravel_index(frame, sizes, order="F") if sizes else ())
        with self._lock:
            plane = np.array(self._voxels[:, :, *frame_indices].swapaxes(0, 1), order="C")
        if plane.dtype.names:
            return np.stack([plane[name] for name in plane.dtype.names[:3]], axis=-1)
        return plane[..., 0] if plane.shape[2:] == (1,) else plane

    def read_frame_times(self) -> np.ndarray | None:
        fields = self._image.header
        unit_seconds = _SECONDS_PER_UNIT.get(fields.get_xyzt_units()[1])
        is_time_series = len(self._frame_axis_sizes) == 2 and self._frame_axis_sizes[0] == 1
        if unit_seconds is None or not is_time_series:
            return None
        return np.arange(self.header.frames) * float(fields.get_zooms()[3]) * unit_seconds
