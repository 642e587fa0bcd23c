"""Assign labels to the grey levels and colours of a mask, by its set or by a legend."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from PIL import ImageColor

from freqseg.errors import FreqsegError
from freqseg.images.masks.decoding import MAX_FLAT_COLOURS, decode_mask_values
from freqseg.images.masks.mask_sets import MAX_SET_COLOURS, MaskSet
from freqseg.images.masks.values import (
    GREY_STEP,
    MAX_LABEL,
    WHITE,
    AmbiguousMask,
    DecodedMask,
    Legend,
    find_colour_index,
    format_colour,
    pack_colours,
)

# A set with more colours may give each object its own.
_MAX_CLASS_COLOURS = 64


def parse_colour(text: str) -> int:
    """Return a CSS colour such as "#ff0000" or "red" as 0xRRGGBB."""
    return int(pack_colours(np.array(ImageColor.getrgb(text)[:3])))


def number_colours(
    mask: DecodedMask, mask_set: MaskSet, known_legend: Mapping[str, int], are_classes: bool
) -> DecodedMask:
    """Return `mask` with a label for each colour, equal in all files of `mask_set`.

    Colours keep their labels in `known_legend`, and others follow in descending order. White is
    first, so black and white needs no scan of the set. `are_classes` rules out instances.
    """
    labels_by_colour = {parse_colour(text): label for text, label in known_legend.items()}
    colours = [WHITE, 0]
    known_colours = list(labels_by_colour)
    new_colours = [
        colour
        for colour in mask.colours
        if colour and find_colour_index(colour, known_colours, mask.is_noisy) is None
    ]
    if known_colours and not new_colours:
        colours = [colour for colour, label in labels_by_colour.items() if not label] or [0]
    elif not set(mask.colours) <= {0, WHITE}:
        colours = mask_set.list_colours(mask)
        are_grey_labels = not mask.is_noisy and not any(colour % GREY_STEP for colour in colours)
        is_known = not labels_by_colour.keys().isdisjoint(set(mask.colours) - {0})
        if mask_set.has_plain_labels and are_grey_labels and not is_known:
            return DecodedMask((np.array(mask.colours) // GREY_STEP)[mask.values])
        _check_colour_count(len(mask.colours), len(colours), are_classes)
    background = _find_background(colours, mask_set, are_classes)
    if labels_by_colour.setdefault(background, 0):
        raise FreqsegError(
            f"its background {format_colour(background)} was label {labels_by_colour[background]} "
            "in earlier masks; specify the labels with a legend"
        )
    for colour in colours:
        if find_colour_index(colour, list(labels_by_colour), mask.is_noisy) is None:
            labels_by_colour[colour] = max(labels_by_colour.values()) + 1
    known_colours, known_labels = list(labels_by_colour), list(labels_by_colour.values())
    indices = (find_colour_index(colour, known_colours, mask.is_noisy) for colour in mask.colours)
    used_indices = [index for index in indices if index is not None]
    if len(used_indices) < len(mask.colours):
        raise AmbiguousMask("its colours are too similar to tell apart", ("binary",))
    used = sorted({(known_labels[index], known_colours[index]) for index in used_indices})
    assignments = [f"{format_colour(colour)} as label {label}" for label, colour in used if label]
    message = f"read {', '.join(assignments)}" + ", with white as background" * (
        background == WHITE
    )
    if not assignments:
        message = "only background"
    elif set(mask.colours) == {0, WHITE} and labels_by_colour[WHITE] == 1:
        message = "0/255 read as one class"
    return replace(
        mask,
        values=np.array(known_labels, np.uint16)[used_indices][mask.values],
        colours=(),
        messages=(*mask.messages, message),
        instances=False,
        legend={colour: label for colour, label in labels_by_colour.items() if colour or label},
    )


def find_voc_legend(colours: list[int]) -> dict[str, int]:
    """Return the classes of packed `colours` in VOC's colour map; empty unless it has them all."""
    # Bit 3 * position + channel of a class is bit 7 - position of that channel.
    bits = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3) & 1
    colour_map = pack_colours((bits << np.array([[7], [6], [5]])).sum(axis=1)).tolist()
    if not set(colours) <= set(colour_map) or not any(colour % GREY_STEP for colour in colours):
        return {}
    classes = {f"#{colour:06x}": colour_map.index(colour) for colour in colours}
    return {text: number for text, number in classes.items() if 0 < number < 255}


def apply_legend(values: np.ndarray, is_lossy: bool, legend: Legend) -> DecodedMask:
    """Return the labels that `legend` gives (H, W) values or (H, W, 3) colours. 0 is implied."""
    has_colours = values.ndim == 3
    labels_by_value = {0: 0}
    for value, label in legend.items():
        if not 0 <= label <= MAX_LABEL:
            raise FreqsegError(f"a legend's label must be in [0, {MAX_LABEL}], got {label}")
        if not isinstance(value, str):
            labels_by_value[value * GREY_STEP if has_colours else value] = label
        elif has_colours:
            labels_by_value[parse_colour(value)] = label
        elif parse_colour(value) % GREY_STEP == 0:
            labels_by_value[parse_colour(value) // GREY_STEP] = label
    distinct, indices = np.unique(
        pack_colours(values) if has_colours else values, return_inverse=True
    )
    file_values, has_soft_edges = distinct.tolist(), False
    if is_lossy or not labels_by_value.keys() >= set(file_values):
        # A legend lists the flat values, and not the noise or the blended edges around them.
        decoded_mask = decode_mask_values(values, is_lossy)
        if decoded_mask.colours:
            scale = 1 if has_colours else GREY_STEP
            legend_colours = [value * scale for value in labels_by_value]
            file_values, indices, has_soft_edges = (
                [],
                decoded_mask.values,
                decoded_mask.has_soft_edges,
            )
            for colour in decoded_mask.colours:
                index = find_colour_index(colour, legend_colours, decoded_mask.is_noisy)
                file_values.append((colour if index is None else legend_colours[index]) // scale)
    for value in file_values:
        if value not in labels_by_value:
            raise FreqsegError(
                f"the legend has no row for {format_colour(value) if has_colours else value}"
            )
    labels = np.array([labels_by_value[value] for value in file_values], np.uint16)
    return DecodedMask(
        labels[indices].reshape(values.shape[:2]),
        messages=("read by the legend",),
        instances=False,
        has_soft_edges=has_soft_edges,
    )


def _check_colour_count(file_colour_count: int, set_colour_count: int, are_classes: bool) -> None:
    if set_colour_count > MAX_SET_COLOURS:
        raise AmbiguousMask(
            f"its set has over {MAX_SET_COLOURS} colours, too many for classes", ("instances",)
        )
    has_many_colours = file_colour_count > MAX_FLAT_COLOURS or set_colour_count > _MAX_CLASS_COLOURS
    if has_many_colours and not are_classes:
        raise AmbiguousMask(
            f"the {set_colour_count} colours of its set may be classes or objects",
            ("labels", "instances"),
        )


def _find_background(colours: list[int], mask_set: MaskSet, are_classes: bool) -> int:
    if 0 in colours or WHITE in colours:
        return 0 if 0 in colours else WHITE
    if are_classes and mask_set.dominant_colour is not None:
        return mask_set.dominant_colour
    names = ", ".join(map(format_colour, colours))
    raise AmbiguousMask(f"any of its colours ({names}) may be the background", ("labels",))
