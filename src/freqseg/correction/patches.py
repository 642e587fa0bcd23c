"""Windows and patches: changes to part of a mask, at a cost independent of the image size."""

from collections.abc import Callable, Sequence
from functools import update_wrapper
from typing import Concatenate, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL

Window = tuple[slice, slice]
"""Rows and columns, each with an explicit start and stop."""
Point = tuple[float, float]
"""(row, column); integers are pixel centres."""
Points = Sequence[Point] | np.ndarray
EMPTY_WINDOW: Window = (slice(0, 0), slice(0, 0))


class Patch(NamedTuple):
    window: Window
    labels: np.ndarray
    """The new `mask[window]`."""


class Correction[**Arguments]:
    """Decorates a function that returns a `Patch`. A call returns a patched uint16 copy of `mask`.

    `compute_patch` is the undecorated function, which requires a uint16 mask. Only a call leaves
    ignored pixels unchanged.
    """

    def __init__(self, compute_patch: Callable[Concatenate[np.ndarray, Arguments], Patch]) -> None:
        self.compute_patch = compute_patch
        update_wrapper(self, compute_patch)

    def __call__(
        self, mask: np.ndarray, /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> np.ndarray:
        labels = copy_as_mask(mask)
        patch = preserve_ignored_pixels(
            lambda counted: self.compute_patch(counted, *arguments, **options), labels
        )
        labels[patch.window] = patch.labels
        return labels


def preserve_pixels(
    compute_patch: Callable[[np.ndarray], Patch], mask: np.ndarray, is_preserved: np.ndarray
) -> Patch:
    """Run `compute_patch` with the bool `is_preserved` as background, and keep those pixels."""
    window, labels = compute_patch(mask * ~is_preserved)
    return Patch(window, np.where(is_preserved[window], mask[window], labels))


def preserve_ignored_pixels(
    compute_patch: Callable[[np.ndarray], Patch], mask: np.ndarray
) -> Patch:
    if mask.max() < IGNORE_LABEL:
        return compute_patch(mask)
    return preserve_pixels(compute_patch, mask, mask == IGNORE_LABEL)


def copy_as_mask(mask: ArrayLike) -> np.ndarray:
    """Return a uint16 (H, W) copy of `mask`. Raise if the cast is lossy."""
    values = np.asarray(mask)
    if values.dtype.kind in "buif" and values.ndim == 2 and values.size:
        with np.errstate(invalid="ignore"):
            labels = values.astype(np.uint16)
        if np.can_cast(values.dtype, np.uint16) or np.array_equal(labels, values):
            return labels
    raise FreqsegError(
        "mask must be an (H, W) array of integers in [0, 65535], "
        f"got {values.dtype} of shape {values.shape}"
    )


def check_same_shape(name: str, shape: tuple[int, ...], mask: np.ndarray) -> None:
    """Raise if `shape`, of the argument `name`, differs from the shape of `mask`."""
    if shape != mask.shape:
        raise FreqsegError(f"{name} has shape {shape}, but mask has shape {mask.shape}")


def create_empty_patch(mask: np.ndarray) -> Patch:
    return Patch(EMPTY_WINDOW, mask[EMPTY_WINDOW])


def get_full_window(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def get_window_origin(window: Window) -> np.ndarray:
    """Return int (2,): the first row and column of `window`."""
    return np.array([window[0].start, window[1].start])


def get_window_shape(window: Window) -> tuple[int, int]:
    rows, columns = window
    return rows.stop - rows.start, columns.stop - columns.start


def find_bounding_window(region: np.ndarray) -> Window | None:
    """Return the bounding window of the bool `region`; None if it is empty."""
    if not region.any():
        return None
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def pad_window(window: Window, margin: float, shape: tuple[int, ...]) -> Window:
    """Pad `window` by `margin` pixels and clip it to `shape`; empty if it lies outside."""
    padding = int(np.ceil(margin))
    rows, columns = (
        slice(min(max(span.start - padding, 0), size), min(max(span.stop + padding, 0), size))
        for span, size in zip(window, shape, strict=False)
    )
    return rows, columns


def get_window_around(points: Points, margin: float, shape: tuple[int, ...]) -> Window:
    """Return the bounding window of `points`, padded by `margin` and clipped to `shape`."""
    top, left = np.floor(np.min(points, axis=0)).astype(int).tolist()
    bottom, right = np.ceil(np.max(points, axis=0)).astype(int).tolist()
    return pad_window((slice(top, bottom + 1), slice(left, right + 1)), margin, shape)


def union_windows(*windows: Window) -> Window:
    """Return the bounding window of the non-empty `windows`."""
    non_empty = [window for window in windows if min(get_window_shape(window)) > 0]
    rows, columns = (
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*(non_empty or [EMPTY_WINDOW]), strict=True)
    )
    return rows, columns


def translate_window(window: Window, offset: np.ndarray) -> Window:
    rows, columns = (
        slice(span.start + step, span.stop + step)
        for span, step in zip(window, offset.tolist(), strict=True)
    )
    return rows, columns


def get_relative_window(window: Window, outer_window: Window) -> Window:
    """Return `window` in the coordinates of an array that covers `outer_window`."""
    return translate_window(window, -get_window_origin(outer_window))


def crop_patch_to_changes(patch: Patch, mask: np.ndarray) -> Patch | None:
    """Crop `patch` to the pixels where it differs from `mask`; None if there are none."""
    changed_window = find_bounding_window(patch.labels != mask[patch.window])
    if changed_window is None:
        return None
    return Patch(
        translate_window(changed_window, get_window_origin(patch.window)),
        patch.labels[changed_window],
    )


def extend_patch(patch: Patch, mask: np.ndarray, window: Window) -> Patch:
    """Extend `patch` with the labels of `mask` so that it also covers `window`."""
    extended_window = union_windows(patch.window, window)
    labels = mask[extended_window].copy()
    if patch.labels.size:
        labels[get_relative_window(patch.window, extended_window)] = patch.labels
    return Patch(extended_window, labels)
