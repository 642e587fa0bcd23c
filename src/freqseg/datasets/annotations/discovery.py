"""Find the annotation files of an import, identify their format and read them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from freqseg.datasets.annotations.annotation_set import (
    AmbiguousAnnotations,
    AnnotationSet,
    merge_documents,
)
from freqseg.datasets.annotations.base import AnnotationDocument, AnnotationReader, ShapeStore
from freqseg.datasets.annotations.image_index import ImageIndex
from freqseg.datasets.annotations.parsing import AnnotationFile, wrap_format_errors
from freqseg.datasets.annotations.registry import ANNOTATION_READERS
from freqseg.errors import FreqsegError
from freqseg.images import (
    DICOM_EXTENSIONS,
    get_image_extension,
    get_image_stem,
    get_natural_sort_key,
    is_mask_directory_name,
    is_zarr_directory,
    list_image_files,
)
from freqseg.progress import (
    CancellationToken,
    Cancelled,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)

_PREVIEW_DIRECTORY_SUFFIX = "Visualization"
"""labelme's dataset converters write overlays into such directories."""


def find_annotations(
    images: Path,
    annotations: Path | None = None,
    format_name: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
) -> AnnotationSet | None:
    """Read the annotation files in `annotations`, or else among `images`; None if there are none.

    `images` is a directory, an image or an annotation file. Raise AmbiguousAnnotations if several
    formats have masks for the images, unless `format_name` selects one.
    """
    if format_name not in (None, *ANNOTATION_READERS):
        raise FreqsegError(
            f"{format_name}: no such annotation format; choose from {', '.join(ANNOTATION_READERS)}"
        )
    readers = {name: create_reader() for name, create_reader in ANNOTATION_READERS.items()}
    images = images.resolve()
    if images.is_file() and _identify_format(images, readers):
        annotations, images = images, images.parent
        if is_mask_directory_name(images.name) and not list_image_files(images):
            images = images.parent
    paths_by_format = defaultdict(list)
    for path in _list_candidate_files(images, annotations):
        raise_if_cancelled(cancelled)
        if name := _identify_format(path, readers):
            paths_by_format[name].append(path)
    if not paths_by_format:
        return None
    annotation_paths = {path for paths in paths_by_format.values() for path in paths}
    image_paths = [path for path in list_image_files(images) if path not in annotation_paths]
    index = ImageIndex(images, image_paths)
    results = [
        _read_format(
            name, readers[name], paths, index, annotation_paths, annotations, on_progress, cancelled
        )
        for name, paths in sorted(paths_by_format.items())
        if format_name in (None, name)
    ]
    if len(usable_results := [result for result in results if result.images]) > 1:
        choices = {
            result.format_name: paths_by_format[result.format_name] for result in usable_results
        }
        examples = " and ".join(
            f"{result.title} ({choices[result.format_name][0]})" for result in usable_results
        )
        raise AmbiguousAnnotations(
            f"{images}: annotated in {examples}; give one file or directory as the masks (--masks)",
            choices,
        )
    return next(iter(usable_results or results), None)


def _identify_format(path: Path, readers: dict[str, AnnotationReader]) -> str | None:
    file = AnnotationFile(path)
    return next((name for name, reader in readers.items() if reader.can_read(file)), None)


def _list_candidate_files(images: Path, annotations: Path | None) -> list[Path]:
    root = annotations.resolve() if annotations else images
    if root.is_dir():
        return sorted(_walk_directory(root), key=get_natural_sort_key)
    if annotations:
        return [root] if root.is_file() else []
    # A single image: its sidecar files.
    stems = dict.fromkeys((get_image_stem(root), root.name))
    sidecars = [root.with_name(f"{stem}.{name}") for stem in stems for name in ("json", "geojson")]
    return list(filter(Path.is_file, sidecars))


def _walk_directory(root: Path) -> Iterator[Path]:
    for directory, directory_names, file_names in root.walk():
        if is_zarr_directory(directory):
            directory_names.clear()
            continue
        directory_names[:] = [name for name in directory_names if not name.startswith((".", "__"))]
        for name in file_names:
            path = directory / name
            is_candidate = get_image_extension(path) in ("", *DICOM_EXTENSIONS)
            if is_candidate and not name.startswith((".", "~$")) and path.is_file():
                yield path


def _read_format(
    format_name: str,
    reader: AnnotationReader,
    paths: Sequence[Path],
    index: ImageIndex,
    annotation_paths: set[Path],
    given_path: Path | None,
    on_progress: ProgressCallback,
    cancelled: CancellationToken | None,
) -> AnnotationSet:
    store = ShapeStore()
    documents, errors = [], []
    for file_index, path in enumerate(paths):
        on_progress(Progress(file_index, len(paths), f"Reading {reader.title} annotations"))
        is_explicit = given_path is not None and given_path.is_file()
        document = AnnotationDocument(path, index, store, is_explicit, cancelled)
        try:
            with wrap_format_errors(path, f"not a valid {reader.title} file"):
                file = AnnotationFile(path)
                file.check_size()
                reader.read_file(file, document)
        except Cancelled:
            raise
        except FreqsegError as error:
            errors.append(str(error))
        else:
            documents.append(document)
            errors += document.errors + _describe_missing_images(document)
    classes, images, messages = merge_documents(format_name, documents, store)
    auxiliary_paths = annotation_paths.union(*(document.auxiliary_paths for document in documents))
    annotated_paths = {key[0] for document in documents for key in document.entries}
    auxiliary_paths.update(
        path
        for path in index.paths
        if path not in annotated_paths
        and (path.parent in auxiliary_paths or path.parent.name.endswith(_PREVIEW_DIRECTORY_SUFFIX))
    )
    resolved_paths = frozenset(path.resolve() for path in auxiliary_paths)
    return AnnotationSet(
        format_name, reader.title, classes, images, resolved_paths, errors, messages
    )


def _describe_missing_images(document: AnnotationDocument) -> list[str]:
    """Return one error per missing image, or a single one if the file matches no image at all."""
    references = list(dict.fromkeys(document.missing_references))
    if document.index.root.is_file() and (document.entries or not document.is_explicit):
        return []  # The user chose one image of a larger dataset.
    if len(references) > 1 and not document.entries:
        return [
            f"{document.path}: none of its {len(references):,} images, such as {references[0]}, "
            f"is in {document.index.root}"
        ]
    return [f"{document.path}: {name} is not in {document.index.root}" for name in references]
