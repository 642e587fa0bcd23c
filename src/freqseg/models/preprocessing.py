"""Select the part of an image that a network receives, and map its outputs back to the image."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from freqseg.images import detect_field_of_view, resize_image, resize_to_square_rgb
from freqseg.models.card import Preprocessing

_MIN_CROP_SIZE = 32
_FIELD_MARGIN_FRACTION = 0.01
_BAR_SAMPLE_COUNT = 64
_BAR_TOLERANCE = 3
_MAX_NOISE_LEVEL = 8
_MAX_SHADING_DEVIATION = 15
_MAX_GREY_CHROMA = 24


@dataclass(frozen=True)
class Crop:
    """A rectangle in an image of `image_shape`; `bottom` and `right` are exclusive."""

    top: int
    left: int
    bottom: int
    right: int
    image_shape: tuple[int, int]

    @classmethod
    def from_whole_image(cls, pixels: np.ndarray) -> Self:
        height, width = pixels.shape[:2]
        return cls(0, 0, height, width, (height, width))

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def is_whole_image(self) -> bool:
        return self.shape == self.image_shape

    def paste_plane(self, plane: np.ndarray, shape: tuple[int, int], fill: float = 0) -> np.ndarray:
        """Resample a float32 `plane` of this crop to a grid of `shape` over the whole image."""
        grid_scale = np.divide(shape, self.image_shape)
        extent = grid_scale * self.shape
        if (extent < 0.7 * np.array(plane.shape)).any():
            # Bilinear sampling alone would alias.
            height, width = np.minimum(np.ceil(1.4 * extent), plane.shape).astype(int).tolist()
            plane = resize_image(plane, (height, width))
        scale = extent / plane.shape
        start = grid_scale * (self.top, self.left)
        offset = start + (scale - 1) / 2
        matrix = np.array([[scale[1], 0, offset[1]], [0, scale[0], offset[0]]])
        pasted_plane = cv2.warpAffine(plane, matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        (top, left), (bottom, right) = np.rint([start, start + extent]).astype(int)
        pasted_plane[:top] = pasted_plane[bottom:] = pasted_plane[:, :left] = pasted_plane[
            :, right:
        ] = fill
        return pasted_plane


def select_crop(pixels: np.ndarray, preprocessing: Preprocessing) -> Crop:
    """Return the part of 8-bit `pixels` that is resized to the network's input."""
    full_crop = Crop.from_whole_image(pixels)
    if not preprocessing.crop_to_field:
        return full_crop
    channels_last = np.atleast_3d(pixels)
    top, bottom = _find_content_rows(channels_last)
    left, right = _find_content_rows(channels_last[top:bottom].swapaxes(0, 1))
    corners = np.array([(top, left), (bottom, right)])
    field = detect_field_of_view(pixels[top:bottom, left:right])
    if field is not None:
        column, row, width, height = cv2.boundingRect(field)
        margin = _FIELD_MARGIN_FRACTION * np.array([(-height, -width), (height, width)])
        box = np.array([(row, column), (row + height, column + width)]) + margin
        box = corners[0] + box * (corners[1] - corners[0]) / field.shape
        corners = np.clip(np.rint(box).astype(int), corners[0], corners[1])
    if (corners[1] - corners[0]).min() < _MIN_CROP_SIZE:
        return full_crop
    top, left, bottom, right = corners.ravel().tolist()
    return Crop(top, left, bottom, right, full_crop.image_shape)


def _find_content_rows(pixels: np.ndarray) -> tuple[int, int]:
    """Return the start and stop of the rows of (H, W, C) `pixels` between uniform bars."""
    sample = pixels[:, :: max(1, pixels.shape[1] // _BAR_SAMPLE_COUNT)]
    return _count_bar_rows(sample), len(sample) - _count_bar_rows(sample[::-1])


def _count_bar_rows(sample: np.ndarray) -> int:
    def compare_rows(rows: np.ndarray) -> np.ndarray:
        distances = np.abs(rows.astype(np.int16) - sample[0, 0])
        return np.maximum.reduce(np.unstack(distances, axis=2)) > _BAR_TOLERANCE

    if compare_rows(sample[:1]).any():
        return 0
    differs = compare_rows(sample)
    first_content_row = int(differs.any(axis=1).argmax())
    # A bar ends at a straight edge; a uniform background around an object does not. The 8 rows
    # allow for JPEG ringing.
    edge_rows = differs[first_content_row : first_content_row + 9]
    is_bar = edge_rows.mean(axis=1).max() > 0.9
    return first_content_row if is_bar else 0


def is_featureless(pixels: np.ndarray) -> bool:
    """Whether the network's uint8 (h, w, 3) input holds only sensor noise and uneven lighting."""
    if cv2.meanStdDev(pixels)[1].max() > _MAX_SHADING_DEVIATION:
        return False
    block_means = resize_image(pixels, (32, 32)).reshape(-1, 3).astype(np.float64)
    noise_level = np.sqrt(np.maximum(pixels.var(axis=(0, 1)) - block_means.var(axis=0), 0)).max()
    # The lighting is modelled as a quadratic surface.
    rows, columns = np.indices((32, 32)).reshape(2, -1) / 32
    basis = np.stack([rows**0, rows, columns, rows**2, columns**2, rows * columns], axis=1)
    residual = block_means - basis @ np.linalg.lstsq(basis, block_means)[0]
    return bool(
        noise_level <= _MAX_NOISE_LEVEL and np.ptp(residual, axis=0).max() <= 4 + noise_level
    )


def create_network_input(cropped: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """Convert the 8-bit crop of an image to the network's uint8 (h, w, 3) input."""
    if preprocessing.resize:
        pixels = resize_to_square_rgb(cropped, preprocessing.size)
    else:
        pixels = np.dstack([cropped] * 3) if cropped.ndim == 2 else cropped
    return _inpaint_colour_overlays(pixels) if preprocessing.inpaint_overlays else pixels


def _inpaint_colour_overlays(pixels: np.ndarray) -> np.ndarray:
    """Replace Doppler flow and coloured annotations in uint8 RGB `pixels` by their surroundings.

    An image that is mostly coloured, such as tinted B-mode or a photograph, is returned unchanged.
    """
    red, green, blue = cv2.split(pixels)
    brightness = cv2.max(cv2.max(red, green), blue)
    chroma = brightness - cv2.min(cv2.min(red, green), blue)
    is_overlay = chroma > _MAX_GREY_CHROMA
    grey_count = np.count_nonzero((brightness > _MAX_GREY_CHROMA) & (chroma < brightness // 8))
    if not 0 < np.count_nonzero(is_overlay) < 2 * grey_count:
        return pixels
    mask = cv2.dilate(is_overlay.view(np.uint8), np.ones((3, 3), np.uint8))
    grey = cv2.inpaint(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), mask, 2, cv2.INPAINT_TELEA)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
