"""Turn one frame's stored values into labels, as requested, as declared or by their pattern."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_extension
from freqseg.images.formats import VOLUME_EXTENSIONS
from freqseg.images.masks import outlines
from freqseg.images.masks.conventions import VOC_VOID_COLOUR, MaskConvention
from freqseg.images.masks.decoding import check_ignore_value, decode_mask_values
from freqseg.images.masks.labelled import IGNORE_LABEL
from freqseg.images.masks.mask_sets import find_mask_set, has_instance_pattern
from freqseg.images.masks.normalization import has_label_palette, normalize_stored_values
from freqseg.images.masks.numbering import apply_legend, find_voc_legend, number_colours
from freqseg.images.masks.values import (
    MAX_LABEL,
    WHITE,
    AmbiguousMask,
    DecodedMask,
    Legend,
    ReadAs,
    list_values,
    pack_colours,
    renumber_instances,
)
from freqseg.images.readers.base import ImageReader

_INSTANCE_AMBIGUITY = ("its labels may be classes or object ids", ("labels", "instances"))


@dataclass(frozen=True)
class MaskInterpreter:
    reader: ImageReader
    convention: MaskConvention
    read_as: ReadAs | None
    """The caller's choice among the readings of values; it overrides `convention`."""
    legend: Legend | None
    known_legend: Mapping[str, int]
    set_path: Path
    """A file of the mask set that these values belong to."""

    def interpret_values(self, stored: np.ndarray) -> DecodedMask:
        """Return the labels of `stored`, with `IGNORE_LABEL` at ignored pixels."""
        palette = self.reader.read_palette()
        is_undirected = self.read_as is None and self.legend is None
        if is_undirected and (exact := self._read_exact_labels(stored, palette)):
            return exact
        read_as = self.read_as or (self.convention.read_as if self.legend is None else None)
        normalized_mask = normalize_stored_values(
            stored, palette, read_as in ("labels", "ignore-255")
        )
        values, is_indexed = normalized_mask.values, has_label_palette(stored, palette)
        ignore_value = 255 if read_as == "ignore-255" else self.convention.ignore_value
        if is_indexed and _has_void_index(palette):
            ignore_value = 255
        legend = self.legend
        if legend is None and self.read_as is None:
            legend = self._select_declared_legend(values)
        if legend is not None:
            has_colour_keys = all(isinstance(value, str) for value in legend)
            if is_indexed and palette is not None and has_colour_keys:
                values = palette[values]
            mask = apply_legend(values, self.reader.is_lossy, legend)
            messages = () if np.array_equal(mask.values, values) else mask.messages
            mask = replace(mask, messages=messages, instances=read_as == "instances")
        else:
            mask = self._read_without_legend(values, read_as, is_indexed, ignore_value)
        return replace(
            mask,
            messages=normalized_mask.messages + mask.messages,
            has_soft_edges=normalized_mask.has_soft_edges or mask.has_soft_edges,
        )

    def _read_exact_labels(
        self, stored: np.ndarray, palette: np.ndarray | None
    ) -> DecodedMask | None:
        reader = self.reader
        if not reader.has_exact_labels or stored.ndim != 2:
            return None
        labels = stored
        if get_image_extension(reader.path) == ".png" and stored.dtype == np.uint8:
            if palette is None:
                labels = stored // 255
                # Another program may have edited the file and kept its metadata.
                if not np.array_equal(labels * 255, stored):
                    return None
            elif _has_void_index(palette):
                labels = np.where(stored == 255, np.uint16(IGNORE_LABEL), stored)
        if labels.max() > MAX_LABEL:
            return renumber_instances(labels, f"ids above {MAX_LABEL}")
        is_unstated = reader.is_instance_mask is None and not reader.class_names
        if is_unstated and has_instance_pattern([labels]):
            raise AmbiguousMask(*_INSTANCE_AMBIGUITY)
        has_several_labels = labels.max(initial=0, where=labels != IGNORE_LABEL) > 1
        return DecodedMask(labels, instances=bool(reader.is_instance_mask and has_several_labels))

    def _select_declared_legend(self, values: np.ndarray) -> Legend | None:
        """Return the convention's legend, or its labels if `values` store them directly."""
        convention = self.convention
        if convention.class_names and values.ndim == 2 and not self.reader.is_lossy:
            identity = convention.create_identity_legend()
            has_numbered_values = any(isinstance(value, int) for value in convention.legend or ())
            if not has_numbered_values and identity.keys() >= set(np.unique(values).tolist()):
                return identity
        return convention.legend

    def _read_without_legend(
        self, values: np.ndarray, read_as: ReadAs | None, is_indexed: bool, ignore_value: int | None
    ) -> DecodedMask:
        if read_as in ("binary", "inverted", "outlines"):
            return _threshold_values(values, self.reader.is_lossy, read_as)
        is_ignored = np.zeros(values.shape[:2], bool)
        if ignore_value is not None and read_as != "labels":
            is_ignored = (
                values == ignore_value if values.ndim == 2 else (values == VOC_VOID_COLOUR).all(2)
            )
            values = values.copy()
            values[is_ignored] = 0
        if read_as == "instances":
            mask = _read_instances(values)
        elif read_as is None:
            mask = self._infer_labels(values, is_indexed)
        elif values.ndim == 3:
            mask = self._number_colours(decode_mask_values(values, self.reader.is_lossy), True)
        else:
            mask = DecodedMask(_check_label_range(values))
        if not is_ignored.any():
            return mask
        return replace(mask, values=np.where(is_ignored, np.uint16(IGNORE_LABEL), mask.values))

    def _infer_labels(self, values: np.ndarray, is_indexed: bool) -> DecodedMask:
        are_classes = self.convention.stores_classes
        if is_indexed and not set(indices := list_values(values)) <= {0, 255}:
            check_ignore_value(indices[indices > 0])
            mask = DecodedMask(values)
        else:
            mask = decode_mask_values(values, self.reader.is_lossy)
        if (
            WHITE in mask.colours
            and not are_classes
            and find_mask_set(self.set_path).may_ignore_255
        ):
            raise AmbiguousMask(
                'its set holds small labels and 255, which may be a class or "ignore"',
                ("labels", "ignore-255", "binary"),
            )
        if mask.colours:
            mask = self._number_colours(mask, are_classes=False)
        if are_classes or not mask.values.any():
            return mask
        if mask.instances is None and find_mask_set(self.set_path).may_hold_instances:
            raise AmbiguousMask(*_INSTANCE_AMBIGUITY)
        # A slice through a volume's shell is a thin ring, and volumes are not stored as outlines.
        is_volume = get_image_extension(self.reader.path) in VOLUME_EXTENSIONS
        if mask.values.max() == 1 and not is_volume and outlines.may_be_outline(mask.values > 0):
            raise AmbiguousMask("it may be an outline or a thin wall", ("outlines", "binary"))
        return mask

    def _number_colours(self, mask: DecodedMask, are_classes: bool) -> DecodedMask:
        if not mask.colours:
            return mask
        mask_set, known_legend = find_mask_set(self.set_path), self.known_legend
        is_voc = self.convention.stores_classes and self.convention.ignore_value == 255
        if is_voc and not known_legend:
            known_legend = find_voc_legend(mask_set.list_colours(mask))
        return number_colours(mask, mask_set, known_legend, are_classes)


def _has_void_index(palette: np.ndarray | None) -> bool:
    """Return whether index 255 has the colour by which VOC marks ignored pixels."""
    return palette is not None and tuple(palette[255:256].ravel()) == VOC_VOID_COLOUR


def _threshold_values(values: np.ndarray, is_lossy: bool, read_as: ReadAs) -> DecodedMask:
    brightness = values.max(axis=2) if values.ndim == 3 else values
    max_brightness = brightness.max()
    is_soft = is_lossy or bool(max_brightness == 255 and len(np.unique(brightness)) > 8)
    foreground = brightness > (max_brightness / 2 if is_soft else 0)
    if read_as == "inverted":
        foreground = ~foreground
    if read_as != "outlines" or not foreground.any():
        return DecodedMask(foreground, has_soft_edges=is_soft)
    shapes = outlines.fill_outlines(foreground)
    if shapes is None:
        if outlines.is_already_filled(foreground):
            return DecodedMask(foreground, has_soft_edges=is_soft)
        raise FreqsegError("its strokes enclose nothing")
    message = "outline filled to its centre line"
    return DecodedMask(shapes, messages=(message,), has_soft_edges=True, is_filled_outline=True)


def _read_instances(values: np.ndarray) -> DecodedMask:
    if values.ndim == 2 and values.max() < MAX_LABEL:
        return DecodedMask(_check_label_range(values), instances=True)
    if values.ndim == 2:
        return renumber_instances(values, f"ids above {MAX_LABEL - 1}")
    packed_colours = pack_colours(values)
    colours, counts = np.unique(packed_colours, return_counts=True)
    background = 0 if colours[0] == 0 else colours[counts.argmax()]
    return renumber_instances(
        np.where(packed_colours == background, 0, packed_colours + 1), "colours"
    )


def _check_label_range(values: np.ndarray) -> np.ndarray:
    if values.min() < 0 or values.max() > MAX_LABEL:
        raise FreqsegError(
            f"labels must be in [0, {MAX_LABEL}], got [{values.min()}, {values.max()}]"
        )
    return values
