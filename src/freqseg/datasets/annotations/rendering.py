"""Combine the shapes of one case into a mask, by the overlap rule."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from freqseg.datasets.annotations.base import Shape
from freqseg.datasets.annotations.geometry import Patch
from freqseg.images import IGNORE_LABEL, LabelledMask, Region

MAX_PATCH_PIXEL_COUNT = 2**30
"""The limit on the summed bounding boxes of one case's shapes."""


@dataclass(frozen=True)
class RenderedMask:
    mask: LabelledMask
    overlap_pixel_count: int
    """The pixels that objects lost to other objects."""
    hidden_object_count: int
    """The objects that lost all of their pixels."""


class _Layer(NamedTuple):
    z_order: float
    area: int
    class_number: int
    object_key: tuple[int, int | None, int]
    patch: Patch


def render_shapes(
    shapes: Iterable[Shape], window: Region, class_numbers: Mapping[str, int], has_instances: bool
) -> RenderedMask:
    """Draw `shapes` by ascending z-order, and within one z-order by descending area.

    `class_numbers` maps each class name to its 1-based number, to 0 for a shape that erases, or
    to IGNORE_LABEL.
    """
    layers = _rasterize_shapes(shapes, window, class_numbers)
    object_keys = list(
        dict.fromkeys(layer.object_key for layer in layers if 0 < layer.class_number < IGNORE_LABEL)
    )
    label_by_key = _assign_object_labels(object_keys) if has_instances else {}
    labels = np.zeros(window[2:], np.uint16)
    overlap_pixel_count = 0
    for layer in sorted(layers, key=lambda layer: (layer.z_order, -layer.area)):
        top, left, mask = layer.patch
        target = labels[top : top + mask.shape[0], left : left + mask.shape[1]]
        label = label_by_key.get(layer.object_key, layer.class_number)
        if 0 < label < IGNORE_LABEL and target.any():
            covered_labels = target[mask]
            is_lost = (
                (covered_labels != 0) & (covered_labels != label) & (covered_labels != IGNORE_LABEL)
            )
            overlap_pixel_count += int(np.count_nonzero(is_lost))
        np.copyto(target, label, where=mask)
    if not has_instances:
        return RenderedMask(LabelledMask(labels), overlap_pixel_count, 0)
    object_classes = {label: key[0] for key, label in label_by_key.items()}
    result = LabelledMask(labels, object_classes)
    hidden_count = len(object_classes) - len(result.list_objects()) if overlap_pixel_count else 0
    return RenderedMask(result, overlap_pixel_count, hidden_count)


def describe_overlaps(overlap_pixel_count: int, hidden_object_count: int) -> list[str]:
    """Return the import report's line for these totals, or no line if nothing overlapped."""
    if not overlap_pixel_count:
        return []
    hidden = f" {hidden_object_count:,} objects are fully hidden." if hidden_object_count else ""
    return [
        f"Overlapping objects lost {overlap_pixel_count:,} pixels to the object on top: the one "
        f"that the tool draws last, or else the smaller.{hidden}"
    ]


def _rasterize_shapes(
    shapes: Iterable[Shape], window: Region, class_numbers: Mapping[str, int]
) -> list[_Layer]:
    layers = []
    pixel_count = 0
    for index, shape in enumerate(shapes):
        patch = shape.geometry.create_patch(window).clip_to(window)
        if area := int(np.count_nonzero(patch.mask)):
            pixel_count += patch.mask.size
            if pixel_count > MAX_PATCH_PIXEL_COUNT:
                raise ValueError(f"the shapes' boxes exceed {MAX_PATCH_PIXEL_COUNT:,} pixels")
            class_number = class_numbers[shape.class_name]
            key = (class_number, shape.object_id, index if shape.object_id is None else 0)
            layers.append(_Layer(shape.z_order, area, class_number, key, patch))
    return layers


def _assign_object_labels[Key: tuple[int, int | None, int]](keys: list[Key]) -> dict[Key, int]:
    """Use the file's object ids if all are distinct valid labels, or else the file order."""
    if len(keys) >= IGNORE_LABEL:
        raise ValueError(f"a mask has at most {IGNORE_LABEL - 1:,} objects, got {len(keys):,}")
    object_ids = [key[1] or 0 for key in keys]
    if len(set(object_ids)) == len(keys) and all(0 < label < IGNORE_LABEL for label in object_ids):
        return dict(zip(keys, object_ids, strict=True))
    return {key: label for label, key in enumerate(keys, start=1)}
