"""Segmentation of many files into a directory, as `freqseg segment` runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import ImageHeader, ImageKind, find_images, find_skipped_files, probe
from freqseg.inference.backends.hardware import get_thread_count
from freqseg.inference.execution.image_jobs import ImageFile, ImageJob, group_image_jobs
from freqseg.inference.execution.input_view import InputView
from freqseg.inference.execution.jobs import Runner, get_runner, run_and_save_jobs
from freqseg.inference.execution.output_names import assign_output_paths, get_maps_path
from freqseg.inference.execution.provenance import (
    CONTENT_DIGEST_KEY,
    OOD_SCORE_KEY,
    Provenance,
    check_output_replaceable,
    create_provenance,
    is_same_result,
    read_provenance,
    remove_stale_maps,
)
from freqseg.inference.result import (
    DEFAULT_THRESHOLD,
    MAX_IN_DISTRIBUTION_SCORE,
    Result,
    check_threshold,
)
from freqseg.inference.stacks import segment_stack
from freqseg.inference.uncertainty import describe_ood_inputs
from freqseg.progress import CancellationToken, Cancelled

if TYPE_CHECKING:
    from freqseg.inference.model import Model


@dataclass
class BatchResult:
    """Each input is a key of `written`, `reused` or `failed`, with its output or its error."""

    written: dict[Path, Path] = field(default_factory=dict)
    reused: dict[Path, Path] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)
    skipped: dict[Path, str] = field(default_factory=dict)
    """The other files in the input directories, which are not images, with the reason."""
    out_of_distribution: dict[Path, float] = field(default_factory=dict)
    """The `Result.ood_score` of each single-frame image that is unlike the training images."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}={len(paths)}" for name, paths in vars(self).items())
        return f"BatchResult({counts})"


def segment_files(
    model: Model | Runner,
    inputs: Iterable[str | Path],
    out: str | Path,
    *,
    maps: bool = False,
    threshold: float = DEFAULT_THRESHOLD,
    microns_per_pixel: float | None = None,
    progress: Callable[[float, int], None] | None = None,
    notify: Callable[[str], object] | None = None,
    cancelled: CancellationToken | None = None,
    channels: Sequence[int] | None = None,
    window: tuple[float, float] | None = None,
) -> BatchResult:
    """Segment the files and directories `inputs` into the directory `out`, reusing current outputs.

    `progress` receives the completed file count, fractional within a stack or slide, and the total
    count. `notify` receives one line per warning and per failed file. `channels` and `window`
    are as in `read_image`.
    """
    check_threshold(threshold)
    inputs, output_directory = list(inputs), Path(out)
    skipped_files = find_skipped_files(inputs)
    input_paths = find_batch_inputs(inputs, output_directory)
    with wrap_errors(output_directory, "not a writable directory"):
        output_directory.mkdir(parents=True, exist_ok=True)
    batch = _BatchRun(
        runner=get_runner(model),
        file_count=len(input_paths) + sum(file.is_image for file in skipped_files),
        include_maps=maps,
        threshold=threshold,
        microns_per_pixel=microns_per_pixel,
        progress=progress or (lambda done, total: None),
        notify=notify or (lambda message: None),
        cancelled=cancelled,
        view=InputView(channels, window),
    )
    for file in skipped_files:
        if file.is_image:
            batch.record_failure(file.path, FreqsegError(str(file)))
        else:
            batch.result.skipped[file.path] = batch.report_message(
                file.path, f"skipped; {file.reason}"
            )
    headers: dict[Path, ImageHeader] = {}
    for path in input_paths:
        try:
            headers[path] = probe(path)
        except FreqsegError as error:
            batch.record_failure(path, error)
    kinds = {path: header.kind for path, header in headers.items()}
    output_paths = assign_output_paths(kinds, output_directory, batch.get_content_digest)
    batch.segment_images(
        {path: headers[path] for path in kinds if kinds[path] == "still"}, output_paths
    )
    for path, kind in kinds.items():
        if kind != "still":
            batch.segment_stack_or_slide(path, kind, output_paths[path])
    return batch.result


def find_batch_inputs(inputs: Iterable[str | Path], output_directory: Path) -> list[Path]:
    """Return the images in `inputs`, without earlier runs' outputs in `output_directory`."""
    explicit_paths = dict.fromkeys(map(Path, inputs))
    output_directory = output_directory.resolve()
    paths = [
        path
        for path in find_images(explicit_paths)
        if path in explicit_paths
        or path.parent.resolve() != output_directory
        or read_provenance(path) is None
    ]
    if not paths:
        if unreadable_files := [
            file for file in find_skipped_files(explicit_paths) if file.is_image
        ]:
            raise FreqsegError(
                f"{unreadable_files[0]} (none of the {len(unreadable_files)} images can be read)"
            )
        raise FreqsegError(f"{', '.join(map(str, explicit_paths)) or 'inputs'}: holds no images")
    return paths


@dataclass
class _BatchRun:
    runner: Runner
    file_count: int
    include_maps: bool
    threshold: float
    microns_per_pixel: float | None
    progress: Callable[[float, int], None]
    notify: Callable[[str], object]
    cancelled: CancellationToken | None
    view: InputView
    result: BatchResult = field(default_factory=BatchResult)

    def __post_init__(self) -> None:
        self.fingerprint = self.runner.fingerprint

    def get_content_digest(self, path: Path) -> str:
        return str(self.get_provenance(path)[CONTENT_DIGEST_KEY])

    def get_provenance(self, path: Path) -> Provenance:
        identity = self.runner.card.identity
        return create_provenance(
            path, identity, self.fingerprint, threshold=self.threshold, **self.view.to_settings()
        )

    def report_message(self, path: Path, message: str) -> str:
        """Send `message` to `notify` with `path` as its prefix, and return that line."""
        has_prefix = message.startswith((f"{path}:", f"{path.absolute()}:"))
        line = message if has_prefix else f"{path}: {message}"
        self.notify(line)
        return line

    def report_progress(self, current_file_fraction: float = 0) -> None:
        result = self.result
        completed_count = len(result.written) + len(result.reused) + len(result.failed)
        self.progress(completed_count + current_file_fraction, self.file_count)

    def record_failure(self, path: Path, error: FreqsegError) -> None:
        self.result.failed[path] = self.report_message(path, str(error))
        self.report_progress()

    def record_image(
        self, path: Path, output_path: Path, ood_score: float, is_reused: bool
    ) -> None:
        if ood_score > MAX_IN_DISTRIBUTION_SCORE:
            self.result.out_of_distribution[path] = ood_score
            self.report_message(path, describe_ood_inputs(self.runner.card, "the image is"))
        (self.result.reused if is_reused else self.result.written)[path] = output_path
        self.report_progress()

    def segment_images(
        self, headers: dict[Path, ImageHeader], output_paths: dict[Path, Path]
    ) -> None:
        """Segment the single-frame images that are the keys of `headers`."""
        outcomes_by_job: dict[ImageJob, list[Result | FreqsegError]] = {}

        def save_results(job: ImageJob, outputs: list[Result | FreqsegError]) -> None:
            outcomes_by_job[job] = job.write_outputs(outputs)

        def on_finished(job: ImageJob, error: FreqsegError | None) -> None:
            outcomes = [error] * len(job.files) if error else outcomes_by_job.pop(job)
            for file, outcome in zip(job.files, outcomes, strict=True):
                if isinstance(outcome, FreqsegError):
                    self.record_failure(file.path, outcome)
                    continue
                if outcome.notice:
                    self.report_message(file.path, outcome.notice)
                self.record_image(file.path, file.output_path, outcome.ood_score, is_reused=False)

        thread_count = max(1, min(4, get_thread_count() // 4))
        files = self._iter_pending_files(headers, output_paths)
        jobs = group_image_jobs(files, self.runner.job_size, self.include_maps, self.threshold)
        run_and_save_jobs(
            self.runner, jobs, save_results, on_finished, self.cancelled, thread_count
        )

    def _iter_pending_files(
        self, headers: dict[Path, ImageHeader], output_paths: dict[Path, Path]
    ) -> Iterator[ImageFile]:
        """Yield each input with a missing or stale output. Record the rest as reused or failed."""
        for path, header in headers.items():
            output_path = output_paths[path]
            targets = [output_path, *([get_maps_path(output_path)] if self.include_maps else [])]
            try:
                if output_path.exists() and output_path.samefile(path):
                    raise FreqsegError(
                        f"{path}: its mask would overwrite it; choose another output directory"
                    )
                provenance = self.get_provenance(path)
                stored_provenances = [check_output_replaceable(target) or {} for target in targets]
            except FreqsegError as error:
                self.record_failure(path, error)
                continue
            if all(is_same_result(item, provenance) for item in stored_provenances):
                self.record_image(
                    path, output_path, stored_provenances[0].get(OOD_SCORE_KEY, 0), is_reused=True
                )
            else:
                pixel_count = header.height * header.width
                yield ImageFile(
                    path, path.absolute(), output_path, provenance, pixel_count, self.view
                )

    def segment_stack_or_slide(self, path: Path, kind: ImageKind, output_path: Path) -> None:
        fractions: list[float] = []

        def on_progress(done: int, total: int) -> None:
            fractions.append(done / total)
            self.report_progress(fractions[-1])

        try:
            if kind == "stack":
                self._segment_stack(path, output_path, on_progress)
            else:
                self._segment_slide(path, output_path, on_progress)
        except Cancelled:
            raise
        except FreqsegError as error:
            self.record_failure(path, error)
            return
        # The first progress report is the fraction that was already stored.
        (self.result.reused if fractions[0] == 1 else self.result.written)[path] = output_path
        self.report_progress()

    def _segment_stack(
        self, path: Path, output_path: Path, on_progress: Callable[[int, int], None]
    ) -> None:
        maps_path = get_maps_path(output_path)
        predictions = segment_stack(
            self.runner,
            path,
            output_path,
            threshold=self.threshold,
            maps_out=maps_path if self.include_maps else None,
            replace=True,
            progress=on_progress,
            notify=lambda message: self.report_message(path, message),
            cancelled=self.cancelled,
            **vars(self.view),
        )
        remove_stale_maps(maps_path, predictions.provenance)

    def _segment_slide(
        self, path: Path, output_path: Path, on_progress: Callable[[int, int], None]
    ) -> None:
        from freqseg.inference.slides import segment_slide  # Imports zarr, which is slow.

        if self.include_maps:
            self.report_message(path, "maps are not written for a slide")
        segment_slide(
            self.runner,
            path,
            output_path,
            threshold=self.threshold,
            microns_per_pixel=self.microns_per_pixel,
            replace=True,
            progress=on_progress,
            notify=lambda message: self.report_message(path, message),
            cancelled=self.cancelled,
            **vars(self.view),
        )
