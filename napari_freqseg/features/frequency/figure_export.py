"""Export of the pages' results as one figure and its raw values."""

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from freqseg.errors import wrap_errors
from freqseg.evaluation import GroundTruth
from freqseg.filesystem import atomic_write_directory
from freqseg.plotting import FigurePanel, create_outline_panel, write_figure

type DataWriter = Callable[[Path], object]
"""Writes raw values into the given directory. It may be called on any thread."""

_MAX_STEM_LENGTH = 60


def export_figure_directory(
    parent_directory: Path,
    case_name: str,
    pixels: np.ndarray,
    labels: np.ndarray,
    ground_truth: GroundTruth | None,
    panels: Sequence[FigurePanel],
    data_writers: Sequence[DataWriter],
) -> Path:
    """Atomically write a new directory in `parent_directory`, and return its path."""
    stem = re.sub(r"\W+", "-", case_name).strip("-")[:_MAX_STEM_LENGTH] + "-frequency"
    candidate_paths = (
        parent_directory / (f"{stem}-{number}" if number > 1 else stem)
        for number in itertools.count(1)
    )
    output_directory = next(path for path in candidate_paths if not path.exists())
    # `case_name` is not drawn, because file names often identify patients.
    masks = {"Image and mask": labels}
    if ground_truth:
        masks["Ground truth"] = ground_truth.class_labels
    image_panels = [create_outline_panel(title, pixels, mask) for title, mask in masks.items()]
    with (
        wrap_errors(output_directory, "could not be written"),
        atomic_write_directory(output_directory) as staging_directory,
    ):
        staging_directory.mkdir()
        write_figure(staging_directory / "figure", [*image_panels, *panels])
        for write_data in data_writers:
            write_data(staging_directory)
    return output_directory
