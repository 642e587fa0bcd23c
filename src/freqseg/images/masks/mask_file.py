"""The result of reading a mask."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from freqseg.images.colours import Colour
from freqseg.images.masks.labelled import IGNORE_LABEL, LabelledMask
from freqseg.images.masks.values import ReadAs

READ_AS_MESSAGE = "read as {}, as asked"
"""Studies store this text with an imported revision, and `parse_read_as` recovers the value."""
# Format 1 studies store these for readings that now have to be requested.
_FORMAT1_MESSAGES: dict[str, ReadAs] = {
    "outline filled": "outlines",
    "values read as object ids": "instances",
    "colours numbered as": "instances",
    "taken to be drawn on the image as displayed": "displayed",
}


@dataclass(frozen=True)
class MaskFile:
    labels: np.ndarray
    """uint16 (H, W). 0 is the background, and also the value of `ignored` pixels."""
    messages: tuple[str, ...] = ()
    """One description for each conversion that was applied to the stored values."""
    instances: bool = False
    """Whether the labels are object ids and not classes."""
    object_classes: Mapping[int, int] = field(default_factory=dict)
    """The class of each object label. An omitted label is of class 1."""
    ignored: np.ndarray | None = None
    """bool (H, W): the pixels that the file marks as unlabelled; None if there are none."""
    class_names: tuple[str, ...] = ()
    """The names of class 1, class 2 and so on, if the file or its dataset declares them."""
    class_colours: Mapping[int, Colour] = field(default_factory=dict)
    """The declared colours, by class."""
    legend: Mapping[str, int] = field(default_factory=dict)
    """The label given to each grey level or colour of the mask set, by "#rrggbb"."""
    read_as: ReadAs | None = None
    """The reading that the caller or the dataset's convention specified."""
    applied_orientation: int = 1
    """The EXIF orientation of the image, if it was also applied to the mask."""
    is_in_stored_order: bool = True
    """False if alignment by patient geometry flipped, transposed or padded the file's frames."""
    is_black_and_white: bool = False
    """Whether the file stores white foreground on black, and so cannot have further classes."""
    is_filled_outline: bool = False
    has_soft_edges: bool = False
    """Whether noise or blended edges were removed."""

    @property
    def conversion(self) -> str:
        """`messages` as one line; empty if the stored values are the labels."""
        return "; ".join(self.messages)

    def to_labelled_mask(self) -> LabelledMask:
        """Return the labels with `IGNORE_LABEL` at the ignored pixels, and the objects' classes."""
        labels = self.labels
        if self.ignored is not None:
            labels = np.where(self.ignored, np.uint16(IGNORE_LABEL), labels)
        return LabelledMask(labels, self.object_classes if self.instances else None)


def parse_read_as(conversion: str) -> ReadAs | None:
    """Return the `read_as` that reproduces a stored `MaskFile.conversion`."""
    messages = {READ_AS_MESSAGE.format(read_as): read_as for read_as in get_args(ReadAs)}
    candidates = (messages | _FORMAT1_MESSAGES).items()
    return next((read_as for message, read_as in candidates if message in conversion), None)


def list_class_names(names_by_class: Mapping[int, str]) -> tuple[str, ...]:
    """Return the names of class 1 to the highest, with "class N" in the gaps."""
    classes = range(1, max(names_by_class, default=0) + 1)
    return tuple(names_by_class.get(number, f"class {number}") for number in classes)
