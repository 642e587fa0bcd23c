"""The reader protocol, and the document that a reader fills from one annotation file."""

import pickle
import re
import tempfile
import threading
import weakref
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from freqseg.datasets.annotations.geometry import Geometry
from freqseg.datasets.annotations.image_index import ImageIndex, find_split_in_name
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.errors import FreqsegError
from freqseg.images import Region
from freqseg.progress import CancellationToken, raise_if_cancelled

type Colour = tuple[int, int, int]
type CaseKey = tuple[Path, int | None, Region | None]
"""An image file, its frame, and its slide region."""

DEFAULT_CLASS_NAME = "object"
IGNORE_CLASS_NAME = "__ignore__"
_LENGTH_BYTES = 8


class Shape(NamedTuple):
    class_name: str
    geometry: Geometry
    z_order: float = 0
    """A shape with a higher value is drawn on top."""
    object_id: int | None = None
    """Shapes with equal class and id form one object. None is an object by itself."""


class AnnotationReader(Protocol):
    """One per import, so an instance may cache what its files share."""

    title: str

    def can_read(self, file: AnnotationFile) -> bool:
        """Identify the format from the file's name and first bytes. Never raises."""

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        """Add the file's classes, images and shapes to `document`. An exception discards it."""


class ShapeStore:
    """Shapes in an anonymous temporary file, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append_shape(self, shape: Shape) -> int:
        """Return the shape's offset. All appends precede the first read."""
        offset = self._size
        # With a length prefix, a read does not copy the file's whole buffer as pickle.load does.
        content = pickle.dumps(shape, pickle.HIGHEST_PROTOCOL)
        self._size += self._file.write(len(content).to_bytes(_LENGTH_BYTES) + content)
        return offset

    def read_shape(self, offset: int) -> Shape:
        with self._lock:
            self._file.seek(offset)
            content = self._file.read(int.from_bytes(self._file.read(_LENGTH_BYTES)))
        return pickle.loads(content)


@dataclass(slots=True)
class CaseEntry:
    """What one file says about one case."""

    reference: str
    declared_shape: tuple[int, int] | None
    split: str | None
    shape_offsets: array[int] = field(default_factory=lambda: array("q"))
    has_unsupported_shapes: bool = False


class AnnotationDocument:
    """The contents of one annotation file."""

    def __init__(
        self,
        path: Path,
        index: ImageIndex,
        store: ShapeStore,
        is_explicit: bool,
        cancelled: CancellationToken | None,
    ) -> None:
        self.path = path
        self.index = index
        self.is_explicit = is_explicit
        """Whether the user gave this file's path, rather than a directory."""
        self.entries: dict[CaseKey, CaseEntry] = {}
        self.declared_classes: dict[str, Colour | None] = {}
        """In the file's class order."""
        self.used_classes: dict[str, Colour | None] = {}
        self.has_instances = True
        self.auxiliary_paths = [path]
        """Files and directories that belong to the annotations and must not become cases."""
        self.unsupported_counts: Counter[str] = Counter()
        self.missing_references: list[str] = []
        self.errors: list[str] = []
        self._store = store
        self._cancelled = cancelled

    def find_image(self, reference: str, subset: str = "") -> Path | None:
        """Return the image that `reference` names. Record the reason if there is none."""
        try:
            path = self.index.find_image(reference, self.path.parent, subset)
        except FreqsegError as error:
            self.errors.append(f"{self.path}: {error}")
            return None
        if path is None:
            self.missing_references.append(reference)
        return path

    def add_image(
        self, reference: str, shape: tuple[int, int] | None = None, subset: str = ""
    ) -> CaseEntry | None:
        """Add the single-frame image `reference`, whose (H, W) the file declares as `shape`."""
        path = self.find_image(reference, subset)
        return self.add_case((path, None, None), reference, shape, subset) if path else None

    def add_case(
        self, key: CaseKey, reference: str, shape: tuple[int, int] | None = None, subset: str = ""
    ) -> CaseEntry:
        """Return the entry of `key`, which gets an empty mask unless shapes are added to it."""
        raise_if_cancelled(self._cancelled)
        if (entry := self.entries.get(key)) is None:
            shape = shape and (int(shape[0]), int(shape[1]))
            entry = self.entries[key] = CaseEntry(reference, shape, find_split_in_name(subset))
        if entry.reference != reference:
            raise FreqsegError(
                f"{self.path}: both {entry.reference} and {reference} match the image {key[0]}"
            )
        return entry

    def add_shape(
        self, entries: CaseEntry | Iterable[CaseEntry], shape: Shape, colour: Colour | None = None
    ) -> None:
        """Add `shape` to one case, or to each of the slide regions that it intersects."""
        raise_if_cancelled(self._cancelled)
        if not isinstance(shape.class_name, str):
            raise TypeError(f"a class name must be text, got {shape.class_name!r}")
        if self.used_classes.get(shape.class_name) is None:
            self.used_classes[shape.class_name] = colour
        offset = self._store.append_shape(shape)
        for entry in [entries] if isinstance(entries, CaseEntry) else entries:
            entry.shape_offsets.append(offset)

    def add_unsupported_shape(self, entry: CaseEntry | None, kind: str) -> None:
        """Count a shape that is not an area, such as a "bounding box" or a "point"."""
        self.unsupported_counts[kind] += 1
        if entry:
            entry.has_unsupported_shapes = True


def parse_colour(value: object) -> Colour | None:
    """Return "#rrggbb", [r, g, b] or a packed ARGB integer as (r, g, b); None if it is invalid."""
    match value:
        case int():
            return (value >> 16) & 255, (value >> 8) & 255, value & 255
        case [int(red), int(green), int(blue), *_]:
            return red & 255, green & 255, blue & 255
        case str() if re.fullmatch("#[0-9a-fA-F]{6}", value):
            return parse_colour(int(value[1:], 16))
    return None
