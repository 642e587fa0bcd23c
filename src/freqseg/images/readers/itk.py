"""NRRD and MetaImage through SimpleITK, including 3D Slicer's `.seg.nrrd` segmentations."""

import threading
from functools import cached_property
from itertools import count, takewhile
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_stem
from freqseg.images.formats import MASK_METADATA_KEY
from freqseg.images.geometry import VoxelGrid
from freqseg.images.masks.labelled import IGNORE_LABEL
from freqseg.images.readers.base import ImageHeader, check_image_size, create_spacing
from freqseg.images.readers.volume import VolumeReader

MAX_VOLUME_VALUES = 2_000_000_000
"""These formats are compressed as one stream, so the whole volume is held in memory."""


class ItkReader(VolumeReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        self._file = SimpleITK.ImageFileReader()
        is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
        self._file.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
        self._file.SetFileName(str(path))
        try:
            self._file.ReadImageInformation()
        except RuntimeError as error:
            raise _convert_itk_error(path, error) from error
        if self._file.GetDimension() < 2:
            raise FreqsegError(f"{path}: an image needs at least 2 dimensions, got 1")
        width, height, *frame_axis_sizes = self._file.GetSize()
        frame_count, component_count = prod(frame_axis_sizes), self._file.GetNumberOfComponents()
        self._segments = self._read_segment_table()
        channel_count = 1 if self._segments else component_count
        check_image_size(path, height, width, frame_count, channel_count)
        if height * width * frame_count * component_count > MAX_VOLUME_VALUES:
            raise FreqsegError(
                f"{path}: the volume is over the limit of {MAX_VOLUME_VALUES} values"
            )
        if label_type := self._get_field(MASK_METADATA_KEY):
            self.has_exact_labels, self.is_instance_mask = True, label_type == "instances"
        column_mm, row_mm = self._file.GetSpacing()[:2]
        is_calibrated = self.voxel_grid is not None
        self.header = ImageHeader(
            "stack" if frame_count > 1 else "still",
            height,
            width,
            channel_count,
            frames=frame_count,
            spacing=create_spacing(row_mm, column_mm) if is_calibrated else None,
            spacing_source="the volume's voxel size" if is_calibrated else "it has no voxel size",
            group=get_image_stem(path) if frame_count > 1 else None,
            is_8bit=self._file.GetPixelID() in (SimpleITK.sitkUInt8, SimpleITK.sitkVectorUInt8),
        )

    @cached_property
    def voxel_grid(self) -> VoxelGrid | None:
        dimension = self._file.GetDimension()
        steps = np.reshape(self._file.GetDirection(), (dimension, -1)) * self._file.GetSpacing()
        axis_count = min(dimension, 3)
        affine = np.eye(4)
        affine[:axis_count, :axis_count] = steps[:axis_count, :axis_count]
        affine[:axis_count, 3] = self._file.GetOrigin()[:axis_count]
        # ITK reports the identity for a header without geometry.
        if np.array_equal(affine, np.eye(4)):
            return None
        width, height, slice_count = [*self._file.GetSize(), 1][:3]
        return VoxelGrid(affine, (width, height, slice_count))

    def read_values(self, frame: int) -> np.ndarray:
        with self._lock:
            plane = self._frames[frame]
        if not self._segments:
            return (plane[..., 0] if plane.shape[2] == 1 else plane).copy()
        labels = np.zeros(plane.shape[:2], np.uint16)
        for label, (layer, stored_value) in self._segments.items():
            labels[plane[..., layer] == stored_value] = label
        return labels

    def count_overlapping_pixels(self, frame: int) -> int:
        if not self._segments:
            return 0
        with self._lock:
            return int((np.count_nonzero(self._frames[frame], axis=2) > 1).sum())

    @cached_property
    def _frames(self) -> np.ndarray:
        """(frames, H, W, components)."""
        try:
            voxels = SimpleITK.GetArrayFromImage(self._file.Execute())
        except RuntimeError as error:
            raise _convert_itk_error(self.path, error) from error
        return voxels.reshape(self.header.frames, *self.header.shape, -1)

    def _get_field(self, key: str, default: str = "") -> str:
        return self._file.GetMetaData(key) if self._file.HasMetaDataKey(key) else default

    def _read_segment_table(self) -> dict[int, tuple[int, int]]:
        """Return the layer and stored value of each label of a Slicer segmentation."""
        indices = list(takewhile(lambda index: self._get_field(f"Segment{index}_ID"), count()))
        if not indices:
            return {}
        # Before Slicer 4.11, each segment has its own layer, with the value 1.
        layers = [int(self._get_field(f"Segment{index}_Layer", str(index))) for index in indices]
        values = [int(self._get_field(f"Segment{index}_LabelValue", "1")) for index in indices]
        labels = values if len(set(values)) == len(values) else [index + 1 for index in indices]
        tags = "".join(self._get_field(f"Segment{index}_Tags") for index in indices)
        self.has_exact_labels, self.is_instance_mask = True, "FreqSeg.object:" in tags
        class_names, class_colours, segments = {}, {}, {}
        for index, label in zip(indices, labels, strict=True):
            name = self._get_field(f"Segment{index}_Name", f"class {label}")
            if name == "__ignore__":
                segments[IGNORE_LABEL] = (layers[index], values[index])
                continue
            class_names[label], segments[label] = name, (layers[index], values[index])
            if components := self._get_field(f"Segment{index}_Color").split():
                red, green, blue = (round(255 * float(component)) for component in components)
                class_colours[label] = (red, green, blue)
        self.class_names, self.class_colours = class_names, class_colours
        return segments


def _convert_itk_error(path: Path, error: RuntimeError) -> FreqsegError:
    """ITK's message has several lines of source locations before the cause."""
    return FreqsegError(f"{path}: not a readable image ({str(error).strip().splitlines()[-1]})")
