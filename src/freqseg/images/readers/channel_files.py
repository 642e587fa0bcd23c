"""nnU-Net's CASE_0000, CASE_0001, ... as the channels of one image, opened by the first file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images.formats import list_channel_files
from freqseg.images.geometry import VoxelGrid
from freqseg.images.intensity import Window
from freqseg.images.readers.base import ImageReader, check_image_size
from freqseg.images.sources import UNREADABLE_MESSAGE, find_reader_class


class ChannelFilesReader(ImageReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._readers = list(map(_open_channel_file, list_channel_files(path)))
        header = self._readers[0].header
        for reader in self._readers:
            layout = (reader.header.shape, reader.header.frames, reader.header.channel_count)
            if layout != (header.shape, header.frames, 1) or reader.header.kind == "slide":
                raise FreqsegError(
                    f"{reader.path}: a channel file must be greyscale, with {header.frames} "
                    f"frames of {header.width} x {header.height} pixels"
                )
        check_image_size(path, *header.shape, header.frames, len(self._readers))
        is_8bit = all(reader.header.is_8bit for reader in self._readers)
        self.header = replace(header, channel_count=len(self._readers), is_8bit=is_8bit)

    @property
    def voxel_grid(self) -> VoxelGrid | None:
        return self._readers[0].voxel_grid

    def read_values(self, frame: int) -> np.ndarray:
        return np.stack([reader.read_source(frame) for reader in self._readers], axis=-1)

    def get_windows(self, source_pixels: np.ndarray, frame: int) -> list[Window]:
        return [
            reader.get_windows(source_pixels[..., index], frame)[0]
            for index, reader in enumerate(self._readers)
        ]


def _open_channel_file(path: Path) -> ImageReader:
    with wrap_errors(path, UNREADABLE_MESSAGE):
        return find_reader_class(path, combine_channel_files=False)(path)
