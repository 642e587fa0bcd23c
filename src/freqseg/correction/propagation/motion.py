"""Frames at the tracker's working resolution, the optical flow between them, and warping."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from freqseg.correction.patches import Window
from freqseg.correction.propagation.regions import add_margin, compute_extent
from freqseg.images import resize_image

WORKING_SIZE = 384
_MIN_SIDE = 64
_MIN_REGION_AREA = 20
_MIN_EXTENT = 8


@dataclass(frozen=True)
class WorkingFrame:
    """A frame whose longer side is `WORKING_SIZE`."""

    pixels: np.ndarray
    """uint8 (2h, 2w) or (2h, 2w, 3): twice the working resolution, for zoomed crops."""
    grey: np.ndarray
    """uint8 (h, w)."""
    texture: np.ndarray
    """float32: `grey` after a band-pass filter, which removes noise and illumination."""

    @classmethod
    def from_pixels(cls, pixels: np.ndarray) -> Self:
        scale = WORKING_SIZE / max(pixels.shape[:2])
        height, width = (max(_MIN_SIDE, round(side * scale)) for side in pixels.shape[:2])
        detail = resize_image(pixels, (2 * height, 2 * width))
        grey = detail if detail.ndim == 2 else cv2.cvtColor(detail, cv2.COLOR_RGB2GRAY)
        grey = resize_image(grey, (height, width))
        fine_blur, coarse_blur = (
            cv2.GaussianBlur(np.float32(grey), (0, 0), sigma) for sigma in (1.5, 8)
        )
        return cls(detail, grey, fine_blur - coarse_blur)

    def get_crop(self, window: Window) -> np.ndarray:
        """Return the `pixels` of `window`, which is at the working resolution."""
        return self.pixels[tuple(slice(2 * span.start, 2 * span.stop) for span in window)]


@dataclass(frozen=True)
class FlowQuality:
    """How far the optical flow of one region can be trusted."""

    distance: float
    """The mean displacement, relative to the region's extent."""
    inconsistency: float
    """The mean distance between the forward and the backward flow, likewise."""
    correlation: float
    """Between the texture and the previous frame's warped texture."""


class Motion:
    """The optical flow from `previous` to `frame`."""

    def __init__(self, previous: WorkingFrame, frame: WorkingFrame) -> None:
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._backward_flow = estimator.calc(frame.grey, previous.grey, None)
        self.source_map = create_identity_map(frame.grey.shape) + self._backward_flow
        """float32 (h, w, 2): the (column, row) in `previous` of each pixel of `frame`."""
        self.is_new = find_unmapped_pixels(self.source_map)
        """bool (h, w): the pixels that have entered the image."""
        forward_flow = estimator.calc(previous.grey, frame.grey, None)
        self._round_trip = self._backward_flow + compose_maps(forward_flow, self.source_map)
        self._textures = frame.texture, warp_plane(previous.texture, self.source_map)

    def measure_quality(self, region: np.ndarray) -> FlowQuality:
        """Measure in and around the bool `region` of `frame`. If empty, its quality is worst."""
        if not region.any():
            return FlowQuality(1, 1, 0)
        context, extent = add_margin(region), max(_MIN_EXTENT, compute_extent(region))
        distance, inconsistency = (
            float(np.hypot(*flow[context].T).mean()) / extent
            for flow in (self._backward_flow, self._round_trip)
        )
        return FlowQuality(distance, inconsistency, correlate_textures(*self._textures, region))


def create_identity_map(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 (h, w, 2): each pixel's own (column, row)."""
    rows, columns = np.indices(shape, np.float32)
    return np.dstack([columns, rows])


def find_unmapped_pixels(source_map: np.ndarray) -> np.ndarray:
    """Return bool (h, w): where `source_map` points outside the image."""
    return warp_plane(np.ones(source_map.shape[:2], np.uint8), source_map, is_labels=True) == 0


def warp_plane(plane: np.ndarray, source_map: np.ndarray, is_labels: bool = False) -> np.ndarray:
    """Return `plane` sampled at `source_map`, and 0 outside it."""
    interpolation = cv2.INTER_NEAREST if is_labels else cv2.INTER_LINEAR
    return cv2.remap(plane, source_map, None, interpolation)


def compose_maps(earlier_map: np.ndarray, source_map: np.ndarray) -> np.ndarray:
    return cv2.remap(
        earlier_map, source_map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def correlate_textures(first: np.ndarray, second: np.ndarray, region: np.ndarray) -> float:
    """Return the correlation coefficient in and around the bool `region`; 0 if it is empty."""
    context = add_margin(region)
    if np.count_nonzero(context) < _MIN_REGION_AREA:
        return 0.0
    first, second = (plane[context] - plane[context].mean() for plane in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
