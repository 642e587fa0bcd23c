"""The job that segments a batch of single-frame image files."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import write_png_mask
from freqseg.inference.execution.input_view import InputView
from freqseg.inference.execution.jobs import SegmentFunction
from freqseg.inference.execution.output_names import get_maps_path
from freqseg.inference.execution.provenance import (
    MASK_DIGEST_KEY,
    OOD_SCORE_KEY,
    PROVENANCE_KEY,
    Provenance,
    compute_mask_digest,
    remove_stale_maps,
)
from freqseg.inference.map_files import write_maps
from freqseg.inference.result import Result

_MAX_JOB_PIXEL_COUNT = 32 * 10**6


@dataclass(frozen=True)
class ImageFile:
    path: Path
    absolute_path: Path
    """A cluster worker may have another working directory."""
    output_path: Path
    provenance: Provenance
    pixel_count: int
    view: InputView


@dataclass(frozen=True, eq=False)
class ImageJob:
    """Each step returns one value or one error per file, so that a bad file fails alone."""

    files: tuple[ImageFile, ...]
    include_maps: bool
    threshold: float

    def load_input(self) -> list[np.ndarray | FreqsegError]:
        images: list[np.ndarray | FreqsegError] = []
        for file in self.files:
            try:
                images.append(file.view.read_pixels(file.absolute_path))
            except FreqsegError as error:
                images.append(FreqsegError(str(error)))
        return images

    def run_inference(
        self, segment: SegmentFunction, loaded_input: list[np.ndarray | FreqsegError]
    ) -> list[Result | FreqsegError]:
        images = [item for item in loaded_input if isinstance(item, np.ndarray)]
        results = iter(segment(images, self.include_maps, self.threshold))
        return [item if isinstance(item, FreqsegError) else next(results) for item in loaded_input]

    def write_outputs(self, outputs: list[Result | FreqsegError]) -> list[Result | FreqsegError]:
        """Write each result. Return `outputs`, with the error in place of one that failed."""
        outcomes = list(outputs)
        for index, (file, output) in enumerate(zip(self.files, outputs, strict=True)):
            try:
                if isinstance(output, Result):
                    self._write_result(file, output)
            except FreqsegError as error:
                outcomes[index] = error
        return outcomes

    def _write_result(self, file: ImageFile, result: Result) -> None:
        provenance, maps_path = file.provenance, get_maps_path(file.output_path)
        if result.notice:
            # The extra key makes a later run recompute the result of an out-of-memory fallback.
            provenance = {**provenance, "notice": result.notice}
        with wrap_errors(file.output_path, "could not be written"):
            if self.include_maps:
                write_maps(maps_path, result.maps, {PROVENANCE_KEY: provenance})
            else:
                remove_stale_maps(maps_path, provenance)
            outputs = {
                MASK_DIGEST_KEY: compute_mask_digest(result.mask),
                OOD_SCORE_KEY: result.ood_score,
            }
            metadata = {PROVENANCE_KEY: json.dumps(provenance | outputs)}
            class_count = len(result.quantized_probabilities)
            write_png_mask(file.output_path, result.mask, class_count, metadata)


def group_image_jobs(
    files: Iterable[ImageFile], job_size: int, include_maps: bool, threshold: float
) -> Iterator[ImageJob]:
    """Yield jobs of `job_size` files, or of fewer if they reach _MAX_JOB_PIXEL_COUNT."""
    batch: list[ImageFile] = []
    for file in files:
        batch.append(file)
        if (
            len(batch) == job_size
            or sum(item.pixel_count for item in batch) >= _MAX_JOB_PIXEL_COUNT
        ):
            yield ImageJob(tuple(batch), include_maps, threshold)
            batch = []
    if batch:
        yield ImageJob(tuple(batch), include_maps, threshold)
