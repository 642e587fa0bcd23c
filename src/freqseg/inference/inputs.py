"""The forms of `Model.segment`'s input: paths, arrays and tensors, alone or in batches."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import convert_to_8bit, read_image

type ImageInput = ArrayLike | str | os.PathLike[str]

_MAX_CHANNEL_COUNT = 4


def split_batch(images: Any) -> Sequence[ImageInput] | None:
    """Return the images of a list or of a 4D array; None if `images` is one image."""
    if isinstance(images, list | tuple):
        # Nested lists of numbers are one image.
        return None if images and isinstance(images[0], list | tuple) else images
    return list(images) if getattr(images, "ndim", 0) == 4 else None


def load_pixels(image: ImageInput) -> np.ndarray:
    """Return one image as uint8 (H, W) or (H, W, 3).

    A tensor is (C, H, W) and an array (H, W, C), unless only the other order has 1 to 4 channels.
    """
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image)).pixels
    pixels = convert_to_array(image)
    if pixels.ndim == 3:
        can_be_first, can_be_last = (pixels.shape[axis] <= _MAX_CHANNEL_COUNT for axis in (0, 2))
        if not (can_be_first or can_be_last):
            raise FreqsegError(
                f"image must be (H, W), (H, W, C) or (C, H, W) with C <= {_MAX_CHANNEL_COUNT}, "
                f"got {pixels.shape}; pass a list for several greyscale images"
            )
        is_tensor = hasattr(image, "detach")
        # A leading axis of 2 or 4 is more likely a stack of greyscale images than alpha channels.
        if can_be_first and (is_tensor or not can_be_last) and len(pixels) in (1, 3):
            pixels = pixels.transpose(1, 2, 0)
    return convert_to_8bit(pixels)


def convert_to_array(values: Any) -> np.ndarray:
    """Return `values`, which may be a torch tensor on any device, as a NumPy array."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        return (values.float() if values.is_floating_point() else values).numpy()
    with wrap_errors("image", "not an array"):
        return np.asarray(values)
