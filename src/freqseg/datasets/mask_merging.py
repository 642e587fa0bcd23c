"""Read the mask of an `ImageMaskPair`, which may consist of several files."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from freqseg.datasets.pairing import ImageMaskPair
from freqseg.errors import FreqsegError
from freqseg.images import MaskFile, ReadAs, Region, read_mask

# Files that overlap more than this are probably several raters' masks of one structure.
_MAX_PART_IOU = 0.5


def read_pair_mask(
    pair: ImageMaskPair,
    frame: int | None = None,
    read_as: ReadAs | None = None,
    known_legend: Mapping[str, int] | None = None,
    region: Region | None = None,
) -> MaskFile:
    """Read the mask of `frame` of `pair.image`. The options are those of `read_mask`.

    Several files are merged into classes, or with `read_as="instances"` into one object per file.
    Where files overlap, the one with the smaller area is kept, so nested structures stay visible.
    """
    if pair.mask is None:
        raise FreqsegError(f"{pair.image}: has no mask")
    has_instances = pair.has_object_files or read_as == "instances"
    is_single_file = not (pair.extra_masks or pair.class_directories or pair.has_object_files)
    part_read_as = "binary" if has_instances and not is_single_file else read_as
    parts = (
        read_mask(
            path,
            None,
            frame,
            image=pair.image,
            read_as=part_read_as,
            known_legend=known_legend,
            region=region,
        )
        for path in pair.mask_paths
    )
    first_part = next(parts)
    if is_single_file:
        return first_part
    labels = np.zeros_like(first_part.labels)
    owner_areas = np.zeros(labels.shape, np.int64)
    object_classes, overlap_count = {}, 0
    for number, (path, part) in enumerate(
        zip(pair.mask_paths, chain([first_part], parts), strict=True), 1
    ):
        foreground = part.labels > 0
        area, other_areas = np.count_nonzero(foreground), owner_areas[foreground]
        for other_area, shared_count in zip(
            *np.unique(other_areas[other_areas > 0], return_counts=True), strict=True
        ):
            if shared_count > _MAX_PART_IOU * (area + other_area - shared_count):
                raise FreqsegError(
                    f"{path}: mostly overlaps another mask file of {pair.image.name}, so they may "
                    "be several raters' masks; keep one of them, or merge them"
                )
            overlap_count += int(shared_count)
        is_kept = foreground & ((owner_areas == 0) | (area < owner_areas))
        owner_areas[is_kept] = area
        names = pair.class_directories
        object_classes[number] = names.index(path.parent.name) + 1 if names else 1
        if has_instances or names:
            labels[is_kept] = number if has_instances else object_classes[number]
        else:
            labels[is_kept] = part.labels[is_kept]
    messages: tuple[str, ...] = ("merged from several files",) if pair.extra_masks else ()
    if overlap_count:
        messages += (f"{overlap_count} pixels in several files were given to the smallest",)
    return replace(
        first_part,
        labels=labels,
        messages=messages,
        instances=has_instances,
        object_classes=object_classes if has_instances else {},
        class_names=pair.class_directories or first_part.class_names,
        legend={} if has_instances or pair.class_directories else first_part.legend,
        read_as=read_as,
        is_black_and_white=first_part.is_black_and_white and not pair.class_directories,
    )
