"""A model's prediction for one image, as NumPy arrays, so that it can be used without torch."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import resize_image
from freqseg.models import Crop
from freqseg.networks import MapSpec

DEFAULT_THRESHOLD = 0.5
MAX_IN_DISTRIBUTION_SCORE = 1.0
_THUMBNAIL_SIZE = 256
_PREVIEW_SIZE = 384


@dataclass(frozen=True)
class Map:
    """An intermediate tensor of a network.

    `np.asarray(map)` is `map.get_plane()`, resized to the image if the map is in image space.
    """

    spec: MapSpec
    stages: dict[int, np.ndarray]
    """Stage to float32 (channels, h, w), as the network computed it; stage 1 is the finest."""
    image_shape: tuple[int, int]
    """The image's height and width; for a frequency map, those of `crop`."""
    crop: Crop | None = None
    """The part of the image that the network received; None for the whole image."""

    def __repr__(self) -> str:
        shapes = {stage: values.shape for stage, values in self.stages.items()}
        return f"Map({self.spec.name!r}, space={self.spec.space!r}, stages={shapes})"

    def get_plane(self, stage: int | None = None, channel: int | None = None) -> np.ndarray:
        """Return one 2D plane, by default the channel mean of the finest stage.

        A plane in image space covers the whole image, and has its minimum outside `crop`.
        """
        values = self.stages[min(self.stages) if stage is None else stage]
        plane = values.mean(axis=0) if channel is None else values[channel]
        if self.crop is None or self.spec.space != "image":
            return plane
        # Twice the plane's resolution preserves its detail through the sub-pixel translation.
        height, width = 2 * np.multiply(plane.shape, self.image_shape) // self.crop.shape
        return self.crop.paste_plane(plane, (int(height), int(width)), float(plane.min()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        plane = self.get_plane()
        if self.spec.space == "image":
            plane = resize_image(plane, self.image_shape)
        return np.array(plane, dtype=dtype, copy=copy)


@dataclass(frozen=True)
class Result:
    quantized_probabilities: np.ndarray
    """uint8 (classes, size, size) over the whole image: each class's probability times 255.

    Exclusive classes are scaled so that their maximum is the foreground probability. Masks are
    thresholded from these values, so a stored result gives the same pixels as a new one.
    """
    shape: tuple[int, int]
    """The image's height and width."""
    threshold: float = DEFAULT_THRESHOLD
    maps: dict[str, Map] = field(default_factory=dict)
    notice: str = ""
    """The fallback that was used after an out-of-memory error, if any."""
    ood_score: float = 0
    """The distance from the model's training images, 99% of which score at most 1."""
    float_probabilities: np.ndarray | None = None
    """`quantized_probabilities` before quantisation, float32 in [0, 1], if they were requested."""
    thumbnail: np.ndarray | None = None
    """The subsampled uint8 image that a notebook draws the mask on. It is not pickled."""

    @classmethod
    def from_probabilities(
        cls, probabilities: np.ndarray, image: np.ndarray, *, keep_floats: bool, **fields: Any
    ) -> Self:
        """Quantise float32 (classes, h, w) `probabilities` that cover the whole uint8 `image`."""
        height, width = image.shape[:2]
        stride = math.ceil(max(height, width) / _THUMBNAIL_SIZE)
        thumbnail_size = (math.ceil(width / stride), math.ceil(height / stride))
        return cls(
            np.rint(probabilities * 255).astype(np.uint8),
            (height, width),
            float_probabilities=probabilities if keep_floats else None,
            thumbnail=cv2.resize(image, thumbnail_size, interpolation=cv2.INTER_NEAREST),
            **fields,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"thumbnail": None}

    def __repr__(self) -> str:
        return (
            f"Result(shape={self.shape}, classes={len(self.quantized_probabilities)}, "
            f"threshold={self.threshold}, maps={list(self.maps)}, ood_score={self.ood_score:.2f})"
        )

    def render_png(self) -> bytes:
        """Return a small PNG of the mask's outline on `thumbnail`, or else on the probability."""
        from freqseg.plotting import render_outline_overlay

        background = self.thumbnail
        if background is None:
            background = self.quantized_probabilities.max(axis=0)
        scale = _PREVIEW_SIZE / max(self.shape)
        shape = (math.ceil(self.shape[0] * scale), math.ceil(self.shape[1] * scale))
        mask = Result(self.quantized_probabilities, shape, self.threshold).mask
        overlay = render_outline_overlay(resize_image(background, shape), mask, _PREVIEW_SIZE)
        return cv2.imencode(".png", overlay[..., ::-1])[1].tobytes()

    _repr_png_ = render_png  # IPython's display hook.

    @property
    def class_probabilities(self) -> np.ndarray:
        """float32 (classes, H, W) in [0, 1], in steps of 1/255 unless floats were requested."""
        planes = self.float_probabilities
        if planes is None:
            planes = self.quantized_probabilities / np.float32(255)
        return np.stack([resize_image(plane, self.shape) for plane in planes])

    @property
    def is_out_of_distribution(self) -> bool:
        """Whether the image is so unlike the training images that the mask is unreliable."""
        return self.ood_score > MAX_IN_DISTRIBUTION_SCORE

    @cached_property
    def mask(self) -> np.ndarray:
        """uint16 (H, W): 0 for the background, 1 for the card's first class, and so on."""
        return self.mask_at(self.threshold)

    @cached_property
    def instances(self) -> np.ndarray:
        """uint16 (H, W): one id, from 1, for each 8-connected object of one class.

        A model with a boundary output has already separated touching objects in `mask`.
        """
        from skimage.measure import label

        instance_ids, object_count = label(self.mask, connectivity=2, return_num=True)
        if object_count > np.iinfo(np.uint16).max:
            raise FreqsegError(f"instances supports at most 65535 objects, got {object_count}")
        return instance_ids.astype(np.uint16)

    @property
    def probability(self) -> np.ndarray:
        """float32 (H, W) in [0, 1]: the value that `threshold` is compared with."""
        return self._max_probability_and_label[0]

    def mask_at(self, threshold: float) -> np.ndarray:
        """Return the mask at another threshold, without running the network again."""
        check_threshold(threshold)
        probability, labels = self._max_probability_and_label
        return np.multiply(probability > threshold, labels, dtype=np.uint16)

    @cached_property
    def _max_probability_and_label(self) -> tuple[np.ndarray, np.ndarray]:
        planes = (
            resize_image(plane / np.float32(255), self.shape)
            for plane in self.quantized_probabilities
        )
        max_probability = next(planes)
        labels = np.ones((), np.uint16)
        for label, plane in enumerate(planes, start=2):
            labels = np.where(plane > max_probability, np.uint16(label), labels)
            np.maximum(max_probability, plane, out=max_probability)
        return max_probability, labels


def check_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise FreqsegError(f"threshold must be between 0 and 1, got {threshold}")
