"""Decide from one file's values whether they are labels, or grey levels and colours."""

from itertools import combinations

import cv2
import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images.masks.outlines import dilate_region
from freqseg.images.masks.values import (
    GREY_STEP,
    MAX_LABEL,
    MAX_NOISE,
    MAX_SMALL_LABEL,
    WHITE,
    AmbiguousMask,
    DecodedMask,
    count_components_per_label,
    list_values,
    pack_colours,
    renumber_instances,
    unpack_colours,
)

MAX_FLAT_COLOURS = 32
"""A file with more colours may give each object its own."""
# Grey levels chosen for display are at least this far apart; labels are not.
_MIN_LEVEL_GAP = 10
_MIN_LOSSY_PIXEL_COUNT = 9
_MIN_WHITE = 256 - MAX_NOISE
_SQUARE_KERNEL = np.ones((3, 3), np.uint8)
_NOT_A_MASK_MESSAGE = "it looks like a photograph or a probability map"


def decode_mask_values(values: np.ndarray, is_lossy: bool, snap_step: int = 1) -> DecodedMask:
    """Decode the `values` that `normalize_stored_values` returned.

    If only the colours are needed, `snap_step` > 1 subsamples noisy values after finding them.
    """
    if values.ndim == 3:
        return _decode_colours(values, is_lossy, snap_step)
    min_value, max_value = int(values.min()), int(values.max())
    if min_value < 0:
        raise AmbiguousMask(f"its value {min_value} may be background or a class", ("binary",))
    if max_value > MAX_LABEL:
        return renumber_instances(values, f"ids above {MAX_LABEL}")
    if max_value > 255:
        # An 8-bit level that was widened to 16 bits is a multiple of 257.
        is_widened = not (list_values(values) % 257).any() or max_value == MAX_LABEL
        if max_value < 257 * MAX_FLAT_COLOURS or not is_widened:
            return DecodedMask(values)
        values = values >> 8
    return _decode_grey_levels(values.astype(np.uint8, copy=False), is_lossy, snap_step)


def check_ignore_value(values: np.ndarray) -> None:
    """Raise AmbiguousMask if the distinct non-zero `values` are small labels and 255."""
    if len(values) > 1 and values[-1] == 255 and values[-2] <= MAX_SMALL_LABEL:
        raise AmbiguousMask(
            f'it holds labels up to {values[-2]} and 255, which may be a class or "ignore"',
            ("labels", "ignore-255", "binary"),
        )


def _compute_histogram(grey: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
    mask = None if where is None else where.view(np.uint8)
    return cv2.calcHist([grey], [0], mask, [256], [0, 256]).ravel()


def _compute_channel_max(pixels: np.ndarray) -> np.ndarray:
    """Equals `pixels.max(axis=2)`, which NumPy computes many times more slowly."""
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def _find_flat_pixels(values: np.ndarray, tolerance: int = 0) -> np.ndarray:
    """Return where the 3 x 3 neighbourhood varies by at most `tolerance`."""
    spread = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, _SQUARE_KERNEL)
    return (_compute_channel_max(spread) if spread.ndim == 3 else spread) <= tolerance


def _are_levels_spaced(levels: np.ndarray) -> bool:
    return bool(levels.size and np.diff(levels, prepend=0).min() >= _MIN_LEVEL_GAP)


def _decode_grey_levels(grey: np.ndarray, is_lossy: bool, snap_step: int) -> DecodedMask:
    histogram = _compute_histogram(grey)
    levels = np.flatnonzero(histogram[1:]) + 1
    if not levels.size:
        return DecodedMask(grey)
    max_level = int(levels[-1])
    if list(levels) == [255]:
        return DecodedMask(grey // 255, (0, WHITE))
    if max_level <= MAX_SMALL_LABEL:
        if is_lossy:
            raise AmbiguousMask("lossy compression has mixed its labels", ("labels", "binary"))
        return DecodedMask(grey)
    flat_histogram = _compute_histogram(grey, _find_flat_pixels(grey, is_lossy * MAX_NOISE // 4))
    flat_levels = np.flatnonzero(flat_histogram[1:]) + 1
    if max_level >= _MIN_WHITE and _is_soft_binary(grey, histogram, flat_histogram, is_lossy):
        message = f"{'JPEG noise' if is_lossy else 'grey edges'} thresholded at 127"
        return DecodedMask((grey > 127).view(np.uint8), (0, WHITE), (message,), has_soft_edges=True)
    if not is_lossy and _are_levels_spaced(levels) and not _has_blended_rims(grey, flat_levels):
        indices_by_level = np.zeros(256, np.uint8)
        indices_by_level[levels] = range(1, len(levels) + 1)
        colours = (0, *(int(level) * GREY_STEP for level in levels))
        return DecodedMask(indices_by_level[grey], colours)
    has_display_levels = (
        _are_levels_spaced(flat_levels) and flat_levels[-1] >= max_level - MAX_NOISE
    )
    has_edge_levels = len(levels) > 2 * len(flat_levels) or levels[0] >= _MIN_LEVEL_GAP
    if is_lossy or (has_display_levels and has_edge_levels):
        return _snap_to_flat_colours(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), is_lossy, snap_step)
    check_ignore_value(levels)
    has_large_labels = histogram[1:].sum() > 8 * len(levels)
    if len(levels) > MAX_FLAT_COLOURS and has_large_labels and _has_scattered_values(grey):
        raise AmbiguousMask(_NOT_A_MASK_MESSAGE, ("binary", "instances"))
    return DecodedMask(grey)


def _has_scattered_values(grey: np.ndarray) -> bool:
    """Return whether each value occurs in many locations, which an instance id would not."""
    left, right = grey[:, :-1], grey[:, 1:]
    transition_count = np.count_nonzero((left != right) & (left > 0) & (right > 0))
    return bool(transition_count > 0.1 * np.count_nonzero(grey)) and (
        count_components_per_label(grey) > 4
    )


def _has_blended_rims(grey: np.ndarray, flat_levels: np.ndarray) -> bool:
    """Return whether the levels that are not flat occur only around flat ones."""
    has_flat_level = np.isin(grey, flat_levels)
    is_thin = (grey > 0) & ~has_flat_level
    return bool(is_thin.any() and dilate_region(has_flat_level, 1)[is_thin].mean() >= 0.9)


def _is_soft_binary(
    grey: np.ndarray, histogram: np.ndarray, flat_histogram: np.ndarray, is_lossy: bool
) -> bool:
    """Return whether `grey` is white on black, with other values only as noise or on edges."""
    white_count = histogram[_MIN_WHITE:].sum()
    flat_midtone_count = flat_histogram[MAX_NOISE + 1 : _MIN_WHITE].sum()
    if is_lossy:
        return bool(flat_midtone_count < max(_MIN_LOSSY_PIXEL_COUNT, 0.002 * white_count))
    levels = np.flatnonzero(histogram[1:]) + 1
    if len(levels) > 8 and histogram[255] > histogram[MAX_NOISE:].sum() / 2:
        return True
    # A drawing tool's fringe is too dark to see, does not count from 1, and lies near white.
    has_only_dark_levels = levels[0] > 3 and not histogram[MAX_NOISE:255].any()
    is_faint = has_only_dark_levels and 4 * histogram[1:MAX_NOISE].sum() < white_count
    if is_faint and not grey[~dilate_region(grey == 255, 16)].any():
        return True
    is_evenly_used = histogram[levels].max() <= 2 * np.median(histogram[levels])
    if flat_midtone_count or (is_evenly_used and not flat_histogram[1:].any()):
        return False
    has_other_flat_level = flat_histogram[1:255].any()
    if len(levels) > 8 and (histogram[_MIN_WHITE:255].any() or not has_other_flat_level):
        return True
    if has_other_flat_level:
        return False
    is_midtone = (grey > MAX_NOISE) & (grey < 255)
    return not is_midtone.any() or bool(dilate_region(grey == 255, 3)[is_midtone].mean() > 0.9)


def _decode_colours(pixels: np.ndarray, is_lossy: bool, snap_step: int) -> DecodedMask:
    if is_lossy:
        if all(
            cv2.absdiff(*pair).max() <= MAX_NOISE for pair in combinations(cv2.split(pixels), 2)
        ):
            return _decode_grey_levels(
                cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), is_lossy, snap_step
            )
        return _snap_to_flat_colours(pixels, is_lossy, snap_step)
    packed_colours = pack_colours(pixels)
    colours, flat_colours = (
        np.unique(packed_colours),
        np.unique(packed_colours[_find_flat_pixels(pixels)]),
    )
    if len(colours) > 2 * len(flat_colours) + 2 and flat_colours.any():
        return _snap_to_flat_colours(pixels, is_lossy, snap_step)
    if len(colours) > MAX_FLAT_COLOURS and (packed_colours == 0).mean() < 0.05:
        raise FreqsegError("it looks like a photograph, not a mask")
    return DecodedMask(np.searchsorted(colours, packed_colours), tuple(colours.tolist()))


def _list_flat_colours(flat_colours: np.ndarray, is_lossy: bool) -> list[int]:
    """Return the modes of the packed `flat_colours`, up to one more than `MAX_FLAT_COLOURS`."""
    packed_colours, counts = np.unique(flat_colours, return_counts=True)
    components = unpack_colours(packed_colours)
    min_count = _MIN_LOSSY_PIXEL_COUNT if is_lossy else 1
    colours: list[int] = []
    while counts.max(initial=0) >= min_count and len(colours) <= MAX_FLAT_COLOURS:
        mode_index = counts.argmax()
        mode = components[mode_index]
        counts[np.abs(components - mode).max(axis=1) <= MAX_NOISE] = 0
        colour = WHITE if mode.min() >= _MIN_WHITE else int(packed_colours[mode_index])
        colours.append(0 if mode.max() < MAX_NOISE else colour)
    return colours


def _snap_to_flat_colours(pixels: np.ndarray, is_lossy: bool, snap_step: int) -> DecodedMask:
    """Assign each pixel the most similar of the flat colours near it."""
    is_flat = _find_flat_pixels(pixels, is_lossy * MAX_NOISE // 2)
    colours = _list_flat_colours(pack_colours(pixels)[is_flat], is_lossy)
    if not any(colours) or len(colours) > MAX_FLAT_COLOURS:
        raise AmbiguousMask("it does not consist of a few flat colours", ("binary",))
    pixels, is_flat = pixels[::snap_step, ::snap_step].copy(), is_flat[::snap_step, ::snap_step]
    indices = np.zeros(is_flat.shape, np.uint8)
    min_distances = np.full(is_flat.shape, np.inf, np.float32)
    residuals = np.full(is_flat.shape, 255, np.uint8)
    for index, colour in enumerate(colours):
        differences = cv2.absdiff(pixels, np.full_like(pixels, unpack_colours(colour)))
        distances = np.linalg.norm(differences.astype(np.float32), axis=2)
        np.minimum(residuals, _compute_channel_max(differences), out=residuals)
        # Mid-grey between black and white is an edge, unless a grey class is nearby.
        distances[~dilate_region(is_flat & (distances <= MAX_NOISE), 8)] += 1000
        indices[distances < min_distances] = index
        np.minimum(min_distances, distances, out=min_distances)
    if (residuals > MAX_NOISE // 3).mean() > 0.35:
        raise AmbiguousMask(_NOT_A_MASK_MESSAGE, ("binary",))
    message = f"{'JPEG noise' if is_lossy else 'blended edges'} snapped to the flat values"
    return DecodedMask(indices, tuple(colours), (message,), is_noisy=is_lossy, has_soft_edges=True)
