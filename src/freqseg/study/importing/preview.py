"""Previewing an import without a study: its format, counts, classes and a few overlays."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from freqseg.datasets import AmbiguousAnnotations
from freqseg.images import AmbiguousMask, LabelledMask, ReadAs, get_label_colour
from freqseg.plotting import render_outline_overlay
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.study.cases import read_image_at
from freqseg.study.classes import MaskClass, create_classes
from freqseg.study.importing.inputs import check_read_as, list_import_inputs
from freqseg.study.importing.loading import MaskOptions, load_case
from freqseg.study.records import DEFAULT_CLASS_NAME, ImageLocation

_MAX_CHECKED_MASK_COUNT = 24
_OVERLAY_SIZE_PX = 190


class PreviewSample(NamedTuple):
    name: str
    overlay: np.ndarray
    """A uint8 RGB thumbnail, with each object outlined in the colour of its class."""


class ImportQuestion(NamedTuple):
    """An ambiguity, which passing one of `choices` as the argument `parameter` resolves."""

    message: str
    parameter: Literal["read_as", "format_name"]
    choices: tuple[str, ...]


@dataclass
class ImportPreview:
    format_title: str = ""
    case_count: int = 0
    mask_count: int = 0
    classes: list[MaskClass] = field(default_factory=list)
    samples: list[PreviewSample] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    question: ImportQuestion | None = None


def preview_import(
    images: str | Path,
    masks: str | Path | None = None,
    read_as: ReadAs | None = None,
    format_name: str | None = None,
    sample_count: int = 4,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
    only_images: Collection[Path] | None = None,
) -> ImportPreview:
    """Describe what `import_images` would import. At most 24 evenly spaced masks are decoded."""
    check_read_as(read_as)
    mask_root = Path(masks) if masks else None
    try:
        inputs = list_import_inputs(Path(images), mask_root, format_name, on_progress, cancelled)
    except AmbiguousAnnotations as error:
        question = ImportQuestion(str(error), "format_name", tuple(error.choices))
        return ImportPreview("Several formats", question=question)
    if only_images is not None:
        inputs.restrict_to_images(only_images)
    masked_cases = [case for case in inputs.cases if case.mask_source]
    preview = ImportPreview(inputs.format_title, len(inputs.cases), len(masked_cases))
    preview.errors, conversions, class_count = inputs.result.errors, [], 1
    checked_cases = masked_cases[:: len(masked_cases) // _MAX_CHECKED_MASK_COUNT + 1]
    sample_masks: dict[ImageLocation, LabelledMask] = {}
    for index, case in enumerate(checked_cases):
        raise_if_cancelled(cancelled)
        on_progress(Progress(index, len(checked_cases), "Reading masks"))
        loaded_case = load_case(case, MaskOptions(read_as))
        if isinstance(loaded_case.error, AmbiguousMask) and not preview.question:
            preview.question = ImportQuestion(
                str(loaded_case.error), "read_as", loaded_case.error.choices
            )
        elif loaded_case.error and not isinstance(loaded_case.error, AmbiguousMask):
            preview.errors.append(str(loaded_case.error))
        if loaded_case.mask is None:
            continue
        mask = loaded_case.mask.mask
        preview.classes = preview.classes or loaded_case.mask.classes
        conversions.append(loaded_case.mask.conversion)
        class_count = max(class_count, mask.to_semantic().max_label)
        if mask.max_label and len(sample_masks) < sample_count:
            sample_masks[case.location] = mask
    numbered_names = [f"class {label}" for label in range(1, class_count + 1)]
    default_classes = create_classes(numbered_names if class_count > 1 else [DEFAULT_CLASS_NAME])
    preview.classes = preview.classes or inputs.classes or default_classes
    preview.samples = [
        _render_sample(location, mask, preview.classes) for location, mask in sample_masks.items()
    ]
    preview.messages = [
        *(f"Masks: {conversion}." for conversion in dict.fromkeys(conversions) if conversion),
        *inputs.result.messages,
        *(f"Skipped {line}" for line in inputs.result.skipped),
    ]
    return preview


def _render_sample(
    location: ImageLocation, mask: LabelledMask, classes: list[MaskClass]
) -> PreviewSample:
    colour_by_label = {
        label: classes[number - 1].colour if number <= len(classes) else get_label_colour(number)
        for label, number in mask.list_objects().items()
    }
    pixels, labels = read_image_at(location).pixels, mask.labels * ~mask.ignored
    overlay = render_outline_overlay(
        pixels, labels, _OVERLAY_SIZE_PX, get_colour=colour_by_label.__getitem__
    )
    return PreviewSample(location.path.name, overlay)
