"""A DICOM series as a stack in slice order."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images.geometry import VoxelGrid
from freqseg.images.intensity import Window
from freqseg.images.readers.base import ImageReader, Region
from freqseg.images.readers.dicom import DicomReader
from freqseg.images.readers.dicom_series import DicomSeries, list_dicom_series
from freqseg.images.stacks import find_series_stack


class DicomSeriesReader(ImageReader):
    """Each frame equals the image of its own file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._series = find_series_stack(path) or _get_only_series(path)
        header, frame_count = self._open_slice(0).header, len(self._series.paths)
        self.header = replace(
            header,
            kind="stack" if frame_count > 1 else "still",
            frames=frame_count,
            group=header.group or path.absolute().name,
        )

    @property
    def voxel_grid(self) -> VoxelGrid | None:
        return self._series.voxel_grid

    def read_values(self, frame: int) -> np.ndarray:
        return self._open_slice(frame).read_values(0)

    def read_source(self, frame: int, region: Region | None = None, level: int = 0) -> np.ndarray:
        return self._open_slice(frame).read_source(0)

    def render_pixels(self, source_pixels: np.ndarray, frame: int) -> np.ndarray:
        return self._open_slice(frame).render_pixels(source_pixels, 0)

    def get_windows(self, source_pixels: np.ndarray, frame: int) -> list[Window]:
        return self._open_slice(frame).get_windows(source_pixels, 0)

    def _open_slice(self, frame: int) -> DicomReader:
        return DicomReader(self._series.paths[frame])


def _get_only_series(directory: Path) -> DicomSeries:
    if not directory.exists():
        raise FreqsegError(f"{directory}: no such DICOM series")
    series_list = list_dicom_series(directory)
    if len(series_list) == 1:
        return series_list[0]
    message = (
        f"{directory}: a directory is an image only if it holds one DICOM series; "
        f"found {len(series_list)}"
    )
    if names := [repr(series.stack_path.name) for series in series_list if series.stack_path]:
        message += f". Append one of {', '.join(names)} to the path"
    raise FreqsegError(message)
