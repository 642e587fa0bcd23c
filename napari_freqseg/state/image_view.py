"""The intensity window and the channels of a study's images."""

import numpy as np
from pydantic import BaseModel

from freqseg import images
from freqseg.study import ImageLocation


class ImageView(BaseModel, frozen=True):
    """Stored in `StudySettings.display`. A `window` or `channels` of None is the file's default."""

    window: tuple[float, float] | None = None
    channels: tuple[int, ...] | None = None
    is_model_input: bool = False
    """Whether models receive this view. Otherwise it only changes the display."""

    @property
    def is_default(self) -> bool:
        return self.window is None and self.channels is None

    @property
    def changes_model_input(self) -> bool:
        return self.is_model_input and not self.is_default

    def read_pixels(self, location: ImageLocation) -> np.ndarray:
        """Return uint8 (H, W) or (H, W, 3)."""
        path, frame, region = location.path, location.frame, location.region
        image = images.read_image(path, frame, region, channels=self.channels, window=self.window)
        return image.pixels
