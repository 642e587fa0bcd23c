"""The part of an image that a model receives, at the model's resolution, ready to be filtered."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.inference import Model, Result
from freqseg.models import Crop, Preprocessing, select_crop
from freqseg.spectra import FrequencyScale, downsample_to_input_size


@dataclass(frozen=True, eq=False)
class ModelInput:
    """The crop is selected once, so that a filter cannot change it."""

    pixels: np.ndarray
    """uint8 (h, w) or (h, w, 3), covering `crop`."""
    crop: Crop

    @classmethod
    def from_image(cls, pixels: np.ndarray, preprocessing: Preprocessing) -> Self:
        crop = select_crop(pixels, preprocessing)
        if not preprocessing.resize:
            return cls(pixels[crop.window], crop)
        return cls(downsample_to_input_size(pixels[crop.window], preprocessing.size), crop)

    @property
    def whole_image_shape(self) -> tuple[int, int]:
        """The height and width that the whole image has at the resolution of `pixels`."""
        shape = np.multiply(self.pixels.shape[:2], self.crop.image_shape) // self.crop.shape
        return int(shape[0]), int(shape[1])

    def convert_scale(self, image_scale: FrequencyScale) -> FrequencyScale:
        """Return the scale of `pixels`, given that of the whole image."""
        height_fraction, width_fraction = np.divide(self.crop.shape, self.crop.image_shape).tolist()
        return replace(
            image_scale,
            height=image_scale.height * height_fraction,
            width=image_scale.width * width_fraction,
        )

    def render_whole_image(self) -> np.ndarray:
        """Return `pixels` at their position in a black image of `whole_image_shape`."""
        if self.crop.is_whole_image:
            return self.pixels
        planes = np.atleast_3d(self.pixels).transpose(2, 0, 1)
        image = self._paste_planes(planes, self.whole_image_shape).transpose(1, 2, 0)
        return np.ascontiguousarray(image if self.pixels.ndim == 3 else image[..., 0])

    def predict_mask(self, model: Model, knock_out: Collection[str] = ()) -> Result:
        """Return the result of `model` for `pixels`, in the coordinates of the whole image."""
        no_crop = Crop.from_whole_image(self.pixels)
        result = check_full_size(model.segment(self.pixels, crop=no_crop, knock_out=knock_out))
        planes = result.quantized_probabilities
        if not self.crop.is_whole_image:
            planes = self._paste_planes(planes, planes.shape[1:])
        return replace(result, quantized_probabilities=planes, shape=self.crop.image_shape)

    def _paste_planes(self, planes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        pasted_planes = [self.crop.paste_plane(plane.astype(np.float32), shape) for plane in planes]
        return np.rint(pasted_planes).astype(np.uint8)


def check_full_size(result: Result) -> Result:
    """Reject an out-of-memory fallback, whose effect would be attributed to the experiment."""
    if result.notice:
        raise FreqsegError("There is not enough memory to compare masks at the model's input size")
    return result
