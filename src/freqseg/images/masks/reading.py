"""Read a mask file as labels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images.masks.alignment import AlignedValues, read_aligned_values
from freqseg.images.masks.conventions import LEGEND_FILE, MaskConvention, find_mask_convention
from freqseg.images.masks.interpretation import MaskInterpreter
from freqseg.images.masks.labelled import IGNORE_LABEL, LabelledMask
from freqseg.images.masks.mask_file import READ_AS_MESSAGE, MaskFile, list_class_names
from freqseg.images.masks.values import AmbiguousMask, DecodedMask, Legend, ReadAs
from freqseg.images.readers.base import ImageReader, Region
from freqseg.images.sources import open_reader

_ORIENTATION_READINGS = ("displayed", "unrotated")


def read_mask(
    path: str | Path,
    shape: tuple[int, int] | None = None,
    frame: int | None = None,
    *,
    image: str | Path | None = None,
    read_as: ReadAs | None = None,
    legend: Legend | None = None,
    known_legend: Mapping[str, int] | None = None,
    sibling_path: Path | None = None,
    region: Region | None = None,
) -> MaskFile:
    """Read one frame of a mask. Raise FreqsegError unless it is of `shape`, (H, W), if given.

    With `image`, the path of its image, `frame` is that image's, and the mask is aligned with it by
    patient geometry or EXIF orientation. `read_as` or `legend` (grey level or "#rrggbb" to label)
    resolves an `AmbiguousMask`. `known_legend` is an earlier `MaskFile.legend`, whose labels are
    kept. With `sibling_path`, the file is read as a member of that file's mask set. `region`
    selects a part of a slide's mask, which must be a slide of the same size.
    """
    if read_as not in (None, *get_args(ReadAs)):
        raise FreqsegError(f"{read_as}: read_as must be one of {', '.join(get_args(ReadAs))}")
    reader = open_reader(path)
    image_reader = None if image is None else open_reader(image)
    set_path = sibling_path or reader.path
    convention = find_mask_convention(set_path)
    stated_read_as = read_as or convention.read_as
    with _prefix_errors(reader.path), wrap_errors(path, "not a readable mask"):
        if region and region != (0, 0, *(image_reader or reader).header.shape):
            is_stated = reader.is_instance_mask is not None or reader.class_names
            if not (is_stated or stated_read_as or legend or convention.legend):
                raise AmbiguousMask(
                    "a slide's mask is read in parts, which do not show what its values mean",
                    ("binary", "labels", "instances"),
                )
            aligned = AlignedValues(reader.read_region_values(region, 0), 0)
        elif image_reader is None:
            frame_index = reader.resolve_frame_index(frame)
            aligned = AlignedValues(reader.read_values(frame_index), frame_index)
        else:
            aligned = read_aligned_values(reader, image_reader, frame, stated_read_as, set_path)
            shape = shape or image_reader.header.shape
        height, width = aligned.values.shape[:2]
        if shape is not None and (height, width) != tuple(shape):
            raise FreqsegError(
                f"the mask is {width} x {height} pixels, its image {shape[1]} x {shape[0]}"
            )
        object_path = convention.object_path if stated_read_as == "instances" else None
        if convention.read_as in _ORIENTATION_READINGS or object_path:
            convention = replace(convention, read_as=None)
        value_read_as = None if read_as in _ORIENTATION_READINGS or object_path else read_as
        interpreter = MaskInterpreter(
            reader, convention, value_read_as, legend, known_legend or {}, set_path
        )
        decoded = interpreter.interpret_values(aligned.values)
        mask = _create_mask_file(reader, convention, aligned, decoded, frame)
    if object_path and object_path.is_file():
        mask = _attach_objects(mask, read_mask(object_path, shape, frame, image=image).labels)
    elif object_path:
        mask = _attach_objects(mask, LabelledMask(mask.labels).to_instances().labels)
    elif (factor := convention.ids_per_class) and mask.instances:
        class_labels = np.where(mask.labels < factor, mask.labels, mask.labels // factor)
        mask = _attach_objects(replace(mask, labels=class_labels), mask.labels)
    messages = mask.messages + ((READ_AS_MESSAGE.format(read_as),) if read_as else ())
    return replace(mask, messages=messages, read_as=stated_read_as)


@contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    """Add `path` to the decoding stages' messages, and the remedies to an ambiguity."""
    try:
        yield
    except AmbiguousMask as error:
        raise AmbiguousMask(
            f"{path}: {error}; choose {' or '.join(error.choices)} with read-as, or state it in a "
            f"{LEGEND_FILE} beside the masks",
            error.choices,
        ) from None
    except FreqsegError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise FreqsegError(f"{path}: {error}") from None


def _create_mask_file(
    reader: ImageReader,
    convention: MaskConvention,
    aligned: AlignedValues,
    decoded: DecodedMask,
    frame: int | None,
) -> MaskFile:
    labels = np.array(decoded.values, np.uint16, order="C")
    messages = decoded.messages + aligned.messages
    ignored = labels == IGNORE_LABEL if labels.max() == IGNORE_LABEL else None
    if ignored is not None:
        labels[ignored] = 0
        messages += ("its ignore value is read as unlabelled",)
    if aligned.frame is not None and (count := reader.count_overlapping_pixels(aligned.frame)):
        messages += (f"{count} pixels in several segments were given to the last",)
    stored = aligned.values
    is_binary = labels.max() == 1 and reader.read_palette() is None
    mask = MaskFile(
        labels,
        messages,
        instances=bool(decoded.instances),
        ignored=ignored,
        class_names=list_class_names(reader.class_names or convention.class_names),
        class_colours=reader.class_colours or convention.class_colours,
        legend={f"#{colour:06x}": label for colour, label in decoded.legend.items()},
        applied_orientation=aligned.orientation,
        is_in_stored_order=aligned.frame == (frame or 0),
        is_black_and_white=bool(is_binary and (stored.dtype == bool or stored.max() > 127)),
        is_filled_outline=decoded.is_filled_outline,
        has_soft_edges=decoded.has_soft_edges,
    )
    if convention.object_classes is not None:
        return replace(mask, instances=True, object_classes=convention.object_classes)
    names = list(dict.fromkeys(reader.class_names.values()))
    # Labels that share a class name are that class's objects.
    if len(names) == len(reader.class_names) and not (
        reader.is_instance_mask and max(reader.class_names, default=0) > 1
    ):
        return mask
    classes = {label: names.index(name) + 1 for label, name in reader.class_names.items()}
    colours = {
        classes[label]: colour for label, colour in reader.class_colours.items() if label in classes
    }
    return replace(
        mask,
        instances=True,
        object_classes=classes,
        class_names=tuple(names),
        class_colours=colours,
    )


def _attach_objects(class_mask: MaskFile, object_ids: np.ndarray) -> MaskFile:
    """Return the objects of `class_mask`: one for each pair of a class and an id."""
    keys = np.where(class_mask.labels, class_mask.labels.astype(np.uint32) << 16 | object_ids, 0)
    distinct_keys = np.union1d(keys, [0])
    classes = dict(enumerate((distinct_keys[1:] >> 16).tolist(), start=1))
    labels = np.searchsorted(distinct_keys, keys).astype(np.uint16)
    return replace(class_mask, labels=labels, instances=True, object_classes=classes)
