"""The steps of an export, for every format."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from freqseg.datasets import SPLIT_NAMES
from freqseg.errors import FreqsegError
from freqseg.export.checks import check_burned_in_text, check_destination, check_last_copies
from freqseg.export.formats.base import Exporter, PixelOptions, WrittenCase
from freqseg.export.formats.registry import get_exporter_class
from freqseg.export.manifest import write_manifest
from freqseg.export.staging import StagingArea, stage_export
from freqseg.export.units import ExportUnit, create_unit, write_units
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.study import (
    ImageChangedError,
    PrivacySettings,
    Study,
    compute_pseudonym,
    describe_group_evidence,
    select_export_cases,
)


@dataclass(frozen=True)
class ExportResult:
    directory: Path
    split_counts: dict[str, int]
    messages: list[str]
    problems: list[str]
    """One line per excluded file: missing, changed, or unsupported by the format."""
    unchanged_count: int = 0
    """The number of cases that were retained from the previous export in `directory`."""

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {split}" for split, count in self.split_counts.items())
        text = f"Exported {sum(self.split_counts.values())} cases to {self.directory}: {counts}."
        if self.unchanged_count:
            text += f" {self.unchanged_count} were unchanged."
        if self.problems:
            text += f" {len(self.problems)} excluded; {self.problems[0]}"
        return text


def export_study(
    study: Study,
    out: str | Path,
    format: str = "folders",
    on_progress: ProgressCallback = ignore_progress,
    privacy: PrivacySettings | None = None,
    *,
    cancelled: CancellationToken | None = None,
    allow_burned_in_text: bool = False,
    display_pixels: bool = False,
) -> ExportResult:
    """Write the approved, no-finding and reference cases to `out`, in grouped splits.

    `privacy` is stored in the study, and defaults to the stored settings. A DICOM file that
    declares burnt-in text requires a redaction region or `allow_burned_in_text`. `display_pixels`
    writes the displayed 8-bit images instead of the source's depth and channels.
    A failed or cancelled export changes no file.
    """
    exporter_class = get_exporter_class(format)
    privacy = privacy or PrivacySettings.from_study(study)
    privacy.save_to_study(study)
    selected_cases, messages = select_export_cases(study, privacy.pseudonyms)
    cases, errors = [], []
    for export_case in selected_cases:
        if reason := exporter_class.get_unsupported_reason(export_case):
            errors.append(f"{export_case.case.location.path}: {reason}")
        else:
            cases.append(export_case)
    if not cases:
        raise FreqsegError(errors[0])
    if exporter_class.has_pixels and not allow_burned_in_text:
        check_burned_in_text(cases, privacy)
    options = PixelOptions(
        privacy.blanks if exporter_class.has_pixels else (),
        exporter_class.keeps_depth and not display_pixels,
    )
    secret = study.settings.secret
    units = [create_unit(group, secret, options) for group in exporter_class.group_cases(cases)]
    requested_directory = Path(out).expanduser().resolve()
    output_directory = exporter_class.resolve_output_directory(requested_directory, study)
    with stage_export(output_directory) as staging:
        previous_metadata = {
            export_case.case.id: record.metadata
            for unit in units
            if (record := staging.previous_index.units.get(unit.key))
            for export_case in unit.cases
        }
        exporter = exporter_class(staging.staging_directory, cases, options, previous_metadata)
        index = staging.index
        index.format, index.study = format.lower(), compute_pseudonym(secret, "study")
        index.encoding = json.dumps([version("napari-freqseg"), exporter.get_encoding_settings()])
        check_destination(staging, study)
        stale_units = [unit for unit in units if not _retain_if_current(staging, unit)]
        unchanged_count = len(cases) - sum(len(unit.cases) for unit in stale_units)
        failed_ids: set[str] = set()
        with closing(write_units(staging, exporter, stale_units)) as outcomes:
            for done, (unit, outcome) in enumerate(outcomes, start=1):
                if not isinstance(outcome, FreqsegError):
                    index.units[unit.key] = outcome
                elif isinstance(outcome, ImageChangedError):
                    errors.append(str(outcome))
                elif staging.retain_unit(unit.key):
                    unchanged_count += len(unit.cases)
                    errors.append(f"{outcome}; its previously exported files are kept")
                else:
                    errors.append(str(outcome))
                    failed_ids.update(_list_unreadable_case_ids(unit))
                on_progress(Progress(done, len(stale_units)))
                raise_if_cancelled(cancelled)
        results = [
            (export_case, index.units[unit.key])
            for unit in units
            if unit.key in index.units
            for export_case in unit.cases
        ]
        if not results:
            raise FreqsegError(errors[0])
        if exporter.has_pixels:
            check_last_copies(staging, study, {item.case.id for item, _ in results}, failed_ids)
        written_cases = [(export_case, record.metadata) for export_case, record in results]
        messages += exporter.finalize_dataset(written_cases)
        messages += _describe_privacy(exporter, written_cases, privacy)
        messages += describe_group_evidence(study)
        dataset_files = staging.index_remaining_files()
        write_manifest(staging, exporter, results)
        on_progress(Progress(len(stale_units) or 1, len(stale_units) or 1))
        raise_if_cancelled(cancelled)
    previous_files = staging.previous_index.files
    changed_files = {
        name
        for name in dataset_files
        if name in previous_files and previous_files[name].sha256 != index.files[name].sha256
    }
    directory, final_messages = exporter.on_published(
        output_directory, requested_directory, changed_files
    )
    split_counts = Counter(export_case.split for export_case, _ in results)
    return ExportResult(
        directory,
        {split: split_counts[split] for split in SPLIT_NAMES},
        messages + final_messages,
        list(dict.fromkeys(errors)),
        unchanged_count,
    )


def _retain_if_current(staging: StagingArea, unit: ExportUnit) -> bool:
    record = staging.previous_index.units.get(unit.key)
    return bool(record and record.source_key == unit.source_key and staging.retain_unit(unit.key))


def _list_unreadable_case_ids(unit: ExportUnit) -> list[str]:
    """Return the ids of a failed unit's cases, unless the format and not the source failed."""
    try:
        for export_case in unit.cases:
            export_case.load_image()
    except FreqsegError:
        return [export_case.case.id for export_case in unit.cases]
    return []


def _describe_privacy(
    exporter: Exporter, cases: Sequence[WrittenCase], privacy: PrivacySettings
) -> list[str]:
    if not exporter.has_pixels:
        return [exporter.warning]
    messages = []
    if privacy.blanks:
        regions = "; ".join(map(str, privacy.blanks))
        messages.append(f"Redacted, in percent of each image: {regions}.")
    if stems := [item.stem for item, metadata in cases if metadata.get("is_mask_redacted")]:
        messages.append(f"Redaction hides part of the mask in {len(stems)}, such as {stems[0]}.")
    if count := sum(item.is_dicom and not privacy.redacts_case(item.case) for item, _ in cases):
        messages.append(
            f"{count} images from DICOM have no redaction region. Any burnt-in text is exported."
        )
    return messages
