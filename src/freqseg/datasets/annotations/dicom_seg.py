"""DICOM Segmentation objects: binary, fractional and label map."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from freqseg.datasets.annotations.base import AnnotationDocument, Colour, Shape
from freqseg.datasets.annotations.geometry import Bitmap, Patch, crop_mask
from freqseg.datasets.annotations.image_index import ImageIndex
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.errors import FreqsegError
from freqseg.images import check_image_size, is_dicom_file

if TYPE_CHECKING:
    from pydicom import Dataset

_SOP_CLASS_UIDS = (b"1.2.840.10008.5.1.4.1.1.66.4", b"1.2.840.10008.5.1.4.1.1.66.7")
_FILE_META_BYTES = 256
"""Enough to reach the Media Storage SOP Class UID, and too few to reach a referenced one."""
_PLANE_GROUPS = ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence")
_GRID_TOLERANCE_PX = 0.1
_PLANE_TOLERANCE_MM = 0.05


class _Plane(NamedTuple):
    """A pixel grid in patient coordinates, in mm."""

    origin: np.ndarray
    steps: np.ndarray
    """(2, 3): the offsets to the next row and to the next column."""

    def compute_distance(self, point: np.ndarray) -> float:
        normal = np.cross(*self.steps)
        return float(abs((point - self.origin) @ normal) / np.linalg.norm(normal))


class _SourceImage(NamedTuple):
    path: Path
    shape: tuple[int, int]
    frame_count: int
    series_uid: str
    plane: _Plane | None


class _SourceImages:
    def __init__(self, index: ImageIndex) -> None:
        from pydicom import dcmread

        self.by_uid: dict[str, _SourceImage] = {}
        for path in filter(is_dicom_file, index.paths):
            with suppress(Exception):  # The import reports unreadable images.
                header = dcmread(path, stop_before_pixels=True)
                self.by_uid[header.SOPInstanceUID] = _SourceImage(
                    path,
                    (header.Rows, header.Columns),
                    int(header.get("NumberOfFrames") or 1),
                    header.get("SeriesInstanceUID", ""),
                    _read_plane(header, header, header),
                )

    @cached_property
    def by_series_uid(self) -> dict[str, list[_SourceImage]]:
        images = defaultdict(list)
        for image in self.by_uid.values():
            images[image.series_uid].append(image)
        return images


class DicomSegReader:
    title = "DICOM SEG"

    def __init__(self) -> None:
        self._sources: _SourceImages | None = None

    def can_read(self, file: AnnotationFile) -> bool:
        meta = file.head[128:_FILE_META_BYTES]
        return meta.startswith(b"DICM") and any(uid in meta for uid in _SOP_CLASS_UIDS)

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        from pydicom import dcmread
        from pydicom.pixels import iter_pixels

        header = dcmread(file.path)
        if "TotalPixelMatrixRows" in header:
            raise FreqsegError(f"{file.path}: tiled segmentations of slides are not supported")
        check_image_size(file.path, header.Rows, header.Columns)
        sources = self._sources = self._sources or _SourceImages(document.index)
        names, object_ids = {}, {}
        for segment in sorted(header.SegmentSequence, key=lambda segment: segment.SegmentNumber):
            names[segment.SegmentNumber] = name = str(segment.SegmentLabel)
            document.declared_classes.setdefault(name, _read_colour(segment))
            if (tracking_id := str(segment.get("TrackingID", ""))).isdecimal():
                object_ids[segment.SegmentNumber] = int(tracking_id)
        document.has_instances = bool(object_ids) or len(set(names.values())) < len(names)
        # A SEG may omit the empty frames of the slices that it refers to.
        for series in header.get("ReferencedSeriesSequence", []):
            for instance in series.get("ReferencedInstanceSequence", []):
                source = sources.by_uid.get(instance.ReferencedSOPInstanceUID)
                if source and source.frame_count == 1:
                    document.add_case((source.path, None, None), source.path.name, source.shape)
        frames = zip(header.PerFrameFunctionalGroupsSequence, iter_pixels(header), strict=True)
        for index, (groups, pixels) in enumerate(frames):
            plane = _read_plane(*(_get_group(header, groups, name) for name in _PLANE_GROUPS))
            source, frame = _find_source(header, groups, plane, sources)
            if source is None:
                document.missing_references.append(f"the source image of frame {index + 1}")
                continue
            entry = document.add_case((source.path, frame, None), source.path.name, source.shape)
            for number, mask in _iter_segments(header, groups, pixels):
                bitmap = Bitmap(_place_mask(mask, plane, source))
                object_id = object_ids.get(number, int(number))
                document.add_shape(entry, Shape(names[number], bitmap, object_id=object_id))


def _get_group(header: Dataset, frame_groups: Dataset, name: str) -> Any:
    """Return the frame's functional group `name`, or else the shared one, or else {}."""
    for groups in (frame_groups, *header.get("SharedFunctionalGroupsSequence", [])):
        if groups.get(name):
            return groups[name][0]
    return {}


def _read_plane(position: Any, orientation: Any, measures: Any) -> _Plane | None:
    origin, spacing = position.get("ImagePositionPatient"), measures.get("PixelSpacing")
    directions = orientation.get("ImageOrientationPatient")
    if not (origin and spacing and directions):
        return None
    steps = np.array(directions, float).reshape(2, 3)[::-1] * np.array(spacing, float)[:, None]
    return _Plane(np.array(origin, float), steps)


def _find_source(
    header: Dataset, groups: Dataset, plane: _Plane | None, sources: _SourceImages
) -> tuple[_SourceImage | None, int | None]:
    """Return a SEG frame's image and its 0-based frame: by reference, or else by position."""
    derivation = _get_group(header, groups, "DerivationImageSequence")
    for reference in derivation.get("SourceImageSequence", []):
        if source := sources.by_uid.get(reference.ReferencedSOPInstanceUID):
            frame = int(reference.ReferencedFrameNumber) - 1 if source.frame_count > 1 else None
            return source, frame
    matches = [
        source
        for series in header.get("ReferencedSeriesSequence", [])
        for source in sources.by_series_uid.get(series.SeriesInstanceUID, [])
        if plane
        and source.plane
        and source.frame_count == 1
        and source.plane.compute_distance(plane.origin) < _PLANE_TOLERANCE_MM
    ]
    return (matches[0] if len(matches) == 1 else None), None


def _iter_segments(
    header: Dataset, groups: Dataset, pixels: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (segment number, bool (H, W)) for one frame."""
    if header.SegmentationType == "LABELMAP":
        for number in np.unique(pixels).tolist():
            if number != header.get("PixelPaddingValue", 0):
                yield number, pixels == number
        return
    segment = _get_group(header, groups, "SegmentIdentificationSequence")
    maximum = header.MaximumFractionalValue if header.SegmentationType == "FRACTIONAL" else 1
    yield int(segment["ReferencedSegmentNumber"].value), pixels >= maximum / 2


def _place_mask(mask: np.ndarray, plane: _Plane | None, source: _SourceImage) -> Patch:
    """Map `mask` to the source's pixel grid, which may differ by flips, a transpose and a crop."""
    if plane is None or source.plane is None:
        if mask.shape != source.shape:
            raise ValueError(f"its frames are {mask.shape}, and {source.path.name} {source.shape}")
        return crop_mask(mask)
    to_pixels = np.linalg.pinv(source.plane.steps)
    matrix, offset = plane.steps @ to_pixels, (plane.origin - source.plane.origin) @ to_pixels
    rounded_matrix = matrix.round()
    error = (
        np.abs(matrix - rounded_matrix).max() * max(mask.shape)
        + np.abs(offset - offset.round()).max()
    )
    if not (
        error < _GRID_TOLERANCE_PX and np.array_equal(rounded_matrix @ rounded_matrix.T, np.eye(2))
    ):
        raise ValueError(f"its pixel grid is not that of {source.path.name}; resample it")
    opposite_corner = offset.round() + (np.array(mask.shape) - 1) @ rounded_matrix
    top, left = np.minimum(offset.round(), opposite_corner).astype(int).tolist()
    row_step, column_step = rounded_matrix.sum(axis=1).astype(int).tolist()
    mask = mask[::row_step, ::column_step]
    return crop_mask(mask if rounded_matrix[0, 0] else mask.T, top, left)


def _read_colour(segment: Dataset) -> Colour | None:
    """Convert the segment's 16-bit CIELab value, which is relative to D50, to sRGB."""
    if not (value := segment.get("RecommendedDisplayCIELabValue")):
        return None
    from PIL import Image, ImageCms

    # Pillow stores a* and b* as signed bytes.
    encoded_colour = (np.array(value) / 257).round().astype(np.uint8)
    encoded_colour[1:] ^= 128
    profiles = ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB")
    transform = ImageCms.buildTransform(*profiles, "LAB", "RGB")
    red, green, blue = transform.apply(
        Image.frombytes("LAB", (1, 1), encoded_colour.tobytes())
    ).tobytes()
    return red, green, blue
