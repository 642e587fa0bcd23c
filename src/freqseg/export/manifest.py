"""The manifest: one CSV row per exported case, with its files, split and provenance."""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.export.formats.base import Exporter
from freqseg.export.index import UnitRecord
from freqseg.export.staging import MANIFEST_FILE, StagingArea
from freqseg.images import frame_times
from freqseg.study import ExportCase
from freqseg.tables import write_csv


def write_manifest(
    staging: StagingArea, exporter: Exporter, results: Sequence[tuple[ExportCase, UnitRecord]]
) -> None:
    get_frame_times = cache(_read_frame_times)
    rows = []
    for export_case, record in results:
        case, revision, decision = export_case.case, export_case.revision, export_case.decision
        row: dict[str, Any] = {
            "name": export_case.stem,
            "split": export_case.split,
            "fold": export_case.assignment.fold,
            "group": export_case.group,
        }
        for column, name in exporter.get_paths(export_case, record.metadata).items():
            row |= {column: name, f"{column}_sha256": staging.get_checksum(name, record.files)}
        row_mm, column_mm = case.spacing or (None, None)
        row |= {
            "status": decision.verdict,
            "made_by": revision.kind,
            "revision": revision.id,
            "reviewer": decision.reviewer,
            "model": revision.model,
            "spacing_y_mm": row_mm,
            "spacing_x_mm": column_mm,
        }
        if "lost_pixel_count" in record.metadata:
            row["pixels_lost"] = record.metadata["lost_pixel_count"]
        row["group_evidence"] = "; ".join(export_case.assignment.evidence) or "none"
        if (frame := case.location.frame) is not None:
            times = get_frame_times(case.location.path)
            row |= {"frame": frame, "time_s": None if times is None else round(times[frame], 6)}
        rows.append(row)
    write_csv(staging.staging_directory / MANIFEST_FILE, rows)
    staging.index_files([MANIFEST_FILE])


def read_exported_revision_ids(directory: Path) -> set[str]:
    """Return the revision ids in the manifest of `directory`; none if it has no manifest."""
    path = directory / MANIFEST_FILE
    if not path.is_file():
        return set()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["revision"] for row in csv.DictReader(file)}


def _read_frame_times(path: Path) -> np.ndarray | None:
    try:
        return frame_times(path)
    except FreqsegError:  # The case was retained from the previous export.
        return None
