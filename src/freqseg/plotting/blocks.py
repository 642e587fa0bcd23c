"""The content of a document, independent of its file format. All text is plain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["body", "note", "warning"] = "body"


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric_columns: range = range(0)
    """The indices of the right-aligned columns."""


@dataclass(frozen=True)
class Card:
    """An image beside a list of terms and their values, kept on one page."""

    title: str
    jpeg: bytes
    """Empty if there is no image."""
    details: Sequence[tuple[str, str]]
    is_large: bool = False
    """Whether the image is above the list, at full width."""


type Block = Heading | Paragraph | Table | Card
