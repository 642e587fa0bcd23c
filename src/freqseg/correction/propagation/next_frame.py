"""Propagation of a mask from one video frame to the next."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from freqseg.correction.patches import (
    Correction,
    Patch,
    check_same_shape,
    get_full_window,
    get_window_origin,
    pad_window,
    translate_window,
)
from freqseg.correction.refiner.refinement import RefinerFunction, refine_mask
from freqseg.correction.regions import iter_label_windows
from freqseg.images import convert_to_8bit, resize_to_square_rgb

_FLOW_SIZE = 256


@Correction
def follow_motion(mask: np.ndarray, image: ArrayLike, next_image: ArrayLike) -> Patch:
    """Translate each connected foreground region by the median optical flow inside it.

    Shapes are preserved, because they may be user-edited and per-pixel flow is noisy.
    """
    frames = []
    for name, frame in (("image", image), ("next_image", next_image)):
        pixels = convert_to_8bit(frame)
        check_same_shape(name, pixels.shape[:2], mask)
        frames.append(cv2.cvtColor(resize_to_square_rgb(pixels, _FLOW_SIZE), cv2.COLOR_RGB2GRAY))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*frames, None)
    scale = np.divide(mask.shape, _FLOW_SIZE)
    components = cv2.connectedComponents((mask > 0).view(np.uint8))[1]
    result, stride = np.zeros_like(mask), max(int(scale.min()), 1)
    for component, window in iter_label_windows(components, None):
        inside = components[window] == component
        samples = np.argwhere(inside[::stride, ::stride]) * stride
        positions = (samples if len(samples) else np.argwhere(inside)) + get_window_origin(window)
        motion = np.median(flow[tuple((positions / scale).astype(int).T)], axis=0)
        shift = np.rint(motion[::-1] * scale).astype(int)
        target = pad_window(translate_window(window, shift), 0, mask.shape)
        source = translate_window(target, -shift)
        if result[target].size:
            np.copyto(result[target], mask[source], where=components[source] == component)
    return Patch(get_full_window(mask.shape), result)


@Correction
def carry(
    mask: np.ndarray, image: ArrayLike, next_image: ArrayLike, run: RefinerFunction | None = None
) -> Patch:
    """Propagate `mask` to `next_image`: `follow_motion`, then the refiner `run` on each label."""
    pixels = convert_to_8bit(next_image)
    patch = follow_motion.compute_patch(mask, image, pixels)
    for label, _ in list(iter_label_windows(patch.labels, None)):
        refined_patch = refine_mask(pixels, patch.labels, [], label, predict_logits=run)
        patch.labels[refined_patch.window] = refined_patch.labels
    return patch
