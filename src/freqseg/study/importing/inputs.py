"""Listing what an import will read: each case with its mask file or annotation."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, get_args

from freqseg.datasets import (
    AmbiguousAnnotations,
    AnnotatedImage,
    AnnotationSet,
    ImageMaskPair,
    find_annotations,
    find_unpaired_masks,
    identify_public_dataset,
    pair_images,
    read_class_names,
)
from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import (
    ReadAs,
    find_images,
    find_skipped_files,
    get_image_extension,
    get_image_stem,
    probe,
)
from freqseg.progress import CancellationToken, ProgressCallback
from freqseg.study.classes import MaskClass, create_classes
from freqseg.study.importing.result import ImportResult
from freqseg.study.importing.slide_masks import list_masked_regions
from freqseg.study.records import ImageLocation

MASK_IMAGES_FORMAT = "masks"
"""The `format_name` that selects mask images where annotation files also exist."""
_SINGLE_FRAME_EXTENSIONS = (".jpg", ".jpeg", ".bmp")
_PNG_HEADER_BYTES = 4096


class CaseInput(NamedTuple):
    location: ImageLocation
    mask_source: ImageMaskPair | AnnotatedImage | None = None


@dataclass
class ImportInputs:
    root: Path
    image_paths: list[Path] = field(default_factory=list)
    """The image files as they were found below `root`; symbolic links are not resolved."""
    cases: list[CaseInput] = field(default_factory=list)
    format_title: str = "Images only"
    format_name: str = ""
    """The key in `ANNOTATION_READERS`; empty for mask images."""
    classes: list[MaskClass] = field(default_factory=list)
    """The classes that the dataset names, if any."""
    result: ImportResult = field(default_factory=ImportResult)
    """The messages, errors and skipped files so far."""

    def add_pairs(self, pairs: Sequence[ImageMaskPair]) -> None:
        for pair in pairs:
            self.image_paths.append(pair.image)
            try:
                locations = list_image_locations(pair.image, pair)
            except FreqsegError as error:
                self.result.errors.append(str(error))
            else:
                self.cases += [
                    CaseInput(location, pair if pair.mask else None) for location in locations
                ]

    def restrict_to_images(self, paths: Collection[Path]) -> None:
        """Drop the cases whose file is not among the resolved `paths`."""
        paths, previous_count = set(paths), len(self.image_paths)
        self.image_paths = [path for path in self.image_paths if path.resolve() in paths]
        self.cases = [case for case in self.cases if case.location.path in paths]
        if not self.cases:
            raise FreqsegError(f"{self.root}: contains none of the selected images")
        if dropped_count := previous_count - len(self.image_paths):
            self.result.messages.append(f"Other images that are left out: {dropped_count}.")


def list_image_locations(path: Path, pair: ImageMaskPair | None = None) -> list[ImageLocation]:
    """Return one location for a single-frame image, or one per frame for a stack.

    A slide requires `pair`, whose mask determines its regions.
    """
    path = path.resolve()
    if (printable_path := str(path).encode(errors="replace").decode()) != str(path):
        raise FreqsegError(f"{printable_path}: the path is not valid UTF-8; rename the file")
    if _is_single_frame_format(path):
        return [ImageLocation(path)]
    header = probe(path)
    if header.kind == "slide" and pair and pair.mask:
        return [ImageLocation(path, None, region) for region in list_masked_regions(pair)]
    if header.kind == "slide":
        raise FreqsegError(f"{path}: a slide is opened by itself, and its regions become cases")
    frames = range(header.frames) if header.kind == "stack" else [None]
    return [ImageLocation(path, frame) for frame in frames]


def _is_single_frame_format(path: Path) -> bool:
    """A shortcut for the common formats, since `probe` is slow for thousands of files."""
    extension = get_image_extension(path)
    if extension != ".png":
        return extension in _SINGLE_FRAME_EXTENSIONS
    with wrap_errors(path, "not readable"), path.open("rb") as file:
        return b"acTL" not in file.read(_PNG_HEADER_BYTES)  # The chunk of an animated PNG.


def check_read_as(read_as: str | None) -> None:
    if read_as not in (None, *get_args(ReadAs)):
        raise FreqsegError(f"read_as must be one of {', '.join(get_args(ReadAs))}, got {read_as!r}")


def list_import_inputs(
    root: Path,
    mask_root: Path | None,
    format_name: str | None,
    on_progress: ProgressCallback,
    cancelled: CancellationToken | None,
) -> ImportInputs:
    """Return the cases in or below `root`, and account for every other file.

    Raise `AmbiguousAnnotations` if the masks exist in several formats and `format_name` is None.
    """
    annotations = None
    if format_name != MASK_IMAGES_FORMAT:
        annotations = find_annotations(root, mask_root, format_name, on_progress, cancelled)
    auxiliary_paths = annotations.auxiliary_paths if annotations else frozenset()
    if annotations and annotations.images:
        if mask_root is None and format_name is None and root.is_dir():
            _check_single_format(root, annotations)
        inputs = _list_annotation_inputs(root, annotations)
    else:
        if annotations and any(
            path and path.resolve() in auxiliary_paths for path in (root, mask_root)
        ):
            causes = [*annotations.errors, *annotations.messages, f"{mask_root or root}: no masks"]
            raise FreqsegError(causes[0])
        inputs = _list_mask_image_inputs(root, mask_root, auxiliary_paths)
    result = inputs.result
    if annotations:
        result.errors += annotations.errors
        result.messages += annotations.messages
    for skipped_file in find_skipped_files(filter(None, (root, mask_root))):
        if skipped_file.path.resolve() not in auxiliary_paths:
            (result.errors if skipped_file.is_image else result.skipped).append(str(skipped_file))
    if not inputs.image_paths:
        raise FreqsegError(result.errors[0] if result.errors else f"{root}: contains no images")
    return inputs


def _check_single_format(root: Path, annotations: AnnotationSet) -> None:
    annotated_paths = {image.path for image in annotations.images}
    mask_paths = [
        pair.mask
        for pair in pair_images(root)
        if pair.mask
        and pair.image.resolve() in annotated_paths
        and pair.mask.resolve() not in annotations.auxiliary_paths
    ]
    if mask_paths:
        annotation_path = annotations.images[0].annotation_path
        raise AmbiguousAnnotations(
            f"{root}: has {annotations.title} annotations ({annotation_path}) and mask images "
            f"({mask_paths[0]}); choose --format {annotations.format_name} or {MASK_IMAGES_FORMAT}",
            {annotations.format_name: [annotation_path], MASK_IMAGES_FORMAT: mask_paths},
        )


def _list_mask_image_inputs(
    root: Path, mask_root: Path | None, auxiliary_paths: frozenset[Path]
) -> ImportInputs:
    inputs = ImportInputs(root)
    pairs = pair_images(root, mask_root)
    if auxiliary_paths:
        pairs = [pair for pair in pairs if pair.image.resolve() not in auxiliary_paths]
    inputs.add_pairs(pairs)
    if any(pair.mask for pair in pairs):
        inputs.format_title = "Mask images"
    dataset = identify_public_dataset(root, set(map(get_image_stem, inputs.image_paths)))
    names = dataset.classes if dataset else read_class_names(root)
    inputs.classes = create_classes(names)
    unpaired_paths = find_unpaired_masks(root, mask_root)
    inputs.result.skipped += [f"{path}: a mask without an image" for path in unpaired_paths]
    return inputs


def _list_annotation_inputs(root: Path, annotations: AnnotationSet) -> ImportInputs:
    image_by_location = {
        ImageLocation(image.path, image.frame, image.region): image for image in annotations.images
    }
    if root.resolve() in annotations.auxiliary_paths:  # `root` is the annotation file itself.
        paths = list(dict.fromkeys(image.path for image in annotations.images))
        root = Path(os.path.commonpath([root.resolve().parent, *paths]))
    else:
        paths = [
            path
            for path in find_images([root])
            if path.resolve() not in annotations.auxiliary_paths
        ]
    slide_paths = {image.path for image in annotations.images if image.region}
    inputs = ImportInputs(root, format_title=annotations.title, format_name=annotations.format_name)
    inputs.add_pairs(
        [ImageMaskPair(path, None) for path in paths if path.resolve() not in slide_paths]
    )
    inputs.image_paths += [path for path in paths if path.resolve() in slide_paths]
    locations = dict.fromkeys([*(case.location for case in inputs.cases), *image_by_location])
    inputs.cases = [CaseInput(location, image_by_location.get(location)) for location in locations]
    colours = {label: colour for label, (_, colour) in enumerate(annotations.classes, 1) if colour}
    inputs.classes = create_classes([name for name, _ in annotations.classes], colours)
    return inputs
