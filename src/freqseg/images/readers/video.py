"""Video files, as stacks of the frames that a player displays."""

from pathlib import Path

import numpy as np

from freqseg.images.filenames import get_image_stem
from freqseg.images.readers.base import ImageHeader, ImageReader
from freqseg.images.readers.video_decoder import VideoDecoder


class VideoReader(ImageReader):
    is_lossy = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._decoder = VideoDecoder(path, lambda: str(path.absolute()))
        height, width = self._decoder.read_frame(0).shape[:2]
        self.header = ImageHeader(
            "stack",
            height,
            width,
            channel_count=3,
            frames=self._decoder.frame_count,
            spacing_source="a video has no calibration",
            group=get_image_stem(path),
            is_8bit=True,
            pixel_aspect_ratio=self._decoder.read_pixel_aspect_ratio(),
        )

    def read_values(self, frame: int) -> np.ndarray:
        return self._decoder.read_frame(frame)

    def read_frame_times(self) -> np.ndarray | None:
        return self._decoder.frame_times
