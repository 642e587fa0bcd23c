"""The refiner's input planes for one crop, and the change that its logits imply.

S is REFINER_INPUT_SIZE.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from freqseg.correction.patches import Window
from freqseg.correction.prompts import Box, Prompt, get_prompt_points
from freqseg.correction.refiner.crop_selection import (
    REFINER_INPUT_SIZE,
    convert_window_to_bounds,
    resample_image_crop,
    resample_mask_crop,
)

PLANE_COUNT = 10
"""RGB, then these, which are `networks.PROMPT_PLANES`."""
(
    _MASK_PLANE,
    _POSITIVE_PLANE,
    _NEGATIVE_PLANE,
    _PREVIOUS_POSITIVE_PLANE,
    _PREVIOUS_NEGATIVE_PLANE,
    _BOX_PLANE,
    _RADIUS_PLANE,
) = range(3, PLANE_COUNT)
_INPUT_SHAPE = (REFINER_INPUT_SIZE, REFINER_INPUT_SIZE)
_DILATION_KERNEL = np.ones((3, 3), np.uint8)
_UNCHANGED_LOGIT = -4


@dataclass(frozen=True)
class RefinerInput:
    image: np.ndarray
    mask: np.ndarray
    label: int
    prompts: Sequence[Prompt]
    """Oldest first; the last is applied. Without prompts, all of `label` is fitted to the image."""
    window: Window

    @cached_property
    def resampled_mask(self) -> np.ndarray:
        """uint8 (S, S): the coverage of `label`, from 0 to 255."""
        return resample_mask_crop(self.mask, self.label, self.window)

    @cached_property
    def prompt_mask(self) -> np.ndarray:
        """bool (S, S): the pixels under the last click or stroke, or inside the last box."""
        return self._rasterize_prompts(self.prompts[-1:])

    @property
    def has_point_prompt(self) -> bool:
        """The last prompt is a click or a stroke, which only adds or only removes."""
        return bool(self.prompts) and not isinstance(self.prompts[-1], Box)

    def build_planes(self) -> np.ndarray:
        """Return the network's input, uint8 (S, S, 10)."""
        planes = np.zeros((*_INPUT_SHAPE, PLANE_COUNT), np.uint8)
        planes[..., :3] = np.atleast_3d(resample_image_crop(self.image, self.window))
        planes[..., _MASK_PLANE] = self.resampled_mask
        previous = [prompt for prompt in self.prompts[:-1] if not isinstance(prompt, Box)]
        for plane, adds in ((_PREVIOUS_POSITIVE_PLANE, True), (_PREVIOUS_NEGATIVE_PLANE, False)):
            if prompts := [prompt for prompt in previous if prompt.adds == adds]:
                distances = _compute_clipped_distance(self._rasterize_prompts(prompts))
                planes[..., plane] = 255 / (1 + np.square(distances / 3))
        if self.has_point_prompt:
            adds, distances = self.prompts[-1].adds, self._prompt_distance
            planes[..., _POSITIVE_PLANE if adds else _NEGATIVE_PLANE] = 255 / (1 + distances / 4)
            # Users click an error's centre, so the distance to the outline estimates its radius.
            radius = distances[(self.resampled_mask > 127) == adds].min(initial=REFINER_INPUT_SIZE)
            if radius < REFINER_INPUT_SIZE:
                planes[..., _RADIUS_PLANE] = 255 * np.clip(radius + 0.5 - distances, 0, 1)
        elif self.prompts:
            planes[..., _BOX_PLANE] = 255 * self.prompt_mask
        return planes

    def compute_change_logits(self, logits: np.ndarray) -> np.ndarray:
        """Return float32 (S, S), positive where the last click or stroke applies.

        Of the change that `logits` propose, only the components that touch the prompt are kept.
        """
        adds = self.prompts[-1].adds
        signed_logits = logits if adds else -logits
        if (deficit := 1 - signed_logits[self.prompt_mask].min()) > 0:
            # A Gaussian bump bends the outline around the prompt and leaves no isolated pixel.
            bump = np.exp(-np.square(self._prompt_distance / 2.5))
            signed_logits = signed_logits + deficit * bump
        is_satisfied = (self.resampled_mask > 127) == adds
        change = (signed_logits > 0) & ~is_satisfied | (self._prompt_distance < 1.5)
        change = select_marked_components(change, self.prompt_mask)
        neighbourhood = cv2.dilate(change.view(np.uint8), _DILATION_KERNEL).view(bool)
        change_logits = np.where(is_satisfied, np.maximum(signed_logits, 1), signed_logits)
        return np.where(neighbourhood, change_logits, _UNCHANGED_LOGIT)

    def map_to_image(self, points: np.ndarray) -> np.ndarray:
        """Convert pixel-corner coordinates, (N, 2), from the input planes to the image."""
        start, stop = convert_window_to_bounds(self.window)
        return start + points * (stop - start) / REFINER_INPUT_SIZE

    @cached_property
    def _prompt_distance(self) -> np.ndarray:
        return _compute_clipped_distance(self.prompt_mask)

    def _rasterize_prompts(self, prompts: Sequence[Prompt]) -> np.ndarray:
        start, stop = convert_window_to_bounds(self.window)
        canvas = np.zeros(_INPUT_SHAPE, np.uint8)
        for prompt in prompts:
            points = (get_prompt_points(prompt) + 0.5 - start) * REFINER_INPUT_SIZE / (stop - start)
            draw_prompt(canvas, np.floor(points), isinstance(prompt, Box))
        return canvas.view(bool)


def draw_prompt(canvas: np.ndarray, points: np.ndarray, is_box: bool = False) -> None:
    """Set the uint8 `canvas` to 1 on the polyline `points`, or in the box between two corners."""
    vertices = points[:, ::-1].astype(np.int32)
    if is_box:
        cv2.rectangle(canvas, *vertices.tolist(), 1, cv2.FILLED)
    else:
        cv2.polylines(canvas, [np.vstack([vertices, vertices[-1:]])], False, 1)


def select_marked_components(region: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Return the 4-connected components of the bool `region` that intersect the bool `markers`."""
    component_count, components = cv2.connectedComponents(region.view(np.uint8), connectivity=4)
    is_selected = np.zeros(component_count, bool)
    is_selected[components[markers & region]] = True
    return is_selected[components]


def find_bounding_box(region: np.ndarray) -> np.ndarray:
    """Return int (2, 2): the first row and column of the bool `region`, then the exclusive last."""
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    return np.array([(top, left), (top + height, left + width)])


def _compute_clipped_distance(region: np.ndarray) -> np.ndarray:
    distances = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(distances, 2 * REFINER_INPUT_SIZE)
