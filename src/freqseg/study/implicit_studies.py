"""Implicit studies, which are created for opened images and found again when those are reopened."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write, replace_file
from freqseg.images import (
    DecodedImage,
    convert_to_8bit,
    find_images,
    find_skipped_files,
    find_stack_path,
    list_source_files,
    locate_slice,
)
from freqseg.preferences import get_data_directory
from freqseg.study.cases import (
    ImageMetadata,
    add_cases,
    find_case_id,
    get_case,
    list_all_cases,
    read_image_at,
    update_image_metadata,
)
from freqseg.study.importing.dataset_metadata import DatasetMetadata
from freqseg.study.importing.inputs import list_image_locations
from freqseg.study.importing.tables import apply_stored_group_tables
from freqseg.study.listing import get_adjacent_case
from freqseg.study.records import Case, CaseQuery, ImageLocation, generate_id
from freqseg.study.relinking import has_moved_to, relink_renamed_files, relink_to_files
from freqseg.study.storage.case_table import fetch_path_in_directory, has_source_file
from freqseg.study.storage.connection import StorageError
from freqseg.study.storage.database import EMBEDDED_IMAGES_DIRECTORY, STUDY_FILE, Study, is_study
from freqseg.study.sync.merging import merge_studies
from freqseg.study.sync.replicas import open_study

_IN_MEMORY_IMAGES_STUDY = "images-without-files"


@dataclass(frozen=True)
class OpenResult:
    study: Study
    case: Case
    """The case to display."""
    errors: list[str] = field(default_factory=list)
    """One message for each file that could not be opened."""


def open_paths(paths: Sequence[Path]) -> OpenResult:
    """Open one study, or image files and directories in their implicit study."""
    paths = [path.expanduser().resolve() for path in paths]
    if any(is_study(path) or path.name == STUDY_FILE for path in paths):
        if len(paths) > 1:
            raise FreqsegError("A study must be opened by itself; freqseg import adds images to it")
        study = open_study(paths[0])
        if case := _get_last_case(study) or get_adjacent_case(study, CaseQuery(), None):
            return OpenResult(study, case)
        raise FreqsegError(f"{paths[0]}: the study has no cases; add some with freqseg import")
    selected_slice = paths[0] if len(paths) == 1 and locate_slice(paths[0]) else None
    paths = list(dict.fromkeys(file for path in paths for file in _expand_series(path)))
    locations: list[ImageLocation] = []
    errors = [str(file) for file in find_skipped_files(paths) if file.is_image]
    for path in find_images(paths):
        try:
            locations += list_image_locations(path)
        except FreqsegError as error:
            errors.append(str(error))
    if not locations:
        raise FreqsegError(errors[0] if errors else f"{paths[0]}: contains no images")
    study = open_implicit_study([location.path for location in locations], paths[0])
    case_ids = add_cases(study, locations)
    errors += _apply_directory_metadata(study, set(filter(Path.is_dir, paths)))
    apply_stored_group_tables(study)
    if selected_slice and (case_id := find_case_id(study, ImageLocation(selected_slice))):
        return OpenResult(study, get_case(study, case_id), errors)
    last_case = _get_last_case(study)
    if last_case and last_case.id in case_ids:
        return OpenResult(study, last_case, errors)
    return OpenResult(study, get_case(study, case_ids[0]), errors)


def _expand_series(path: Path) -> Sequence[Path]:
    """Return all slices if `path` is one slice or the stack path of a DICOM series, else `path`."""
    return [path] if path.is_dir() else list_source_files(find_stack_path(path))


def _apply_directory_metadata(study: Study, directories: set[Path]) -> list[str]:
    """Apply the tables and the predefined split of each directory, and return the errors."""
    cases_by_directory = defaultdict(list)
    for case in list_all_cases(study) if directories else []:
        for directory in directories.intersection(case.location.path.parents):
            cases_by_directory[directory].append(case)
    errors = []
    for directory, cases in cases_by_directory.items():
        paths = list(dict.fromkeys(case.location.path for case in cases))
        try:
            metadata = DatasetMetadata(study, directory, paths)
        except FreqsegError as error:
            errors.append(str(error))
            continue
        with study.write_transaction() as connection:
            for case in cases:
                metadata.apply_to_case(connection, case)
        errors += dict.fromkeys(metadata.errors)
    return errors


def open_pixels(
    image: np.ndarray, name: str, location: ImageLocation | None
) -> tuple[OpenResult, np.ndarray]:
    """Return the case for the array `image`, and its uint8 pixels.

    If the file at `location` has these pixels, the case refers to that file. Otherwise the pixels
    are written into a study, because a mask is unusable without its image.
    """
    pixels = convert_to_8bit(image).copy()
    if location is not None:
        with suppress(FreqsegError):
            file_image = read_image_at(location)
            if np.array_equal(file_image.pixels, pixels):
                location = location.resolve_file()
                study = open_implicit_study([location.path], location.path)
                [case_id] = add_cases(study, [location])
                case = update_image_metadata(study, case_id, ImageMetadata.from_image(file_image))
                return OpenResult(study, case), pixels
    decoded_image = DecodedImage(pixels, spacing_source="the image has no source file")
    metadata = ImageMetadata.from_image(decoded_image)
    study = open_study(_get_studies_directory() / _IN_MEMORY_IMAGES_STUDY, create=True)
    path = study.directory / EMBEDDED_IMAGES_DIRECTORY / f"{metadata.digest[:20]}.png"
    if not path.exists():
        with atomic_write(path) as temporary_path:
            Image.fromarray(pixels).save(temporary_path, compress_level=1)
    [case_id] = add_cases(study, [ImageLocation(path)], name)
    return OpenResult(study, update_image_metadata(study, case_id, metadata)), pixels


def open_import_study(images: Path) -> Study:
    """Return the implicit study for importing `images`, a directory, image or annotation file."""
    images = images.expanduser().resolve()
    directory = images if images.is_dir() else images.parent
    return open_implicit_study([path.resolve() for path in find_images([directory])], directory)


def open_slide_study(path: Path) -> Study:
    """Return the implicit study of a slide, which has no case until a region is edited."""
    for study in _list_implicit_studies():
        if path.as_posix() in study.settings.slides:
            return open_study(study.directory)
    study = open_implicit_study([path], path)
    study.save_settings(slides=[*study.settings.slides, path.as_posix()])
    return study


def open_implicit_study(paths: Sequence[Path], name_source: Path) -> Study:
    """Return the implicit study that covers the directories of `paths`, merging several into one.

    If there is none, create one named after `name_source`. Each file thus has one implicit study,
    whichever path it is opened through.
    """
    studies = _list_implicit_studies()
    directories = {path.parent for path in paths}
    matches = [study for study in studies if _has_case_in_directories(study, directories)]
    unknown_paths = set(paths)
    for study in matches:
        unknown_paths = _find_unknown_files(study, unknown_paths)
    for study in studies if unknown_paths else []:
        if has_moved_to(study, sorted(unknown_paths)):
            # Siblings too, because users often rename a directory and then open one file.
            parents = sorted({path.parent for path in unknown_paths})
            relink_to_files(study, [path for parent in parents for path in parent.iterdir()])
            if study not in matches:
                matches.append(study)
    if not matches:
        name = (name_source if name_source.is_dir() else name_source.parent).name
        return Study.create(_get_studies_directory() / f"{name[:40]}-{generate_id()[:6]}")
    target = open_study(matches[0].directory)
    for source in matches[1:]:
        _merge_and_delete_study(target, open_study(source.directory))
    relink_renamed_files(target, sorted(unknown_paths), directories)
    return target


def _get_studies_directory() -> Path:
    return get_data_directory() / "studies"


def _list_implicit_studies() -> list[Study]:
    studies = []
    for path in sorted(_get_studies_directory().glob(f"*/{STUDY_FILE}")):
        with suppress(FreqsegError):  # A damaged or newer study must not block other images.
            studies.append(Study.open(path.parent))
    return studies


def _merge_and_delete_study(target: Study, source: Study) -> None:
    try:
        merge_studies(target, source)
    except StorageError:
        raise
    except FreqsegError as error:
        raise FreqsegError(f"{error}; open the two image directories one at a time") from error
    # After the rename no other process can save to `source`, so the second merge is complete.
    renamed_directory = source.directory.with_name(f"merged-{generate_id()[:6]}")
    replace_file(source.directory, renamed_directory)
    source = Study(renamed_directory)
    merge_studies(target, source)
    source.delete_files()


def _has_case_in_directories(study: Study, directories: Collection[Path]) -> bool:
    with study.read_transaction() as connection:
        return any(
            fetch_path_in_directory(connection, directory, recursive=False)
            for directory in directories
        )


def _find_unknown_files(study: Study, paths: set[Path]) -> set[Path]:
    with study.read_transaction() as connection:
        return {path for path in paths if not has_source_file(connection, path)}


def _get_last_case(study: Study) -> Case | None:
    try:
        return get_case(study, study.settings.last_case)
    except FreqsegError:
        return None
