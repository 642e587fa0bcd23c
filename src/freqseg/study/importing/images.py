"""Importing images and their existing masks or annotations into a study."""

from collections.abc import Collection
from pathlib import Path

from freqseg.datasets import AnnotatedImage, format_truncated_list
from freqseg.errors import FreqsegError
from freqseg.images import ReadAs
from freqseg.progress import CancellationToken, ProgressCallback, ignore_progress
from freqseg.study.importing.dataset_metadata import DatasetMetadata
from freqseg.study.importing.importer import Importer
from freqseg.study.importing.inputs import ImportInputs, check_read_as, list_import_inputs
from freqseg.study.importing.result import ImportResult
from freqseg.study.importing.slide_masks import find_overlapping_locations
from freqseg.study.relinking import relink_renamed_files
from freqseg.study.splits.assignment import list_predefined_split_moves
from freqseg.study.storage.database import Study


def import_images(
    study: Study,
    images: str | Path,
    masks: str | Path | None = None,
    groups: str | Path | None = None,
    spacings: str | Path | None = None,
    as_reference: bool = False,
    read_as: ReadAs | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
    format_name: str | None = None,
    only_images: Collection[Path] | None = None,
) -> ImportResult:
    """Import the file or directory `images`, with the masks or annotations in it or in `masks`.

    `groups` and `spacings` are paths of tables. Masks await review unless `as_reference` marks
    them as ground truth. `read_as` resolves ambiguous mask values, and `format_name` selects one
    of several annotation formats. A repeated import adds only what is new, and never replaces a
    mask that was edited or reviewed. `only_images` restricts it to these resolved paths.
    """
    check_read_as(read_as)
    mask_root, group_path, spacing_path = (
        Path(path) if path else None for path in (masks, groups, spacings)
    )
    inputs = list_import_inputs(Path(images), mask_root, format_name, on_progress, cancelled)
    if only_images is not None:
        inputs.restrict_to_images(only_images)
    result = inputs.result
    if (mask_root or as_reference) and not any(case.mask_source for case in inputs.cases):
        cause = f"{masks or images}: contains no mask named like an image in {images}"
        raise FreqsegError("; ".join([cause, *result.errors[:1]]))
    annotated_splits = {
        source.path: source.split
        for _, source in inputs.cases
        if isinstance(source, AnnotatedImage) and source.split
    }
    metadata = DatasetMetadata(
        study, inputs.root, inputs.image_paths, group_path, spacing_path, annotated_splits
    )
    metadata.remember_group_table(study)
    paths = dict.fromkeys(case.location.path for case in inputs.cases)
    if relinked_count := relink_renamed_files(study, paths):
        result.messages.append(f"{relinked_count} moved or renamed images were relinked.")
    _exclude_overlapping_regions(study, inputs)
    importer = Importer(study, inputs, as_reference, read_as, metadata.apply_to_case)
    importer.import_cases(on_progress, cancelled)
    if inputs.format_name and result.mask_count:
        study.save_settings(import_format=inputs.format_name)
    result.errors += dict.fromkeys(metadata.errors)
    result.messages += metadata.format_messages()
    if metadata.split_by_path:
        result.messages += _describe_predefined_split(study, len(metadata.split_by_path))
    return result


def _exclude_overlapping_regions(study: Study, inputs: ImportInputs) -> None:
    """Each pixel of a slide has one mask."""
    locations = find_overlapping_locations(study, [case.location for case in inputs.cases])
    inputs.result.errors += [
        f"{location.path}: the region {location.region} overlaps one that is already in the study"
        for location in locations
    ]
    excluded_locations = set(locations)
    inputs.cases = [case for case in inputs.cases if case.location not in excluded_locations]


def _describe_predefined_split(study: Study, file_count: int) -> list[str]:
    messages = [f"{file_count} images came with a predefined split."]
    if moves := list_predefined_split_moves(study):
        examples = format_truncated_list([str(move) for move in moves])
        messages.append(
            f"It divides groups, so {len(moves)} cases move ({examples}). "
            "freqseg split lists them, and --official keep prevents the moves."
        )
    return messages
