"""TIFF as a single frame, a stack of pages or a slide (pyramidal TIFF, OME-TIFF and SVS)."""

import logging
import re
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from freqseg.errors import FreqsegError
from freqseg.images.formats import MASK_METADATA_KEY
from freqseg.images.intensity import Window
from freqseg.images.pixels import drop_alpha
from freqseg.images.readers.array import (
    MILLIMETRES_PER_UNIT,
    STRIPPED_SLIDE_PIXELS,
    TILED_SLIDE_PIXELS,
    ArrayIndex,
    ArrayReader,
    is_auxiliary_series_name,
)
from freqseg.images.readers.base import Spacing, create_spacing

# A coarser resolution tag is the dots per inch of a printer or a screen.
_MAX_RESOLUTION_TAG_MM = 0.01
_MILLIMETRES_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_GREY_PHOTOMETRICS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)

# tifffile logs errors that it then raises or has worked around.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffReader(ArrayReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = tifffile.TiffFile(path)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._zarr_arrays: dict[tuple[int, int], Any] = {}
        if not self._file.series:
            raise FreqsegError(f"{path}: holds no image; the file may be truncated")
        self._series_list = self.select_series()
        series = self._series_list[0]
        self._page = page = series.keyframe
        self.is_lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        if label_type := (self._file.shaped_metadata or [{}])[0].get(MASK_METADATA_KEY):
            self.has_exact_labels, self.is_instance_mask = True, label_type == "instances"
        axes = (
            series.axes.replace("C", "Q").replace("S", "C") if "S" in series.axes else series.axes
        )
        self._has_alpha = "S" in series.axes and self._is_last_sample_alpha()
        channel_count = series.shape[axes.index("C")] - self._has_alpha if "C" in axes else 1
        if page.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED):
            channel_count = 3
        min_slide_pixels = TILED_SLIDE_PIXELS if page.is_tiled else STRIPPED_SLIDE_PIXELS
        self.initialize_header(
            f"I{axes}",
            [(len(self._series_list), *level.shape) for level in series.levels],
            series.dtype,
            int(np.prod(page.chunks)),
            *self._read_spacing(),
            orientation=int(page.tags.valueof("Orientation", 1)),
            min_slide_pixels=0 if page.is_svs else min_slide_pixels,
            channel_count=channel_count,
        )
        segment_ends = np.add(page.dataoffsets, page.databytecounts)
        if segment_ends.max(initial=0) > self._file.filehandle.size:
            raise FreqsegError(f"{path}: the file is truncated")

    def select_series(self) -> list[Any]:
        """Return the series whose frames form the image, without labels and thumbnails."""
        all_series = self._file.series
        series_list = [
            series
            for series in all_series
            if not is_auxiliary_series_name(series.name) and not series.keyframe.is_reduced
        ] or all_series[:1]
        layouts = {(series.axes, series.shape, series.dtype) for series in series_list}
        pixel_sizes = set(re.findall(r'PhysicalSizeX="[^"]+"', self._file.ome_metadata or ""))
        is_stackable = len(layouts) == 1 and len(pixel_sizes) < 2
        if len(series_list) > 1 and (not is_stackable or series_list[0].is_pyramidal):
            shapes = ", ".join(str(series.shape) for series in series_list[:4])
            raise FreqsegError(
                f"{self.path}: holds {len(series_list)} image series that do not form one stack "
                f"(shapes {shapes}); save each series as a file"
            )
        return series_list

    def read_array(self, level: int, index: ArrayIndex) -> np.ndarray:
        series_index, *series_indices = index
        assert isinstance(series_index, int)
        series = self._series_list[series_index]
        with self._lock:
            if self.header.kind != "slide" and len(series) == 1 and set(series.axes) <= set("YXS"):
                return series.asarray()[tuple(series_indices)]
            if (series_index, level) not in self._zarr_arrays:
                import zarr  # Slow to import, and single pages do not need it.

                self._file.filehandle.set_lock(True)
                store = series.aszarr(level=level)
                self._zarr_arrays[series_index, level] = zarr.open_array(store, mode="r")
        return np.asarray(self._zarr_arrays[series_index, level][tuple(series_indices)])

    def read_palette(self) -> np.ndarray | None:
        if self._page.photometric != PHOTOMETRIC.PALETTE or self._page.colormap is None:
            return None
        colours = self._page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)

    def read_values(self, frame: int) -> np.ndarray:
        values = super().read_values(frame)
        # Fax-style masks store white as 0.
        return ~values if values.dtype == bool and self._is_inverted else values

    def get_windows(self, source_pixels: np.ndarray, frame: int) -> list[Window]:
        windows = super().get_windows(source_pixels, frame)
        if self._is_inverted and source_pixels.dtype != bool:
            return [(white, black) for black, white in windows]
        return windows

    def convert_photometric(self, values: np.ndarray, frame: int) -> np.ndarray:
        page = self._page
        if (palette := self.read_palette()) is not None:
            return palette[drop_alpha(values).astype(np.intp)]
        if values.dtype == np.uint8 and page.bitspersample < 8:
            values = values * np.uint8(255 // (2**page.bitspersample - 1))
        if page.photometric == PHOTOMETRIC.SEPARATED and values.shape[2:] >= (4,):
            reflectance = 1 - values / np.float32(np.iinfo(values.dtype).max)
            return np.rint(255 * reflectance[..., :3] * reflectance[..., 3:4]).astype(np.uint8)
        if page.photometric == PHOTOMETRIC.YCBCR and not self.is_lossy:
            size = (values.shape[1], values.shape[0])
            return np.array(Image.frombytes("YCbCr", size, values.tobytes()).convert("RGB"))
        if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.CFA):
            name = PHOTOMETRIC(page.photometric).name
            raise FreqsegError(f"{self.path}: unsupported colour space {name}; save it as RGB")
        return drop_alpha(values) if self._has_alpha else values

    @property
    def _is_inverted(self) -> bool:
        return self._page.photometric == PHOTOMETRIC.MINISWHITE

    def _is_last_sample_alpha(self) -> bool:
        page = self._page
        if page.samplesperpixel not in (2, 4) or not page.extrasamples:
            return False
        is_grey = page.photometric in _GREY_PHOTOMETRICS
        return not is_grey or page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED

    def _read_spacing(self) -> tuple[Spacing | None, str]:
        page = self._page
        if match := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description):
            size_mm = float(match[1].replace(",", ".")) / 1000
            return create_spacing(size_mm, size_mm), "the scanner's microns per pixel"
        if self._file.is_ome:
            sizes_mm = (self._read_ome_pixel_size(axis) for axis in "YX")
            return create_spacing(*sizes_mm), "OME-TIFF's pixel size"
        if "XResolution" not in page.tags or "YResolution" not in page.tags:
            return None, ""
        columns_per_unit, rows_per_unit = page.resolution
        if not columns_per_unit or not rows_per_unit:
            return None, ""
        imagej_unit = str((self._file.imagej_metadata or {}).get("unit")).lower()
        unit_mm, source = MILLIMETRES_PER_UNIT.get(imagej_unit), "ImageJ's pixel size"
        if unit_mm is None:
            unit_mm = _MILLIMETRES_PER_RESOLUTION_UNIT.get(page.resolutionunit, 0)
            source = "the TIFF's resolution"
            if unit_mm / columns_per_unit > _MAX_RESOLUTION_TAG_MM:
                return None, ""
        return create_spacing(unit_mm / rows_per_unit, unit_mm / columns_per_unit), source

    def _read_ome_pixel_size(self, axis: str) -> float | None:
        """Return the pixel size along `axis` of the selected series, in millimetres."""
        elements = re.findall(r"<(?:\w+:)?Pixels\b[^>]*>", self._file.ome_metadata or "")
        series_index = self._file.series.index(self._series_list[0])
        element = elements[series_index] if series_index < len(elements) else ""
        size = re.search(rf'PhysicalSize{axis}="([^"]+)"', element)
        unit = re.search(rf'PhysicalSize{axis}Unit="([^"]+)"', element)
        unit_name = unit[1].replace("&#181;", "µ") if unit else "µm"
        return float(size[1]) * MILLIMETRES_PER_UNIT.get(unit_name, 0) if size else None
