"""Adding and finding cases, reading their images, and setting their groups and spacings."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import (
    HASH_INPUT_SIZE,
    DecodedImage,
    compute_perceptual_hash,
    compute_thumbnail,
    find_dicom_series,
    has_dicom_name_or_signature,
    probe,
    read_format1_pixels,
    read_image,
    resize_to_square_rgb,
)
from freqseg.study.records import (
    READINGS,
    WITHDRAWN_VERDICT,
    Case,
    ImageLocation,
    compute_pixel_digest,
    get_timestamp,
)
from freqseg.study.review.status import (
    append_decision,
    clear_head,
    fetch_active_decision,
    is_mask_replaceable,
    update_derived_columns,
)
from freqseg.study.storage.case_table import (
    clear_assessment,
    fetch_all_cases,
    fetch_case,
    fetch_case_id,
    fetch_case_row,
    fetch_path_in_directory,
    format_frame_sort_name,
    get_or_insert_case,
    update_case,
)
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study


@dataclass(frozen=True)
class ImageMetadata:
    """The properties of a decoded image that the study stores with its case."""

    digest: str
    perceptual_hash: str
    thumbnail: bytes
    shape: tuple[int, int]
    spacing: tuple[float, float] | None
    spacing_source: str
    group: str | None

    @classmethod
    def from_image(cls, image: DecodedImage) -> Self:
        pixels = image.pixels
        hash_input = resize_to_square_rgb(pixels, HASH_INPUT_SIZE)
        return cls(
            compute_pixel_digest(pixels),
            compute_perceptual_hash(hash_input),
            compute_thumbnail(hash_input),
            (pixels.shape[0], pixels.shape[1]),
            image.spacing,
            image.spacing_source,
            image.group,
        )


def read_image_at(location: ImageLocation) -> DecodedImage:
    if location.region:
        return read_image(location.path, region=location.region)
    # Format 1 divided some files into frames differently, such as animations and vector NIfTI.
    path, frame = location.path, location.frame
    if frame is not None and probe(path).kind != "stack":
        with suppress(FreqsegError):
            return DecodedImage(read_format1_pixels(path, frame))
    try:
        return read_image(path, frame)
    except FreqsegError:
        if frame is not None or probe(path).kind != "stack":
            raise
        return DecodedImage(read_format1_pixels(path))


def read_case_image(case: Case) -> DecodedImage:
    """Like `read_image_at`, but keep the shape that a case of format 1 was annotated at."""
    location = case.location
    image = read_image_at(location)
    if case.shape not in (None, image.pixels.shape[:2]) and has_format1_digest(case, location):
        return DecodedImage(read_format1_pixels(location.path, location.frame, location.region))
    return image


def get_or_add_case(
    connection: Connection, location: ImageLocation, name: str | None = None
) -> str:
    """Return the id of the case at `location`. Slices of a DICOM series are named by position."""
    location = location.resolve_file()
    path, sort_name = location.path, None
    if location.frame is None and (frame_location := location.find_stack_location()):
        stack_name = frame_location.path.relative_to(path.parent.parent).as_posix()
        sort_name = format_frame_sort_name(stack_name, frame_location)
        name = f"{stack_name}, frame {frame_location.frame}"
        return get_or_insert_case(connection, location, name, sort_name)
    is_dicom = location.frame is None and has_dicom_name_or_signature(path) and path.is_file()
    if is_dicom and (series := find_dicom_series(path)) and len(series.paths) > 1:
        sort_name = f"{path.parent.name}/{series.paths[0].name} {series.indices_by_name[path.name]}"
    return get_or_insert_case(connection, location, name, sort_name)


def add_cases(
    study: Study, locations: Iterable[ImageLocation], name: str | None = None
) -> list[str]:
    """Return the case id for each of `locations`, adding missing cases. No image is read."""
    with study.write_transaction() as connection:
        return [get_or_add_case(connection, location, name) for location in locations]


def get_case(study: Study, case_id: str) -> Case:
    with study.read_transaction() as connection:
        return fetch_case(connection, case_id)


def find_case_id(study: Study, location: ImageLocation) -> str | None:
    with study.read_transaction() as connection:
        return fetch_case_id(connection, location.resolve_file())


def find_image_in_directory(study: Study, directory: Path) -> Path | None:
    """Return the path of any source image of `study` in or below `directory`."""
    with study.read_transaction() as connection:
        return fetch_path_in_directory(connection, directory, recursive=True)


def list_all_cases(study: Study) -> list[Case]:
    """Return every case, in name order."""
    with study.read_transaction() as connection:
        return fetch_all_cases(connection)


def load_case_image(study: Study, case: Case) -> tuple[Case, np.ndarray]:
    """Read the image of `case`. Return the updated case and uint8 (H, W) or (H, W, 3) pixels."""
    image = read_case_image(case)
    return update_image_metadata(study, case.id, ImageMetadata.from_image(image)), image.pixels


def update_image_metadata(study: Study, case_id: str, metadata: ImageMetadata) -> Case:
    """Store `metadata`. If the pixels have changed, the case's decisions are withdrawn."""
    with study.read_transaction() as connection:
        case = fetch_case(connection, case_id)
        if not _find_changed_columns(connection, case, metadata):
            return case
    with study.write_transaction() as connection:
        return apply_image_metadata(connection, case_id, metadata)


def apply_image_metadata(connection: Connection, case_id: str, metadata: ImageMetadata) -> Case:
    case = fetch_case(connection, case_id)
    if case.source_digest and not case.has_pixel_digest(metadata.digest):
        if not has_format1_digest(case, case.location):
            case = _invalidate_review(connection, case, metadata.shape)
        elif case.shape != metadata.shape:
            return case  # The file is unchanged, and `read_case_image` gives the stored shape.
        else:
            update_case(
                connection,
                case_id,
                equivalent_digest=metadata.digest,
                likeness=metadata.perceptual_hash,
                sketch=metadata.thumbnail,
            )
            case = fetch_case(connection, case_id)
    if changed_columns := _find_changed_columns(connection, case, metadata):
        update_case(connection, case_id, **changed_columns)
    return update_derived_columns(connection, case_id)


def has_format1_digest(case: Case, location: ImageLocation) -> bool:
    """Return whether `location` has the image of `case` under format 1's 8-bit conversion."""
    if case.equivalent_digest:  # The digest under the current conversion is already known.
        return False
    try:
        pixels = read_format1_pixels(location.path, location.frame, location.region)
    except FreqsegError:
        return False
    return compute_pixel_digest(pixels) == case.source_digest


def _invalidate_review(connection: Connection, case: Case, new_shape: tuple[int, int]) -> Case:
    """Discard what was derived from the previous image of `case`. The history is kept."""
    for reading in READINGS:
        if fetch_active_decision(connection, case, reading):
            reason = "The image file changed"
            append_decision(connection, case, reading, WITHDRAWN_VERDICT, "", reason)
        # A user-edited mask remains the head if it has the new shape.
        if case.shape != new_shape or is_mask_replaceable(connection, case, reading):
            case = clear_head(connection, case, reading)
    clear_assessment(connection, case.id)
    has_conflict = case.has_conflict and case.heads[1] is not None
    update_case(connection, case.id, calibrated=None, conflict=has_conflict)
    return case


def _find_changed_columns(
    connection: Connection, case: Case, metadata: ImageMetadata
) -> dict[str, object]:
    columns: dict[str, object] = {}
    row = fetch_case_row(connection, case.id)
    if not case.has_pixel_digest(metadata.digest):
        columns |= {
            "equivalent_digest": None,
            "source_digest": metadata.digest,
            "likeness": metadata.perceptual_hash,
            "sketch": metadata.thumbnail,
            "height": metadata.shape[0],
            "width": metadata.shape[1],
            "sighted": get_timestamp(),
        }
    if metadata.group != row["file_group"]:
        columns["file_group"] = metadata.group
    if metadata.group != case.group and not case.has_explicit_group:
        columns["grouping"] = metadata.group
    has_new_spacing = (
        case.spacing != metadata.spacing or case.spacing_source != metadata.spacing_source
    )
    if has_new_spacing and row["calibrated"] is None:
        columns["row_mm"], columns["column_mm"] = metadata.spacing or (None, None)
        columns["spacing_source"] = metadata.spacing_source
    return columns


def set_pixel_spacings(
    study: Study, spacing_by_case_id: Mapping[str, tuple[float, float]], spacing_source: str
) -> None:
    """Override the file spacing of each case in `spacing_by_case_id` with (row_mm, column_mm)."""
    with study.write_transaction() as connection:
        for case_id, spacing in spacing_by_case_id.items():
            store_spacing(connection, case_id, spacing, spacing_source)


def store_spacing(
    connection: Connection, case_id: str, spacing: tuple[float, float], spacing_source: str
) -> None:
    if not all(0 < size_mm < math.inf for size_mm in spacing):
        raise FreqsegError(
            f"{spacing_source}: pixel spacing must be finite and > 0, got {spacing} mm"
        )
    update_case(
        connection,
        case_id,
        row_mm=spacing[0],
        column_mm=spacing[1],
        spacing_source=spacing_source,
        calibrated=get_timestamp(),
    )


def set_groups(study: Study, group_by_case_id: Mapping[str, str]) -> None:
    with study.write_transaction() as connection:
        for case_id, group in group_by_case_id.items():
            store_group(connection, case_id, group)


def store_group(connection: Connection, case_id: str, group: str) -> None:
    update_case(connection, case_id, grouping=group, grouped=get_timestamp())


def set_splits(study: Study, split_by_case_id: Mapping[str, str]) -> None:
    with study.write_transaction() as connection:
        for case_id, split in split_by_case_id.items():
            update_case(connection, case_id, split=split)
