"""Reader subclasses with the 8-bit conversion on which format 1 studies' image digests rest."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.images.intensity import FULL_8BIT_WINDOW, Window, apply_window, find_bit_depth_window
from freqseg.images.pixels import drop_alpha
from freqseg.images.readers.base import ImageReader
from freqseg.images.readers.dicom import DicomReader
from freqseg.images.readers.nifti import NiftiReader
from freqseg.images.readers.ome_zarr import OmeZarrReader
from freqseg.images.readers.openslide import OpenSlideReader
from freqseg.images.readers.pillow import PillowReader
from freqseg.images.readers.tiff import TiffReader


class _BitDepthConversion(ImageReader):
    """Drops the last of 2 or 4 channels, and windows by the extreme values."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.header = replace(self.header, channel_count=3 if self.header.channel_count > 2 else 1)

    def read_source(self, *arguments: Any, **options: Any) -> np.ndarray:
        return drop_alpha(super().read_source(*arguments, **options))

    def estimate_window(self, sample: np.ndarray) -> Window:
        return find_bit_depth_window(sample)


class _Format1PillowReader(_BitDepthConversion, PillowReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_deep_png = False
        self.header = replace(self.header, kind="still", frames=1)


class _Format1TiffReader(_BitDepthConversion, TiffReader):
    def select_series(self) -> list[Any]:
        return self._file.series[:1]

    def render_pixels(self, source_pixels: np.ndarray, frame: int) -> np.ndarray:
        if not self._is_inverted or source_pixels.dtype in (bool, np.uint8):
            return super().render_pixels(source_pixels, frame)
        window = find_bit_depth_window(source_pixels[np.isfinite(source_pixels)])
        return 255 - apply_window(source_pixels, *window)


class _Format1OmeZarrReader(_BitDepthConversion, OmeZarrReader):
    def select_series(self, group: Any) -> str:
        return "0"


class _Format1NiftiReader(NiftiReader):
    def has_vector_axis(self) -> bool:
        return False

    def get_windows(self, source_pixels: np.ndarray, frame: int) -> list[Window]:
        return [FULL_8BIT_WINDOW if source_pixels.dtype == np.uint8 else self._window]

    @cached_property
    def _window(self) -> Window:
        sample = np.concatenate([image[np.isfinite(image)] for image in self.iterate_samples()])
        if not sample.any():
            return FULL_8BIT_WINDOW
        min_value, max_value = float(sample.min()), float(sample.max())
        if min_value >= 0 and max_value <= 255:
            return 0, 1 if max_value <= 1 else 255
        return min_value, max(
            float(np.percentile(sample, 99.9)), min_value + (max_value - min_value) / 16
        )


class _Format1DicomReader(DicomReader):
    @cached_property
    def automatic_window(self) -> Window:
        sample = list(self.iterate_samples())
        return float(np.nanmin(sample)), float(np.nanmax(sample))


FORMAT1_READERS: dict[type[ImageReader], type[ImageReader]] = {
    PillowReader: _Format1PillowReader,
    TiffReader: _Format1TiffReader,
    OpenSlideReader: _Format1TiffReader,
    OmeZarrReader: _Format1OmeZarrReader,
    NiftiReader: _Format1NiftiReader,
    DicomReader: _Format1DicomReader,
}
