"""Segmentation of the frames of a video, cine loop or volume into a zarr store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import (
    ImageHeader,
    create_label_store,
    get_frames_per_chunk,
    open_reader,
    open_zarr_group,
    resize_image,
)
from freqseg.inference.execution.input_view import InputView
from freqseg.inference.execution.jobs import (
    CountCallback,
    Runner,
    SegmentFunction,
    get_runner,
    run_and_save_jobs,
)
from freqseg.inference.execution.provenance import (
    PROVENANCE_KEY,
    Provenance,
    create_provenance,
    prepare_store,
)
from freqseg.inference.map_files import MAPS_KEY, write_maps
from freqseg.inference.result import DEFAULT_THRESHOLD, Result, check_threshold
from freqseg.inference.uncertainty import describe_ood_inputs
from freqseg.models import Card
from freqseg.progress import CancellationToken

if TYPE_CHECKING:
    from freqseg.inference.model import Model

_NOT_SEGMENTED = -1
"""The stored area of a frame that has no prediction."""


class StackPredictions:
    """A stack's stored predictions. `masks` is a lazy uint16 (T, H, W), zero where not run."""

    def __init__(self, path: str | Path, writable: bool = False) -> None:
        self.path = Path(path)
        with wrap_errors(path, "not a stack's predictions"):
            group = open_zarr_group(path, writable)
            self.masks = group["0"]
            self._probabilities, self._areas = group["scores"], group["areas"]
            self.provenance = group.attrs[PROVENANCE_KEY]

    def get_completed_frames(self) -> np.ndarray:
        """Return bool (T,): which frames have been segmented."""
        return self._areas[:, 0] != _NOT_SEGMENTED

    def areas(self) -> np.ndarray:
        """Return float (T, classes): each class's area in pixels; NaN for unsegmented frames."""
        pixel_counts = self._areas[:]
        return np.where(pixel_counts == _NOT_SEGMENTED, np.nan, pixel_counts)

    def result(self, frame: int) -> Result | None:
        """Return the result of `Model.segment` for `frame`, without maps; None if not segmented."""
        if self._areas[frame, 0] == _NOT_SEGMENTED:
            return None
        shape, threshold = self.masks.shape[1:], self.provenance["threshold"]
        return Result(self._probabilities[frame], shape, threshold)

    def write_results(self, first_frame: int, results: list[Result]) -> None:
        frames = slice(first_frame, first_frame + len(results))
        masks = np.stack([result.mask for result in results])
        self.masks[frames] = masks
        stored_shape = self._probabilities.shape[2:]
        self._probabilities[frames] = np.array(
            [
                [resize_image(plane, stored_shape) for plane in result.quantized_probabilities]
                for result in results
            ]
        )
        # Written last, because an area also marks its frame as complete.
        labels = range(1, self._areas.shape[1] + 1)
        self._areas[frames] = np.array(
            [[np.count_nonzero(mask == label) for label in labels] for mask in masks]
        )


@dataclass(frozen=True)
class _FrameJob:
    path: Path
    frames: range
    threshold: float
    include_maps: bool
    view: InputView

    def load_input(self) -> list[np.ndarray]:
        return [self.view.read_pixels(self.path, frame) for frame in self.frames]

    def run_inference(
        self, segment: SegmentFunction, loaded_input: list[np.ndarray]
    ) -> list[Result]:
        return segment(loaded_input, self.include_maps, self.threshold)


def segment_stack(
    model: Model | Runner,
    path: str | Path,
    out: str | Path,
    frames: Iterable[int] | None = None,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    maps_out: Path | None = None,
    replace: bool = False,
    progress: CountCallback | None = None,
    notify: Callable[[str], object] | None = None,
    cancelled: CancellationToken | None = None,
    channels: Sequence[int] | None = None,
    window: tuple[float, float] | None = None,
) -> StackPredictions:
    """Segment `frames` (default: all) of `path` into the zarr store `out`, skipping stored ones.

    A store from another file, model or threshold raises unless `replace` is set. With `maps_out`,
    each frame's maps are written to <maps_out>/<frame>. `progress` receives frame counts, and
    `notify` warnings. `channels` and `window` are as in `read_image`.
    """
    check_threshold(threshold)
    runner, reader, output_path = get_runner(model), open_reader(path), Path(out)
    header, card = reader.header, runner.card
    notify = notify or (lambda message: None)
    progress = progress or (lambda done, total: None)
    is_requested = np.full(header.frames, frames is None)
    if frames is not None:
        is_requested[[reader.resolve_frame_index(frame) for frame in frames]] = True
    view = InputView(channels, window)
    provenance = create_provenance(
        reader.path, card.identity, runner.fingerprint, threshold=threshold, **view.to_settings()
    )
    prepare_store(
        output_path, provenance, partial(_create_store, header, card, provenance), replace
    )
    store = StackPredictions(output_path, writable=True)
    is_completed = store.get_completed_frames()
    if maps_out is not None:
        prepare_store(maps_out, provenance, partial(_create_maps_store, card, provenance), replace)
        is_completed &= [(maps_out / str(frame)).exists() for frame in range(header.frames)]

    total_count, completed_count = int(is_requested.sum()), int((is_requested & is_completed).sum())
    notices: set[str] = set()
    ood_flags: list[bool] = []
    errors: list[FreqsegError] = []

    def save_frames(job: _FrameJob, results: list[Result]) -> None:
        for frame, result in zip(job.frames, results, strict=True):
            notices.add(result.notice)
            ood_flags.append(result.is_out_of_distribution)
            if maps_out is not None:
                write_maps(maps_out / str(frame), result.maps)
        with wrap_errors(output_path, "could not be written"):
            store.write_results(job.frames.start, results)

    def on_finished(job: _FrameJob, error: FreqsegError | None) -> None:
        nonlocal completed_count
        completed_count += len(job.frames)
        if error is not None:
            errors.append(error)
        progress(completed_count, total_count)

    progress(completed_count, total_count)
    # Maps can be 100 times the size of a mask, so a job with maps has one frame.
    frames_per_job = get_frames_per_chunk(header.shape) if maps_out is None else 1
    pending_frames = np.flatnonzero(is_requested & ~is_completed).tolist()
    jobs = (
        _FrameJob(reader.path.absolute(), frame_range, threshold, maps_out is not None, view)
        for frame_range in _group_consecutive_frames(pending_frames, frames_per_job)
    )
    run_and_save_jobs(runner, jobs, save_frames, on_finished, cancelled)
    for notice in sorted(notices - {""}):
        notify(notice)
    if any(ood_flags):
        notify(describe_ood_inputs(card, f"{sum(ood_flags)} of {len(ood_flags)} frames are"))
    if errors:
        missing_count = int((is_requested & ~store.get_completed_frames()).sum())
        raise FreqsegError(
            f"{errors[0]}; {missing_count} of {total_count} frames are not segmented"
        )
    return StackPredictions(output_path)


def _create_store(header: ImageHeader, card: Card, provenance: Provenance, path: Path) -> None:
    shape = (header.frames, *header.shape)
    attributes = {PROVENANCE_KEY: provenance}
    group = create_label_store(path, shape, card.classes, header.spacing, attributes)
    class_count, input_shape = len(card.classes), card.preprocessing.get_input_shape(header.shape)
    group.create_array(
        "scores",
        shape=(header.frames, class_count, *input_shape),
        chunks=(get_frames_per_chunk(header.shape), class_count, *input_shape),
        dtype="u1",
    )
    group.create_array(
        "areas",
        shape=(header.frames, class_count),
        chunks=(1024, class_count),
        dtype="i4",
        fill_value=_NOT_SEGMENTED,
    )


def _create_maps_store(card: Card, provenance: Provenance, path: Path) -> None:
    import zarr

    zarr.create_group(path, attributes={MAPS_KEY: list(card.maps), PROVENANCE_KEY: provenance})


def _group_consecutive_frames(frames: list[int], chunk_size: int) -> Iterator[range]:
    """Yield the runs of consecutive `frames`, split at multiples of `chunk_size`."""

    def get_run_key(indexed_frame: tuple[int, int]) -> tuple[int, int]:
        index, frame = indexed_frame
        return frame - index, frame // chunk_size

    for _, run in groupby(enumerate(frames), get_run_key):
        run_frames = [frame for _, frame in run]
        yield range(run_frames[0], run_frames[-1] + 1)
