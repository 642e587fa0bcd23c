"""Units of an export, their cache keys, and writing them in parallel."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from stat import S_ISREG

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.export.formats.base import Exporter, PixelOptions
from freqseg.export.index import UnitRecord
from freqseg.export.staging import StagingArea
from freqseg.study import ExportCase, StorageError, compute_pseudonym, generate_id, redact_regions

_WRITER_THREAD_COUNT = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class ExportUnit:
    """Cases that share their output files: one case, or the frames of one volume."""

    cases: Sequence[ExportCase]
    key: str
    """Changes with everything in the study from which the files are made."""
    source_key: str
    """Changes with the source file's size and times."""


def create_unit(cases: Sequence[ExportCase], secret: str, options: PixelOptions) -> ExportUnit:
    inputs = [
        (item.revision.id, item.decision.source_digest, item.case.spacing, item.split, item.stem)
        for item in cases
    ]
    # A directory's times say nothing about its contents, so it is read on every export.
    source_state = None
    with suppress(OSError):
        statuses = [path.stat() for path in sorted({item.case.location.path for item in cases})]
        if all(S_ISREG(status.st_mode) for status in statuses):
            source_state = [(item.st_size, item.st_mtime_ns, item.st_ctime_ns) for item in statuses]
    return ExportUnit(
        cases,
        compute_pseudonym(secret, f"{inputs} {options}", 32),
        compute_pseudonym(secret, str(source_state or generate_id()), 32),
    )


def write_units(
    staging: StagingArea, exporter: Exporter, units: Sequence[ExportUnit]
) -> Generator[tuple[ExportUnit, UnitRecord | FreqsegError]]:
    """Yield each unit, in order, with its record or with the error that excludes it."""
    max_pending_count = 1 if exporter.writes_volumes else 2 * _WRITER_THREAD_COUNT
    # One thread decodes all frames in order, since stepping back in a video costs a seek.
    with ThreadPoolExecutor(1) as frame_reader, ThreadPoolExecutor(_WRITER_THREAD_COUNT) as writers:
        pending_writes: deque[tuple[ExportUnit, Future[UnitRecord | FreqsegError]]] = deque()
        for unit in units:
            read_pixels: Callable[[], np.ndarray] = partial(exporter.read_pixels, unit.cases)
            if exporter.writes_volumes or unit.cases[0].case.location.frame is not None:
                read_pixels = frame_reader.submit(read_pixels).result
            future = writers.submit(_write_unit, staging, exporter, unit, read_pixels)
            pending_writes.append((unit, future))
            while pending_writes and (len(pending_writes) > max_pending_count or unit is units[-1]):
                oldest_unit, future = pending_writes.popleft()
                yield oldest_unit, future.result()


def _write_unit(
    staging: StagingArea,
    exporter: Exporter,
    unit: ExportUnit,
    read_pixels: Callable[[], np.ndarray],
) -> UnitRecord | FreqsegError:
    try:
        pixels = read_pixels()
        masks = [item.load_mask().convert_mode(exporter.has_instances) for item in unit.cases]
        metadata = exporter.write_unit(unit.cases, pixels, masks)
    except StorageError:
        raise
    except FreqsegError as error:
        return error
    if regions := exporter.options.regions:
        metadata["is_mask_redacted"] = any(
            not np.array_equal(redact_regions(mask.labels, regions), mask.labels) for mask in masks
        )
    files = staging.index_files(exporter.get_paths(unit.cases[0], metadata).values())
    return UnitRecord(source_key=unit.source_key, files=files, metadata=metadata)
