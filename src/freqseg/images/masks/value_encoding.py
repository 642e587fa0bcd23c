"""How one mask file stores its labels, and the conversion of new labels to such values."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_extension
from freqseg.images.geometry import apply_orientation
from freqseg.images.masks.mask_file import MaskFile
from freqseg.images.masks.outlines import draw_outlines
from freqseg.images.masks.reading import read_mask
from freqseg.images.masks.values import ReadAs
from freqseg.images.sources import open_reader

_MAX_SAMPLED_PIXELS = 1024
_MAX_UNUSED_VALUE_COUNT = 8


@dataclass(frozen=True)
class ValueEncoding:
    template_path: Path
    """A file with this encoding."""
    format_key: tuple[object, ...]
    """The extension first. Equal for files in which a value has the same meaning."""
    values_by_label: dict[int, np.ndarray]
    """The stored channel values of each label."""
    outline_half_width: int
    """In pixels; 0 if shapes are filled."""
    instances: bool

    @property
    def is_identity(self) -> bool:
        """Whether the stored values are the labels."""
        items = self.values_by_label.items()
        return any(self.values_by_label) and all((value == label).all() for label, value in items)

    def merge_with(self, other: ValueEncoding) -> ValueEncoding:
        """Return this encoding, completed by what only `other` has."""
        return replace(
            self,
            values_by_label=other.values_by_label | self.values_by_label,
            outline_half_width=self.outline_half_width or other.outline_half_width,
            instances=self.instances or other.instances,
        )

    def encode_labels(self, labels: np.ndarray, existing: ExistingFrame | None) -> np.ndarray:
        """Return the stored values of `labels`. Unchanged pixels keep those of `existing`."""
        example = next(iter(self.values_by_label.values()))
        max_label = int(labels.max())
        lookup = np.zeros((max_label + 1, len(example)), example.dtype)
        if self.is_identity:
            if example.dtype.kind in "iu" and max_label > np.iinfo(example.dtype).max:
                raise FreqsegError(f"label {max_label} is too high for {example.dtype} files")
            lookup[:] = np.arange(max_label + 1)[:, None]
        else:
            if self.instances:
                # New objects get random colours or ids. Reading back detects a collision.
                max_value = 255 if example.dtype == np.uint8 else 2**15
                lookup[:] = np.random.default_rng(0).integers(1, max_value, lookup.shape)
                lookup[:, 3:] = 255
            source = existing.encoding if existing and self.instances else self
            for label in source.values_by_label.keys() & range(max_label + 1):
                lookup[label] = source.values_by_label[label]
        values = lookup[labels] if len(example) > 1 else lookup[labels, 0]
        if existing and not existing.is_soft and existing.values.shape == values.shape:
            # This keeps apart values that read as one label, such as "ignore" and background.
            is_unchanged = existing.mask.labels == labels
            values[is_unchanged] = existing.values[is_unchanged]
        return values


@dataclass(frozen=True)
class ExistingFrame:
    mask: MaskFile
    values: np.ndarray
    """The stored values, in the orientation of the labels."""
    encoding: ValueEncoding
    is_soft: bool
    """Whether it has noise or a fringe, which would remain around an erased object."""


def analyze_frame(
    path: Path, frame: int, read_as: ReadAs | None, image_path: Path | None = None
) -> ExistingFrame:
    """Read `frame` of the mask `path`, and infer its encoding."""
    reader = open_reader(path)
    mask = read_mask(path, frame=frame, image=image_path, read_as=read_as)
    if not mask.is_in_stored_order:
        raise FreqsegError(
            "its voxels are not in the order of its image's, so it cannot be rewritten"
        )
    values = apply_orientation(reader.read_values(frame), mask.applied_orientation)
    pixels = values.reshape(mask.labels.size, -1)
    order = np.argsort(mask.labels, axis=None, kind="stable")
    label_starts = np.flatnonzero(np.diff(mask.labels.ravel()[order])) + 1
    samples_by_label = {
        int(mask.labels.flat[indices[0]]): pixels[
            indices[:: 1 + len(indices) // _MAX_SAMPLED_PIXELS]
        ]
        for indices in np.split(order, label_starts)
    }
    values_by_label = {label: _find_mode(sample) for label, sample in samples_by_label.items()}
    if 0 in values_by_label and not samples_by_label[0].any(axis=1).all():
        # Zero is the background even if an ignore value is more frequent.
        values_by_label[0] = np.zeros_like(values_by_label[0])
    half_width = 0
    if mask.is_filled_outline and values_by_label.keys() == {0, 1}:
        contrast = np.abs(pixels.astype(np.float32) - values_by_label[0]).max(axis=1)
        stroke_pixels = pixels[contrast > contrast.max() / 2]
        thinnest_area = np.count_nonzero(draw_outlines(mask.labels > 0, 1, close_at_border=True))
        half_width = max(1, round(len(stroke_pixels) / thinnest_area))
        values_by_label[1] = _find_mode(stroke_pixels)
    palette = reader.read_palette()
    format_key = (
        get_image_extension(path),
        values.dtype,
        values.shape[2:],
        None if palette is None else palette.tobytes(),
        reader.has_exact_labels,
    )
    has_unused_values = (
        len(np.unique(pixels[:, 0])) > len(values_by_label) + _MAX_UNUSED_VALUE_COUNT
    )
    encoding = ValueEncoding(path, format_key, values_by_label, half_width, mask.instances)
    is_soft = reader.is_lossy or has_unused_values or mask.has_soft_edges
    return ExistingFrame(mask, values, encoding, is_soft)


def _find_mode(pixels: np.ndarray) -> np.ndarray:
    distinct_pixels, counts = np.unique(pixels, axis=0, return_counts=True)
    return distinct_pixels[counts.argmax()]
