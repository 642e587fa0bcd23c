"""Segmentation of a whole slide, or a region of it, into an OME-Zarr label pyramid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import zarr

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import (
    LABEL_CHUNK_SIZE,
    ImageHeader,
    Region,
    Spacing,
    clip_region,
    create_label_store,
    open_label_levels,
    probe,
    write_label_levels,
)
from freqseg.inference.execution.input_view import InputView
from freqseg.inference.execution.jobs import CountCallback, Runner, get_runner, run_and_save_jobs
from freqseg.inference.execution.provenance import PROVENANCE_KEY, create_provenance, prepare_store
from freqseg.inference.execution.tile_grid import TileGrid
from freqseg.inference.execution.tiling import BlockJob, BlockProbabilities
from freqseg.inference.result import DEFAULT_THRESHOLD, check_threshold
from freqseg.inference.uncertainty import describe_ood_inputs
from freqseg.models import Card
from freqseg.progress import CancellationToken

if TYPE_CHECKING:
    from freqseg.inference.model import Model

_BLOCK_SIZE = 3072
"""In grid pixels, for one class. Tiles on a block's edge run twice, so large blocks are faster."""
_MAX_UPSAMPLING = 8
_MAX_OOD_TILE_FRACTION = 0.25
"""Tiles at the edge of the tissue are out of distribution in any slide."""
_MAX_MICRONS_PER_PIXEL = 1e6


def segment_slide(
    model: Model | Runner,
    path: str | Path,
    out: str | Path,
    region: Region | None = None,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    microns_per_pixel: float | None = None,
    replace: bool = False,
    progress: CountCallback | None = None,
    notify: Callable[[str], object] | None = None,
    cancelled: CancellationToken | None = None,
    channels: Sequence[int] | None = None,
    window: tuple[float, float] | None = None,
) -> Path:
    """Segment `region` of the slide `path` into the zarr store `out`, skipping completed blocks.

    `region` is (top, left, height, width) at full resolution, or None for the whole slide.
    `microns_per_pixel` overrides the file's spacing. A store from another file, model or setting
    raises unless `replace` is set; an edited store always raises. `progress` receives block
    counts, and `notify` warnings. `channels` and `window` are as in `read_image`.
    """
    check_threshold(threshold)
    runner, path, output_path = get_runner(model), Path(path), Path(out)
    header, card = probe(path), runner.card
    if header.frames > 1:
        raise FreqsegError(f"{path}: has {header.frames} frames, so it is not a slide")
    spacing = _resolve_spacing(header, microns_per_pixel)
    region = clip_region(path, region or (0, 0, *header.shape), header.shape)
    notify = notify or (lambda message: None)
    progress = progress or (lambda done, total: None)
    view = InputView(channels, window)
    grid = _create_tile_grid(path, header, spacing, card, view, notify)
    block_size = _select_block_size(grid, header, len(card.classes))
    settings = {"threshold": threshold, "grid": list(grid.shape), "block": block_size}
    settings |= view.to_settings()
    provenance = create_provenance(path, card.identity, runner.fingerprint, **settings)

    def create_store(store_path: Path) -> None:
        attributes = {PROVENANCE_KEY: provenance}
        group = create_label_store(store_path, header.shape, card.classes, spacing, attributes)
        block_counts = (ceil(header.height / block_size), ceil(header.width / block_size))
        group.create_array("done", shape=block_counts, chunks=(64, 64), dtype=bool)

    prepare_store(output_path, provenance, create_store, replace)
    levels = open_label_levels(output_path, writable=True)
    completion_flags: Any = zarr.open_array(output_path / "done", mode="r+")
    was_completed = completion_flags[:]
    blocks = list(_split_region(region, block_size))
    pending_blocks = [
        block
        for block in blocks
        if not was_completed[block[0] // block_size, block[1] // block_size]
    ]
    completed_count = len(blocks) - len(pending_blocks)
    notices: set[str] = set()
    ood_flags: list[bool] = []

    def save_block(job: BlockJob, probabilities: BlockProbabilities | None) -> None:
        row, column = job.region[0] // block_size, job.region[1] // block_size
        with wrap_errors(output_path, "could not be written"):
            if probabilities is not None:
                notices.update(probabilities.notices)
                ood_flags.extend(probabilities.ood_flags)
                for top, left, labels in job.iter_label_regions(probabilities, threshold):
                    write_label_levels(levels, top, left, labels)
            full_block = (row * block_size, column * block_size, block_size, block_size)
            if job.region == clip_region(path, full_block, header.shape):
                completion_flags[row, column] = True

    def on_finished(job: BlockJob, error: FreqsegError | None) -> None:
        nonlocal completed_count
        if error is not None:
            raise error
        completed_count += 1
        progress(completed_count, len(blocks))

    progress(completed_count, len(blocks))
    jobs = (BlockJob(grid, block, len(card.classes)) for block in pending_blocks)
    run_and_save_jobs(runner, jobs, save_block, on_finished, cancelled)
    for notice in sorted(notices):
        notify(notice)
    if sum(ood_flags) > _MAX_OOD_TILE_FRACTION * len(ood_flags):
        notify(describe_ood_inputs(card, f"{sum(ood_flags)} of {len(ood_flags)} tiles are"))
    return output_path


def _resolve_spacing(header: ImageHeader, microns_per_pixel: float | None) -> Spacing | None:
    if microns_per_pixel is None:
        return header.spacing
    if not 0 < microns_per_pixel < _MAX_MICRONS_PER_PIXEL:
        raise FreqsegError(
            f"microns_per_pixel must be in (0, {_MAX_MICRONS_PER_PIXEL:.0f}), "
            f"got {microns_per_pixel}"
        )
    return (microns_per_pixel / 1000, microns_per_pixel / 1000)


def _create_tile_grid(
    path: Path,
    header: ImageHeader,
    spacing: Spacing | None,
    card: Card,
    view: InputView,
    notify: Callable[[str], object],
) -> TileGrid:
    model_microns = card.preprocessing.microns_per_pixel
    height, width = header.shape
    if model_microns is None:
        notify(f"{card.name} has no physical scale, so the slide is tiled at full resolution.")
    elif spacing is None:
        notify(
            f"The slide has no pixel size, so it is assumed to be the {model_microns:g} microns "
            f"that {card.name} expects. Otherwise the mask is unreliable; give the true size."
        )
    elif max(spacing) * 1000 > _MAX_UPSAMPLING * model_microns:
        raise FreqsegError(
            f"{path}: its pixels of {max(spacing) * 1000:g} microns are too coarse for "
            f"{card.name}, which expects {model_microns:g}"
        )
    else:
        height = max(1, round(height * spacing[0] * 1000 / model_microns))
        width = max(1, round(width * spacing[1] * 1000 / model_microns))
    level_shapes = header.level_shapes or (header.shape,)
    return TileGrid(path.absolute(), level_shapes, (height, width), card.preprocessing.size, view)


def _select_block_size(grid: TileGrid, header: ImageHeader, class_count: int) -> int:
    """Return a block's side in slide pixels: whole label chunks, with memory independent of
    `class_count`."""
    grid_size = max(2 * grid.tile_size, _BLOCK_SIZE / class_count**0.5)
    slide_size = grid_size * header.height / grid.shape[0]
    return LABEL_CHUNK_SIZE * max(1, round(slide_size / LABEL_CHUNK_SIZE))


def _split_region(region: Region, block_size: int) -> Iterator[Region]:
    """Yield the intersection of `region` with each block that it overlaps."""
    top, left, height, width = region
    for row in range(top // block_size * block_size, top + height, block_size):
        row_start, row_stop = max(row, top), min(row + block_size, top + height)
        for column in range(left // block_size * block_size, left + width, block_size):
            column_start, column_stop = max(column, left), min(column + block_size, left + width)
            yield row_start, column_start, row_stop - row_start, column_stop - column_start
