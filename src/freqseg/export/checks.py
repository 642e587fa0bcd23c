"""Checks that stop an export before it loses data or discloses identifiers."""

from collections.abc import Container, Sequence

from freqseg.errors import FreqsegError
from freqseg.export.manifest import read_exported_revision_ids
from freqseg.export.staging import StagingArea
from freqseg.study import (
    ExportCase,
    PrivacySettings,
    Study,
    find_image_in_directory,
    list_all_cases,
    list_revisions,
)


def check_burned_in_text(cases: Sequence[ExportCase], privacy: PrivacySettings) -> None:
    """Raise if a DICOM file declares burnt-in text and no redaction region applies to it."""
    case_by_path = {item.case.location.path: item.case for item in cases if item.is_dicom}
    paths = [path for path, case in case_by_path.items() if privacy.exposes_burned_in_text(case)]
    if paths:
        others = f", as do {len(paths) - 1} more files" if len(paths) > 1 else ""
        raise FreqsegError(
            f"{paths[0]}: declares burnt-in text{others}; redact it with --blank "
            "LEFT,TOP,RIGHT,BOTTOM, or confirm with --allow-burned-in-text"
        )


def check_destination(staging: StagingArea, study: Study) -> None:
    """Raise if publishing would replace a user's file, a study image or a different export."""
    directory, previous_index, new_index = (
        staging.output_directory,
        staging.previous_index,
        staging.index,
    )
    # A previous export may have been imported since, and a study's images are read-only.
    for name in staging.check_replaceable():
        if path := find_image_in_directory(study, directory / name):
            raise FreqsegError(f"{path}: is this study's image; export to another directory")
    if not any((directory / name).exists() for name in previous_index.files):
        return
    if (previous_index.format, previous_index.study) != (new_index.format, new_index.study):
        is_other_format = previous_index.format != new_index.format
        kind = f"in the {previous_index.format} format" if is_other_format else "of another study"
        raise FreqsegError(f"{directory}: contains an export {kind}; export to another directory")


def check_last_copies(
    staging: StagingArea, study: Study, exported_ids: Container[str], failed_ids: Container[str]
) -> None:
    """Raise if publishing would delete the exported image of a case whose source is unavailable.

    `exported_ids` are the cases of the new export, and `failed_ids` those that could not be read.
    """
    previous_revision_ids = read_exported_revision_ids(staging.output_directory)
    if not previous_revision_ids:
        return
    for case in list_all_cases(study):
        path = case.location.path
        if case.id in exported_ids or not case.mask_kind:
            continue
        if case.id not in failed_ids and path.exists():
            continue
        if any(revision.id in previous_revision_ids for revision in list_revisions(study, case.id)):
            raise FreqsegError(
                f"{path}: cannot be read, and exporting to {staging.output_directory} would delete "
                "its last copy; relink the image, purge the case, or export to another directory"
            )
