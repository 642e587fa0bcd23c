"""The types and constants shared by the stages of mask decoding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from freqseg.errors import FreqsegError

MAX_LABEL = 65535
WHITE = 0xFFFFFF
GREY_STEP = 0x010101
"""The packed colour of grey level 1."""
MAX_NOISE = 24
"""The largest change that lossy compression makes to a value, away from edges."""
MAX_SMALL_LABEL = 31
"""Values up to this one are too dark to be grey levels that were chosen for display."""

ReadAs = Literal[
    "binary", "inverted", "labels", "instances", "ignore-255", "outlines", "displayed", "unrotated"
]
type Legend = Mapping[int | str, int]
"""The label of each stored value, which is a number or a colour such as "#ff0000"."""


class AmbiguousMask(FreqsegError):
    """A mask has several possible readings. `choices` are the `read_as` values that select one."""

    def __init__(self, message: str, choices: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.choices = choices


@dataclass(frozen=True)
class DecodedMask:
    values: np.ndarray
    """(H, W) labels, or indices into `colours` if there are any."""
    colours: tuple[int, ...] = ()
    """Packed as 0xRRGGBB. Only the whole mask set determines their labels."""
    messages: tuple[str, ...] = ()
    instances: bool | None = None
    """Whether the labels are instance ids; None if that is undetermined."""
    is_noisy: bool = False
    """Whether `colours` are estimates from lossy data."""
    has_soft_edges: bool = False
    """Whether noise or blended edges were removed."""
    is_filled_outline: bool = False
    legend: Mapping[int, int] = field(default_factory=dict)
    """The label that each packed colour of the set was given."""


def validate_labels(path: Path, labels: np.ndarray) -> None:
    """Raise FreqsegError unless `labels` are integers in [0, `MAX_LABEL`]."""
    if labels.dtype.kind not in "bui" or labels.min() < 0 or labels.max() > MAX_LABEL:
        raise FreqsegError(
            f"{path}: labels must be integers in [0, {MAX_LABEL}], "
            f"got {labels.dtype} in [{labels.min()}, {labels.max()}]"
        )


def renumber_instances(ids: np.ndarray, id_description: str) -> DecodedMask:
    """Return `ids` as consecutive instance labels. Id 0 stays the background."""
    unique_ids, labels = np.unique(ids, return_inverse=True)
    if len(unique_ids) >= MAX_LABEL:
        raise FreqsegError(
            f"it has {len(unique_ids)} distinct values; the limit is {MAX_LABEL - 1}"
        )
    labels = labels.reshape(ids.shape) + (unique_ids[0] != 0)
    message = f"{id_description} numbered as {labels.max()} objects"
    return DecodedMask(labels, messages=(message,), instances=True)


def pack_colours(colours: np.ndarray) -> np.ndarray:
    """Return (..., 3) `colours` as 0xRRGGBB."""
    red, green, blue = np.moveaxis(colours.astype(np.int32), -1, 0)
    return red << 16 | green << 8 | blue


def unpack_colours(packed: int | np.ndarray) -> np.ndarray:
    """Return 0xRRGGBB values as (..., 3)."""
    return np.stack([packed >> 16, packed >> 8 & 255, packed & 255], axis=-1)


def format_colour(colour: int) -> str:
    """Return a grey level as a number, and any other colour as "#rrggbb"."""
    return str(colour // GREY_STEP) if colour % GREY_STEP == 0 else f"#{colour:06x}"


def find_colour_index(colour: int, colours: Sequence[int], is_noisy: bool) -> int | None:
    """Return the index of `colour` in `colours`; with `is_noisy`, of one within the noise."""
    if colour in colours:
        return colours.index(colour)
    if not is_noisy or not colours:
        return None
    distances = np.abs(unpack_colours(np.array(colours)) - unpack_colours(colour)).max(axis=1)
    tolerance = MAX_NOISE // 2 if colour % GREY_STEP == 0 else MAX_NOISE
    return int(distances.argmin()) if distances.min() <= tolerance else None


def list_values(values: np.ndarray) -> np.ndarray:
    """Return the sorted distinct values of a non-negative integer array, in linear time."""
    return np.flatnonzero(np.bincount(values.ravel().astype(np.intp, copy=False)))


def count_components_per_label(labels: np.ndarray) -> float:
    """Return the mean number of connected components of the non-zero labels."""
    from skimage.measure import label  # Slow to import.

    return label(labels, return_num=True)[1] / max(1, np.count_nonzero(list_values(labels)))
