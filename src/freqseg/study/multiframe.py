"""Stacks and slides, whose predictions are zarr stores and whose user edits are revisions.

The two are combined on reading, so neither overwrites the other.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import (
    LABEL_CHUNK_SIZE,
    Region,
    compute_pyramid_shapes,
    list_source_files,
    open_label_levels,
    probe,
)
from freqseg.inference import StackPredictions
from freqseg.study.cases import ImageMetadata, add_cases, read_image_at, update_image_metadata
from freqseg.study.records import MAX_REGION_SIDE, Case, ImageLocation, RevisionKind, generate_id
from freqseg.study.review.revisions import Edit, get_revision, load_labelled_mask, save_edit
from freqseg.study.revision_origin import RevisionOrigin
from freqseg.study.storage.case_table import fetch_cases_in_file
from freqseg.study.storage.database import Study

if TYPE_CHECKING:
    import dask.array


def list_cases_in_file(study: Study, path: Path) -> list[Case]:
    """Return the cases of the file or the DICOM series at `path`."""
    with study.read_transaction() as connection:
        return [
            case
            for source_path in list_source_files(path)
            for case in fetch_cases_in_file(connection, source_path)
        ]


def compute_frame_areas(
    study: Study, path: Path, store_path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """Return float (T, classes) areas in pixels, NaN without a mask, and bool (T,) "edited"."""
    frame_count = probe(path).frames
    areas, is_user_edited = np.full((frame_count, 1), np.nan), np.zeros(frame_count, bool)
    if store_path.exists():
        areas = StackPredictions(store_path).areas()
    # A class that the model lacks has area 0 in segmented frames.
    areas = np.hstack([areas, *[0 * areas[:, :1]] * (len(study.classes) - areas.shape[1])])
    class_count = areas.shape[1]
    for frame, (case, head_id) in _find_frame_masks(study, path, store_path).items():
        if frame < frame_count:
            labels = load_labelled_mask(study, head_id).class_labels
            areas[frame] = np.bincount(labels.ravel(), minlength=1 + class_count)[1:][:class_count]
            is_user_edited[frame] = not case.is_mask_replaceable
    return areas, is_user_edited


def _find_frame_masks(study: Study, path: Path, store_path: Path) -> dict[int, tuple[Case, str]]:
    """Return (case, head id) for the frames whose mask takes precedence over the store.

    Another model's unreviewed prediction does not, if the store has a prediction for its frame.
    A propagated mask does, because the user requested it.
    """
    store_model, stored_frames = "", set()
    if store_path.exists():
        predictions = StackPredictions(store_path)
        store_model = predictions.provenance["model"]
        stored_frames = set(np.flatnonzero(predictions.get_completed_frames()).tolist())
    mask_by_frame = {}
    for case in list_cases_in_file(study, path):
        frame, head_id = case.stack_frame, case.heads[1]
        if frame is None or head_id is None:
            continue
        is_replaceable = case.is_mask_replaceable and frame in stored_frames
        head = get_revision(study, head_id) if is_replaceable else None
        if head is None or head.model == store_model or head.origin == RevisionOrigin.PROPAGATION:
            mask_by_frame[frame] = case, head_id
    return mask_by_frame


def _load_labels(study: Study, revision_id: str) -> np.ndarray:
    """Return class labels, as stores have, or object ids if the study has only one class."""
    mask = load_labelled_mask(study, revision_id)
    return mask.labels if len(study.classes) == 1 else mask.class_labels


def load_corrected_stack(study: Study, path: Path, store_path: Path) -> dask.array.Array:
    """Return lazy uint16 (T, H, W): each frame's current mask, else its prediction, else zeros."""
    header = probe(path)
    mask_by_frame = _find_frame_masks(study, path, store_path)
    predicted_masks = StackPredictions(store_path).masks if store_path.exists() else None

    def read_frame(frame: int, *_: int) -> np.ndarray:
        if frame in mask_by_frame:
            return _load_labels(study, mask_by_frame[frame][1])[None]
        if predicted_masks is None:
            return np.zeros((1, *header.shape), np.uint16)
        return predicted_masks[frame : frame + 1]

    return _create_lazy_array(read_frame, (header.frames, *header.shape), (1, *header.shape))


def load_corrected_levels(study: Study, path: Path, store_path: Path) -> list[dask.array.Array]:
    """Return a slide's lazy uint16 mask pyramid: the prediction overlaid with edited regions."""
    shapes = compute_pyramid_shapes(probe(path).shape)
    predicted_levels = open_label_levels(store_path) if store_path.exists() else None
    head_by_region = {
        case.location.region: case.heads[1]
        for case in list_cases_in_file(study, path)
        if case.location.region
        and case.heads[1]
        and (predicted_levels is None or not case.is_mask_replaceable)
    }
    load_cached_mask = lru_cache(maxsize=4)(partial(_load_labels, study))

    def read_chunk(level: int, *chunk_index: int) -> np.ndarray:
        rows, columns = (
            np.arange(index * LABEL_CHUNK_SIZE, min((index + 1) * LABEL_CHUNK_SIZE, size))
            for index, size in zip(chunk_index, shapes[level], strict=True)
        )
        chunk = np.zeros((len(rows), len(columns)), np.uint16)
        if predicted_levels is not None:
            chunk[:] = predicted_levels[level][rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        # Level n samples every 2**n-th pixel of level 0.
        stride = 2**level
        for (top, left, height, width), head_id in head_by_region.items():
            mask_rows, mask_columns = rows * stride - top, columns * stride - left
            has_row = (mask_rows >= 0) & (mask_rows < height)
            has_column = (mask_columns >= 0) & (mask_columns < width)
            if has_row.any() and has_column.any():
                mask_indices = np.ix_(mask_rows[has_row], mask_columns[has_column])
                chunk[np.ix_(has_row, has_column)] = load_cached_mask(head_id)[mask_indices]
        return chunk

    return [
        _create_lazy_array(partial(read_chunk, level), shape, (LABEL_CHUNK_SIZE, LABEL_CHUNK_SIZE))
        for level, shape in enumerate(shapes)
    ]


def open_region(study: Study, path: Path, region: Region, store_path: Path, model: str) -> Case:
    """Return the case for `region` of a slide. A new case starts from the stored prediction.

    Regions never overlap, so each pixel has one mask. If an existing region contains the centre
    of `region`, its case is returned. Otherwise `region` is clipped against the existing ones.
    """
    if max(region[2:]) > MAX_REGION_SIDE:
        raise FreqsegError(
            f"An editable region is at most {MAX_REGION_SIDE} pixels on a side, "
            f"got {region[3]} x {region[2]}; zoom in"
        )
    row, column = region[0] + region[2] // 2, region[1] + region[3] // 2
    for case in list_cases_in_file(study, path):
        if existing_region := case.location.region:
            if _contains_pixel(existing_region, row, column):
                return case
            region = _clip_region(region, existing_region, row, column)
    location = ImageLocation(path, None, region)
    metadata = ImageMetadata.from_image(read_image_at(location))
    case = update_image_metadata(study, add_cases(study, [location])[0], metadata)
    if not store_path.exists():
        return case
    top, left, height, width = region
    labels = open_label_levels(store_path)[0][top : top + height, left : left + width]
    return save_edit(study, Edit(case.id, labels, None, kind=RevisionKind.PREDICTION, model=model))


def _contains_pixel(region: Region, row: int, column: int) -> bool:
    top, left, height, width = region
    return top <= row < top + height and left <= column < left + width


def _clip_region(region: Region, excluded: Region, row: int, column: int) -> Region:
    """Return the largest part of `region` that contains (row, column) and avoids `excluded`."""
    top, left, height, width = region
    bottom, right = top + height, left + width
    start_row = max(top, excluded[0] + excluded[2])
    start_column = max(left, excluded[1] + excluded[3])
    candidates = [
        (top, left, min(bottom, excluded[0]) - top, width),
        (start_row, left, bottom - start_row, width),
        (top, left, height, min(right, excluded[1]) - left),
        (top, start_column, height, right - start_column),
    ]
    return max(
        (candidate for candidate in candidates if _contains_pixel(candidate, row, column)),
        key=lambda candidate: candidate[2] * candidate[3],
    )


def _create_lazy_array(
    read_chunk: Callable[..., np.ndarray], shape: Sequence[int], chunk_shape: Sequence[int]
) -> dask.array.Array:
    import dask.array  # Slow to import, and needed only for stacks and slides.

    array: dask.array.Array = dask.array.map_blocks(
        lambda block_id=(): read_chunk(*block_id),
        # napari caches chunks by array name, and the contents change with every edit.
        name=f"mask-{generate_id()}",
        chunks=dask.array.core.normalize_chunks(tuple(chunk_shape), tuple(shape)),
        meta=np.empty((0,) * len(shape), np.uint16),
    )
    return array
