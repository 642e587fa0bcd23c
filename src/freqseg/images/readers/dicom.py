"""DICOM single frames and cine loops, displayed as a DICOM viewer displays them."""

import io
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_fragments
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array

from freqseg.errors import FreqsegError
from freqseg.images import intensity
from freqseg.images.filenames import get_image_stem
from freqseg.images.geometry import VoxelGrid, create_slice_grid
from freqseg.images.intensity import FULL_8BIT_WINDOW, Window, apply_window
from freqseg.images.readers.base import (
    ImageHeader,
    ImageReader,
    check_image_size,
    select_sample_indices,
)
from freqseg.images.readers.dicom_codecs import register_decoders
from freqseg.images.readers.dicom_series import (
    DicomSeries,
    find_dicom_series,
    read_dicom_instance,
)
from freqseg.images.readers.dicom_spacing import (
    get_functional_group,
    parse_spacing,
    read_dicom_aspect_ratio,
    read_dicom_spacing,
)

# Larger files are read from disk frame by frame.
_MAX_CACHED_BYTES = 64 * 2**20
_UNCOMPRESSED_SYNTAXES = (None, uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)

register_decoders()


class DicomReader(ImageReader):
    sample_frame_count = 5

    @classmethod
    def open_file(cls, path: Path) -> ImageReader:
        instance = read_dicom_instance(path)
        # A slide that is exactly one tile is an ordinary image.
        if instance.slide_shape and (instance.frame_count, instance.shape) != (
            1,
            instance.slide_shape,
        ):
            from freqseg.images.readers.openslide import OpenSlideReader

            return OpenSlideReader(path)
        return cls(path)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        self._dataset = dataset = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        if not dataset.get("Rows") or not dataset.get("Columns"):
            raise FreqsegError(f"{path}: not a DICOM image; it has no Rows and Columns")
        frame_count = int(dataset.get("NumberOfFrames") or 1)
        check_image_size(path, dataset.Rows, dataset.Columns, frame_count)
        self._transfer_syntax = dataset.file_meta.get("TransferSyntaxUID")
        self._byte_count = path.stat().st_size
        bit_count = frame_count * dataset.Rows * dataset.Columns * dataset.BitsAllocated
        if self._transfer_syntax in _UNCOMPRESSED_SYNTAXES and bit_count > 8 * self._byte_count:
            raise FreqsegError(f"{path}: its header declares more pixels than the file holds")
        self._photometric = str(dataset.get("PhotometricInterpretation", "MONOCHROME2"))
        self.is_lossy = dataset.get("LossyImageCompression") == "01"
        spacing, spacing_source = read_dicom_spacing(dataset)
        patient_id = str(dataset.get("PatientID") or "").strip()
        # The images of one examination show one patient, also without a patient id.
        group = patient_id or str(dataset.get("StudyInstanceUID") or "")
        self.header = ImageHeader(
            "stack" if frame_count > 1 else "still",
            dataset.Rows,
            dataset.Columns,
            channel_count=1 if self._photometric.startswith("MONOCHROME") else 3,
            frames=frame_count,
            spacing=spacing,
            spacing_source=spacing_source,
            group=group or (get_image_stem(path) if frame_count > 1 else None),
            pixel_aspect_ratio=read_dicom_aspect_ratio(dataset),
            is_8bit=self._is_8bit and not self._has_voi_transform(0),
            has_burned_in_annotation=str(dataset.get("BurnedInAnnotation")).upper() == "YES",
        )

    def read_values(self, frame: int) -> np.ndarray:
        syntax = self._transfer_syntax
        with self._lock:
            if syntax in uid.MPEGTransferSyntaxes:
                return self._video_decoder.read_frame(frame)
            is_seekable = syntax is not None and not syntax.is_deflated
            is_streamed = is_seekable and self._byte_count > _MAX_CACHED_BYTES
            source = self.path if is_streamed else self._complete_dataset
        return pixel_array(source, index=frame)

    def convert_photometric(self, values: np.ndarray, frame: int) -> np.ndarray:
        if self._photometric == "PALETTE COLOR":
            colours = apply_color_lut(values, self._dataset)[..., :3]
            return (colours >> 8 if self._has_16bit_palette else colours).astype(np.uint8)
        if self.header.is_colour or (self._is_8bit and not self._has_voi_transform(frame)):
            return values
        attributes = get_functional_group(self._dataset, "PixelValueTransformationSequence", frame)
        rescaled_values = apply_modality_lut(values, attributes)
        if rescaled_values.dtype.kind != "f":
            return rescaled_values
        slope, intercept = attributes.get("RescaleSlope", 1), attributes.get("RescaleIntercept", 0)
        return values if (slope, intercept) == (1, 0) else rescaled_values.astype(np.float32)

    def get_windows(self, source_pixels: np.ndarray, frame: int) -> list[Window]:
        if self.header.is_colour:
            white = 255 if source_pixels.dtype == np.uint8 else 2**self._dataset.BitsStored - 1
            return [(0, white)] * 3
        black, white = self._get_grey_window(frame)
        return [(white, black) if self._photometric == "MONOCHROME1" else (black, white)]

    def render_pixels(self, source_pixels: np.ndarray, frame: int) -> np.ndarray:
        if self.header.is_colour:
            return super().render_pixels(source_pixels, frame)
        attributes = self._get_voi_attributes(frame)
        stored_window = _read_window(attributes)
        if stored_window and attributes.get("VOILUTFunction") == "SIGMOID":
            centre, width = np.mean(stored_window), stored_window[1] - stored_window[0]
            grey = apply_window(np.tanh(2 * (source_pixels - centre) / width), -1, 1)
        elif not stored_window and attributes.get("VOILUTSequence"):
            white = 2 ** attributes.VOILUTSequence[0].LUTDescriptor[2] - 1
            grey = apply_window(apply_voi_lut(source_pixels.astype(np.int32), attributes), 0, white)
        else:
            grey = apply_window(source_pixels, *self._get_grey_window(frame))
        return 255 - grey if self._photometric == "MONOCHROME1" else grey

    def read_frame_times(self) -> np.ndarray | None:
        intervals_ms = self._dataset.get("FrameTimeVector")
        if isinstance(intervals_ms, MultiValue) and len(intervals_ms) == self.header.frames:
            return (np.cumsum(np.array(intervals_ms, float)) - float(intervals_ms[0])) / 1000
        if interval_ms := _get_first_value(self._dataset.get("FrameTime")):
            return np.arange(self.header.frames) * interval_ms / 1000
        return None

    @cached_property
    def voxel_grid(self) -> VoxelGrid | None:
        """The grid of the series or of the frames; that of one slice in an irregular series."""
        if "ImagePositionPatient" in self._dataset:
            if (series := find_dicom_series(self.path)) and series.voxel_grid:
                return series.voxel_grid
            instance = read_dicom_instance(self.path)
            if instance.frame_count == 1:
                return DicomSeries((instance,)).voxel_grid
        positions = [
            self._get_frame_attribute("PlanePositionSequence", "ImagePositionPatient", frame)
            for frame in range(self.header.frames)
        ]
        orientation = self._get_frame_attribute(
            "PlaneOrientationSequence", "ImageOrientationPatient"
        )
        spacing = parse_spacing(self._get_frame_attribute("PixelMeasuresSequence", "PixelSpacing"))
        if not (all(positions) and orientation and spacing):
            return None
        return create_slice_grid(list(orientation), spacing, positions, self.header.shape)

    def get_slice_index(self, frame: int) -> int:
        series = find_dicom_series(self.path) if self.header.frames == 1 else None
        return series.indices_by_name[self.path.name] if series and series.voxel_grid else frame

    def sample_unpadded_values(self, frame: int) -> np.ndarray:
        """Return a 1D sample of the source values of `frame`, without its declared padding."""
        values = self.read_values(frame)
        source_pixels = self.convert_photometric(values, frame)
        if isinstance(padding := self._dataset.get("PixelPaddingValue"), int):
            limit = self._dataset.get("PixelPaddingRangeLimit")
            # Some writers use the unsigned VR for signed pixels.
            bounds = np.array([padding, padding if limit is None else limit]).astype(values.dtype)
            source_pixels = source_pixels[(values < bounds.min()) | (values > bounds.max())]
        return intensity.sample_values(source_pixels)

    @cached_property
    def automatic_window(self) -> Window:
        """The value range of the frames, or of the series that a single frame belongs to."""
        is_slice = self.header.frames == 1 and "SeriesInstanceUID" in self._dataset
        if is_slice and (series := find_dicom_series(self.path)) and len(series.paths) > 1:
            return _estimate_series_window(series)
        frames = select_sample_indices(self.header.frames, self.sample_frame_count)
        return _compute_inlier_range(map(self.sample_unpadded_values, frames))

    def _get_grey_window(self, frame: int) -> Window:
        if stored_window := _read_window(self._get_voi_attributes(frame)):
            return stored_window
        is_displayable = self._is_8bit and not self._has_voi_transform(frame)
        return FULL_8BIT_WINDOW if is_displayable else self.automatic_window

    def _get_voi_attributes(self, frame: int) -> pydicom.Dataset:
        return get_functional_group(self._dataset, "FrameVOILUTSequence", frame)

    def _has_voi_transform(self, frame: int) -> bool:
        attributes = self._get_voi_attributes(frame)
        return bool(_read_window(attributes) or attributes.get("VOILUTSequence"))

    def _get_frame_attribute(self, group_keyword: str, keyword: str, frame: int = 0) -> Any:
        return get_functional_group(self._dataset, group_keyword, frame).get(keyword)

    @property
    def _is_8bit(self) -> bool:
        dataset = self._dataset
        is_unsigned_byte = dataset.BitsAllocated == 8 and not dataset.get("PixelRepresentation")
        return is_unsigned_byte and dataset.get("BitsStored") == 8

    @cached_property
    def _has_16bit_palette(self) -> bool:
        """Some scanners store 8-bit colours in 16-bit entries."""
        indices = np.arange(2 ** min(self._dataset.BitsStored, 16), dtype=np.uint16)
        return bool(apply_color_lut(indices[None], self._dataset).max() > 255)

    @cached_property
    def _complete_dataset(self) -> pydicom.Dataset:
        dataset = pydicom.dcmread(self.path, force=True)
        if self._transfer_syntax is None:
            is_implicit, is_little_endian = dataset.original_encoding
            syntax = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
            dataset.file_meta.TransferSyntaxUID = (
                uid.ImplicitVRLittleEndian if is_implicit else syntax
            )
        return dataset

    @cached_property
    def _video_decoder(self) -> Any:
        from freqseg.images.readers.video_decoder import VideoDecoder

        _, *fragments = generate_fragments(pydicom.dcmread(self.path).PixelData)
        stream = b"".join(fragments)
        return VideoDecoder(self.path, lambda: io.BytesIO(stream))


@lru_cache(maxsize=16)
def _estimate_series_window(series: DicomSeries) -> Window:
    samples = []
    for index in select_sample_indices(len(series.paths), 9):
        # A damaged slice is reported when it is read itself.
        with suppress(Exception):
            samples.append(DicomReader(series.paths[index]).sample_unpadded_values(0))
    return _compute_inlier_range(samples)


def _compute_inlier_range(samples: Iterable[np.ndarray]) -> Window:
    inliers = intensity.remove_outliers(np.concatenate(list(samples)))
    return (float(inliers.min()), float(inliers.max())) if inliers.size else FULL_8BIT_WINDOW


def _read_window(attributes: pydicom.Dataset) -> Window | None:
    """Return the first stored window. PS3.3 C.11.2.1.2: a LINEAR window ends one value early."""
    centre = _get_first_value(attributes.get("WindowCenter"))
    width = _get_first_value(attributes.get("WindowWidth"))
    if centre is None or not width:
        return None
    is_linear = attributes.get("VOILUTFunction") not in ("LINEAR_EXACT", "SIGMOID")
    return centre - width / 2, centre + width / 2 - is_linear


def _get_first_value(value: Any) -> float | None:
    if isinstance(value, MultiValue):
        value = value[0] if value else None
    return None if value in (None, "") else float(value)
