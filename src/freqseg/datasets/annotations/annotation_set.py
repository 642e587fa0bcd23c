"""The annotations of one import: the documents of one format, merged by case and by class."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from freqseg.datasets.annotations.base import (
    DEFAULT_CLASS_NAME,
    IGNORE_CLASS_NAME,
    AnnotationDocument,
    CaseEntry,
    CaseKey,
    Colour,
    ShapeStore,
)
from freqseg.datasets.annotations.parsing import wrap_format_errors
from freqseg.datasets.annotations.rendering import RenderedMask, render_shapes
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, Region, get_natural_sort_key, normalize_name

MAX_CLASS_COUNT = 255
_RESERVED_CLASS_NUMBERS = {
    **dict.fromkeys(("background", "_background_", "__background__"), 0),
    **dict.fromkeys((IGNORE_CLASS_NAME, "_ignore_", "ignore*"), IGNORE_LABEL),
}


class AmbiguousAnnotations(FreqsegError):
    """Several formats or files annotate the same images, and the user must choose."""

    def __init__(self, message: str, choices: dict[str, list[Path]] | None = None) -> None:
        super().__init__(message)
        self.choices = choices or {}
        """The competing files, by the name of their format."""


class AnnotationClass(NamedTuple):
    name: str
    colour: Colour | None


class _RenderContext(NamedTuple):
    store: ShapeStore
    class_numbers: Mapping[str, int]
    has_instances: bool


@dataclass(frozen=True, slots=True)
class AnnotatedImage:
    """One case. Its shapes stay on disk until `render_mask` is called."""

    path: Path
    frame: int | None
    region: Region | None
    annotation_path: Path
    _entry: CaseEntry = field(repr=False)
    _context: _RenderContext = field(repr=False)

    @property
    def split(self) -> str | None:
        """The split that the annotation file assigns."""
        return self._entry.split

    def render_mask(self, shape: tuple[int, int]) -> RenderedMask:
        """Rasterise the annotations for the case's displayed (H, W) `shape`. Thread-safe."""
        store, class_numbers, has_instances = self._context
        declared_shape = self._entry.declared_shape
        if declared_shape and tuple(declared_shape) != tuple(shape):
            raise FreqsegError(
                f"{self.annotation_path}: annotates {self.path.name} at {declared_shape[1]} x "
                f"{declared_shape[0]}, but the image is displayed at {shape[1]} x {shape[0]}"
            )
        shapes = map(store.read_shape, self._entry.shape_offsets)
        with wrap_format_errors(self.annotation_path, f"invalid annotation of {self.path.name}"):
            window = self.region or (0, 0, *shape)
            return render_shapes(shapes, window, class_numbers, has_instances)


@dataclass(frozen=True)
class AnnotationSet:
    format_name: str
    title: str
    classes: tuple[AnnotationClass, ...]
    """Class n is `classes[n - 1]`."""
    images: list[AnnotatedImage]
    """Empty if the files contain no areas, such as a dataset of bounding boxes."""
    auxiliary_paths: frozenset[Path]
    """The annotation files and the tool's previews, resolved. They are not cases."""
    errors: list[str]
    messages: list[str]


def merge_documents(
    format_name: str, documents: Sequence[AnnotationDocument], store: ShapeStore
) -> tuple[tuple[AnnotationClass, ...], list[AnnotatedImage], list[str]]:
    """Return the classes, the cases that get a mask, and messages on what was left out.

    Files that annotate the same case are combined if they share no class.
    """
    classes, class_numbers = _number_classes(documents)
    has_instances = any(document.has_instances for document in documents)
    context = _RenderContext(store, class_numbers, has_instances)
    entries: dict[CaseKey, tuple[CaseEntry, list[AnnotationDocument]]] = {}
    for document in documents:
        for key, entry in document.entries.items():
            merged_entry, sources = entries.setdefault(key, (entry, []))
            for source in sources:
                _check_disjoint_classes(format_name, source, document, key[0])
            if sources:
                merged_entry.shape_offsets.extend(entry.shape_offsets)
                merged_entry.has_unsupported_shapes |= entry.has_unsupported_shapes
            sources.append(document)
    unsupported_counts = sum((document.unsupported_counts for document in documents), Counter())
    # In a dataset of boxes, an image without a box is not known to be free of objects to segment.
    has_areas = any(document.used_classes for document in documents) or not unsupported_counts
    images = [
        AnnotatedImage(path.resolve(), frame, region, sources[0].path, entry, context)
        for (path, frame, region), (entry, sources) in entries.items()
        if entry.shape_offsets or (has_areas and not entry.has_unsupported_shapes)
    ]
    messages = []
    if unsupported_counts:
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in unsupported_counts.most_common())
        messages.append(f"Shapes that are not areas were left out ({counts}).")
    if len(images) < len(entries):
        messages.append(f"{len(entries) - len(images):,} images get no mask as a result.")
    return classes, images, messages


def _check_disjoint_classes(
    format_name: str, first: AnnotationDocument, second: AnnotationDocument, image_path: Path
) -> None:
    if not first.used_classes.keys().isdisjoint(second.used_classes):
        raise AmbiguousAnnotations(
            f"{image_path}: annotated with the same classes in both {first.path} and "
            f"{second.path}; give one file or directory as the masks (--masks)",
            {format_name: [first.path, second.path]},
        )


def _number_classes(
    documents: Sequence[AnnotationDocument],
) -> tuple[tuple[AnnotationClass, ...], dict[str, int]]:
    """Return the declared classes in order and then the others by name, and each name's number.

    Names that differ only in case or white space are one class.
    """
    declared_classes = [
        item for document in documents for item in document.declared_classes.items()
    ]
    used_classes = [item for document in documents for item in document.used_classes.items()]
    used_classes = sorted(dict.fromkeys(used_classes), key=lambda item: _get_sort_key(item[0]))
    declared_classes = list(dict.fromkeys(declared_classes))
    if len(declared_classes) > MAX_CLASS_COUNT:
        used_names = {name for name, _ in used_classes}
        declared_classes = [
            (name, colour) for name, colour in declared_classes if name in used_names
        ]
    number_by_key = dict(_RESERVED_CLASS_NUMBERS)
    class_numbers: dict[str, int] = {}
    classes: list[AnnotationClass] = []
    for name, colour in declared_classes + used_classes:
        display_name = " ".join(name.split()) or DEFAULT_CLASS_NAME
        number = number_by_key.setdefault(normalize_name(display_name), len(classes) + 1)
        class_numbers[name] = number
        if number == len(classes) + 1:
            classes.append(AnnotationClass(display_name, colour))
        elif 0 < number <= len(classes) and classes[number - 1].colour is None:
            classes[number - 1] = classes[number - 1]._replace(colour=colour)
        if len(classes) > MAX_CLASS_COUNT:
            raise FreqsegError(f"{documents[0].path}: more than {MAX_CLASS_COUNT} classes")
    return tuple(classes) or (AnnotationClass(DEFAULT_CLASS_NAME, None),), class_numbers


def _get_sort_key(name: str) -> list[tuple[str | int, ...]]:
    return get_natural_sort_key(Path(name.replace("/", " ")))
