"""Smart click, stroke and box: the refiner's passes, and the constraints on what it may change."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from freqseg.correction.patches import (
    Patch,
    Window,
    check_same_shape,
    copy_as_mask,
    get_relative_window,
    get_window_origin,
    get_window_shape,
)
from freqseg.correction.prompts import Box, Click, Prompt, Stroke, get_prompt_points
from freqseg.correction.refiner.crop_selection import (
    REFINER_INPUT_SIZE,
    convert_bounds_to_window,
    convert_window_to_bounds,
    is_truncated_by_crop,
    select_enclosing_crop,
    select_prompt_crop,
)
from freqseg.correction.refiner.inputs import (
    RefinerInput,
    draw_prompt,
    find_bounding_box,
    select_marked_components,
)
from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import MAX_LABEL, convert_to_8bit

type RefinerFunction = Callable[[np.ndarray], np.ndarray]
"""Maps `RefinerInput.build_planes()`, uint8 (S, S, 10), to float32 logits (S, S)."""

_BUNDLED_REFINER = "freqseg.correction.refiner.network:predict_refiner_logits"
_MAX_PASSES = 3
_ZOOM_OUT_SCALE = 1.8
_MAX_ZOOM_IN_RATIO = 0.6


def correct(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    clicks: Sequence[Prompt | tuple[float, float, bool]] = (),
    label: int = 1,
    painted: np.ndarray | None = None,
) -> np.ndarray:
    """Return a uint16 copy of `mask`, (H, W) or None for an empty one, after the last of `clicks`.

    `clicks` holds all prompts so far, each (row, column, adds), a `Stroke` or a `Box`. Without
    any, `label` is fitted to `image`. Pixels that are True in `painted` do not change.
    """
    pixels = convert_to_8bit(image)
    labels = np.zeros(pixels.shape[:2], np.uint16) if mask is None else copy_as_mask(mask)
    with wrap_errors("clicks", "not a list of (row, column, adds)"):
        prompts = [click if isinstance(click, Stroke | Box) else Click(*click) for click in clicks]
    patch = refine_mask(pixels, labels, prompts, label, painted)
    labels[patch.window] = patch.labels
    return labels


def refine_mask(
    image: np.ndarray,
    mask: np.ndarray,
    prompts: Sequence[Prompt],
    label: int = 1,
    painted: np.ndarray | None = None,
    predict_logits: RefinerFunction | None = None,
) -> Patch:
    """Like `correct`, for a uint8 `image` and a uint16 `mask`. The time scales with the change."""
    _validate_arguments(image, mask, label, painted)
    prompts = [_clip_prompt(prompt, mask.shape) for prompt in prompts]
    if prompts and isinstance(box := prompts[-1], Box) and not box.adds:
        window = _get_covering_window(get_prompt_points(box))
        return _create_patch(mask, window, mask[window] == label, 0, painted)
    predict_logits = predict_logits or pkgutil.resolve_name(_BUNDLED_REFINER)
    refiner_input = create_refiner_input(image, mask, prompts, label)
    logits = predict_logits(refiner_input.build_planes())
    for _ in range(_MAX_PASSES - 1):
        if (next_window := _select_next_window(refiner_input, logits)) is None:
            break
        refiner_input = replace(refiner_input, window=next_window)
        logits = predict_logits(refiner_input.build_planes())
    return create_patch_from_logits(refiner_input, logits, painted)


def create_refiner_input(
    image: np.ndarray, mask: np.ndarray, prompts: Sequence[Prompt], label: int
) -> RefinerInput:
    """Return the input of the first pass."""
    if not prompts:
        window = select_enclosing_crop(find_bounding_box(mask == label), mask.shape)
        return RefinerInput(image, mask, label, (), window)
    last_prompt, points = prompts[-1], get_prompt_points(prompts[-1])
    if isinstance(last_prompt, Box):
        window = select_enclosing_crop(points, mask.shape)
        return RefinerInput(image, mask, label, [last_prompt], window)
    if not last_prompt.adds:
        # A negative prompt applies to the label under it, even if that is not `label`.
        prompted_labels = _get_labels_under_prompt(mask, last_prompt)
        if label not in prompted_labels and prompted_labels.any():
            label, prompts = int(prompted_labels[prompted_labels > 0][0]), [last_prompt]
    # A prompt that the mask contradicts has been undone or overridden.
    consistent_prompts = [
        prompt
        for prompt in prompts[:-1]
        if ((_get_labels_under_prompt(mask, prompt) == label) == prompt.adds).mean() > 0.5
    ]
    window = select_prompt_crop(mask, label, points)
    return RefinerInput(image, mask, label, [*consistent_prompts, last_prompt], window)


def create_patch_from_logits(
    refiner_input: RefinerInput, logits: np.ndarray, painted: np.ndarray | None = None
) -> Patch:
    """Convert float32 `logits`, (S, S), to a patch at the image's resolution."""
    if refiner_input.has_point_prompt:
        return _create_point_prompt_patch(refiner_input, logits, painted)
    mask, label, prompts = refiner_input.mask, refiner_input.label, refiner_input.prompts
    crop = refiner_input.window
    window = _get_covering_window(get_prompt_points(prompts[-1])) if prompts else crop
    foreground = _upsample_and_threshold(logits, crop)[get_relative_window(window, crop)]
    old_labels = mask[window]
    if not (prompts or (old_labels == label).any()):
        return Patch(window, old_labels.copy())
    changes = np.where(foreground, old_labels == 0, old_labels == label)
    return _create_patch(mask, window, changes, foreground * np.uint16(label), painted)


def _create_point_prompt_patch(
    refiner_input: RefinerInput, logits: np.ndarray, painted: np.ndarray | None
) -> Patch:
    mask, label, prompt = refiner_input.mask, refiner_input.label, refiner_input.prompts[-1]
    points, new_label = get_prompt_points(prompt), label if prompt.adds else 0
    change_logits = refiner_input.compute_change_logits(logits)
    bounds = find_bounding_box(change_logits > 0) + np.array([[-2], [2]])
    bounds = np.clip(bounds, 0, REFINER_INPUT_SIZE)
    corners = np.rint(refiner_input.map_to_image(bounds)) - [[0], [1]]
    window = _get_covering_window(np.vstack([corners, points]))
    old_labels = mask[window]
    changes = _upsample_and_threshold(change_logits[convert_bounds_to_window(bounds)], window)
    # A positive prompt overwrites the background, and another label only if it is under the prompt.
    replaceable = {0, *_get_labels_under_prompt(mask, prompt).tolist()} if prompt.adds else {label}
    changes &= np.logical_or.reduce([old_labels == value for value in replaceable])
    if painted is not None:
        changes &= ~painted[window]
    canvas = np.zeros(old_labels.shape, np.uint8)
    draw_prompt(canvas, points - get_window_origin(window))
    prompt_pixels = canvas.view(bool)
    # Upsampling, other labels and painted pixels can each split the change into fragments.
    changes = select_marked_components(changes | prompt_pixels, prompt_pixels)
    if not prompt.adds:
        changes &= old_labels == label
    return _create_patch(mask, window, changes, new_label, None)


def _select_next_window(refiner_input: RefinerInput, logits: np.ndarray) -> Window | None:
    """Return a larger crop if the change is truncated, a smaller for a small object, else None."""
    if not refiner_input.has_point_prompt:
        return None
    change = refiner_input.compute_change_logits(logits) > 0
    window, shape = refiner_input.window, refiner_input.mask.shape
    if is_truncated_by_crop(find_bounding_box(change), change.shape, window, shape):
        return select_enclosing_crop(convert_window_to_bounds(window), shape, _ZOOM_OUT_SCALE)
    object_region = select_marked_components(
        change | (refiner_input.resampled_mask > 127), refiner_input.prompt_mask
    )
    object_bounds = refiner_input.map_to_image(find_bounding_box(object_region))
    object_crop = select_enclosing_crop(object_bounds, shape)
    max_size = _MAX_ZOOM_IN_RATIO * max(get_window_shape(window))
    return object_crop if max(get_window_shape(object_crop)) < max_size else None


def _upsample_and_threshold(logits: np.ndarray, window: Window) -> np.ndarray:
    """Return `logits > 0` after bilinear resizing to the shape of `window`."""
    quantized_logits = np.clip(128 + 24 * logits, 0, 255).astype(np.uint8)
    size = get_window_shape(window)[::-1]
    return cv2.resize(quantized_logits, size, interpolation=cv2.INTER_LINEAR) > 127


def _create_patch(
    mask: np.ndarray,
    window: Window,
    changes: np.ndarray,
    new_labels: int | np.ndarray,
    painted: np.ndarray | None,
) -> Patch:
    """Return `mask[window]` with `new_labels` where `changes` is True and `painted` is not."""
    if painted is not None:
        changes = changes & ~painted[window]
    labels = mask[window].copy()
    np.copyto(labels, new_labels, where=changes)
    return Patch(window, labels)


def _get_covering_window(points: np.ndarray) -> Window:
    return convert_bounds_to_window(np.array([points.min(axis=0), points.max(axis=0) + 1], int))


def _get_labels_under_prompt(mask: np.ndarray, prompt: Prompt) -> np.ndarray:
    return mask[tuple(get_prompt_points(prompt).astype(int).T)]


def _clip_prompt(prompt: Prompt, shape: tuple[int, ...]) -> Prompt:
    """Round `prompt` to pixels and clip it to `shape`. Raise if it lies entirely outside."""
    points = np.rint(get_prompt_points(prompt))
    if not (points.size and np.isfinite(points).all()):
        raise FreqsegError(f"a prompt must have finite coordinates, got {prompt}")
    last_index = np.subtract(shape, 1)
    if (points.max(axis=0) < 0).any() or (points.min(axis=0) > last_index).any():
        raise FreqsegError(
            f"Row {points[0, 0]:.0f}, column {points[0, 1]:.0f} is outside the image, "
            f"which has {shape[0]} rows and {shape[1]} columns"
        )
    clipped_points = [(row, column) for row, column in np.clip(points, 0, last_index).tolist()]
    adds = bool(prompt.adds)
    if isinstance(prompt, Click):
        return Click(*clipped_points[0], adds)
    if isinstance(prompt, Stroke):
        return Stroke(clipped_points, adds)
    return Box(clipped_points[0], clipped_points[1], adds)


def _validate_arguments(
    image: np.ndarray, mask: np.ndarray, label: int, painted: np.ndarray | None
) -> None:
    check_same_shape("image", image.shape[:2], mask)
    if painted is not None:
        check_same_shape("painted", painted.shape, mask)
        if painted.dtype != bool:
            raise FreqsegError(f"painted must have dtype bool, got {painted.dtype}")
    if not 1 <= label <= MAX_LABEL:
        raise FreqsegError(f"label must be in [1, {MAX_LABEL}], got {label}")
