"""Slide scanner formats and DICOM whole-slide images, through OpenSlide."""

import weakref
from pathlib import Path

import numpy as np
import openslide
from PIL import Image

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_stem
from freqseg.images.readers.base import (
    NO_SPACING,
    ImageHeader,
    ImageReader,
    Region,
    check_slide_size,
    create_spacing,
)


class OpenSlideReader(ImageReader):
    is_lossy = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._slide = openslide.OpenSlide(path)
        except openslide.OpenSlideUnsupportedFormatError:
            raise FreqsegError(f"{path}: not a slide format that OpenSlide supports") from None
        weakref.finalize(self, self._slide.close)
        properties = self._slide.properties
        # MRXS and SCN pad the scanned area. QuPath omits the padding, also from its coordinates.
        full_width, full_height = self._slide.dimensions
        default_bounds = {"x": 0, "y": 0, "width": full_width, "height": full_height}
        self._left, self._top, width, height = (
            int(properties.get(f"openslide.bounds-{name}", default))
            for name, default in default_bounds.items()
        )
        check_slide_size(path, height, width, 3)
        spacing = create_spacing(
            *(float(properties.get(f"openslide.mpp-{axis}", 0)) / 1000 for axis in "yx")
        )
        self._background = "#" + properties.get("openslide.background-color", "ffffff")
        self.header = ImageHeader(
            "slide",
            height,
            width,
            channel_count=3,
            spacing=spacing,
            spacing_source="the scanner's microns per pixel" if spacing else NO_SPACING,
            group=properties.get("dicom.PatientID", "").strip() or get_image_stem(path),
            is_8bit=True,
            level_shapes=tuple(
                (max(1, rows * height // full_height), max(1, columns * width // full_width))
                for columns, rows in self._slide.level_dimensions
            ),
        )

    def read_region_values(self, region: Region, level: int) -> np.ndarray:
        top, left, height, width = region
        # OpenSlide takes the position in the pixels of level 0.
        downsample = self._slide.level_downsamples[level]
        position = (self._left + round(left * downsample), self._top + round(top * downsample))
        tile = self._slide.read_region(position, level, (width, height))
        # Areas that were not scanned are transparent.
        canvas = Image.new("RGB", tile.size, self._background)
        canvas.paste(tile, mask=tile)
        return np.array(canvas)
