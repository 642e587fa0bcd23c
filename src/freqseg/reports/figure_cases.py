"""The cases of a figure: images without their border and burnt-in text, and ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freqseg.datasets import ImageMaskPair, pair_images, read_class_names, read_pair_mask
from freqseg.errors import FreqsegError
from freqseg.evaluation import GroundTruth, SpacingResolver, visible_field
from freqseg.images import Spacing, probe, read_image
from freqseg.reports.study_report import find_case_ids_by_name, matches_path
from freqseg.study import (
    EXPORTABLE_STATUSES,
    Case,
    PrivacySettings,
    RedactionRegion,
    Study,
    get_case,
    is_study,
    list_all_cases,
    load_case_image,
    load_labelled_mask,
    open_study,
    redact_regions,
)

MAX_FIGURE_CASE_COUNT = 12
_DEFAULT_CASE_COUNT = 4


@dataclass(frozen=True, eq=False)
class FigureCase:
    pixels: np.ndarray
    """The displayed uint8 image, which the models segment."""
    spacing: Spacing | None
    ground_truth: GroundTruth | None
    visible: np.ndarray
    """bool (H, W): the field of view, without the redaction regions."""


def load_study_figure_case(
    study: Study, case: Case, regions: Sequence[RedactionRegion] = ()
) -> FigureCase:
    """A signed-off or reference mask is the ground truth. The study's regions apply too."""
    case, pixels = load_case_image(study, case)
    ground_truth = None
    if case.status in EXPORTABLE_STATUSES and (head_id := case.heads[1]):
        ground_truth = GroundTruth(load_labelled_mask(study, head_id).class_labels, study.classes)
    regions = [*regions, *PrivacySettings.from_study(study).blanks]
    return _create_figure_case(case.location.path, pixels, case.spacing, ground_truth, regions)


def load_figure_cases(
    data: Study | Path, names: Sequence[str], regions: Sequence[RedactionRegion]
) -> list[FigureCase]:
    """Load the cases with `names`; without names, the first four, preferring those with masks."""
    if isinstance(data, Study) or is_study(data):
        study = data if isinstance(data, Study) else open_study(data)
        cases = [get_case(study, case_id) for case_id in find_case_ids_by_name(study, names)]
        labelled_first = sorted(
            list_all_cases(study), key=lambda case: case.status not in EXPORTABLE_STATUSES
        )
        cases = cases or labelled_first[:_DEFAULT_CASE_COUNT]
        check_case_count(len(cases))
        return [load_study_figure_case(study, case, regions) for case in cases]
    all_pairs = pair_images(data)
    pairs = [_find_pair(data, all_pairs, name) for name in names]
    pairs = pairs or sorted(all_pairs, key=lambda pair: not pair.mask)[:_DEFAULT_CASE_COUNT]
    check_case_count(len(pairs))
    resolver = SpacingResolver(None, data if data.is_dir() else data.parent)
    figure_cases = []
    for pair in pairs:
        frame = probe(pair.image).frames // 2
        image, ground_truth = read_image(pair.image, frame), None
        if pair.mask:
            mask_file = read_pair_mask(pair, frame)
            class_names = mask_file.class_names or read_class_names(data)
            ground_truth = GroundTruth(mask_file.to_labelled_mask().class_labels, class_names)
        spacing, _ = resolver.resolve_spacing(pair.image, image.spacing)
        figure_cases.append(
            _create_figure_case(pair.image, image.pixels, spacing, ground_truth, regions)
        )
    return figure_cases


def check_case_count(case_count: int) -> None:
    if not 1 <= case_count <= MAX_FIGURE_CASE_COUNT:
        raise FreqsegError(f"A figure has 1 to {MAX_FIGURE_CASE_COUNT} cases, got {case_count}")


def _find_pair(data: Path, pairs: Sequence[ImageMaskPair], name: str) -> ImageMaskPair:
    matches = [pair for pair in pairs if matches_path(pair.image, name)]
    if len(matches) != 1:
        raise FreqsegError(f"{name}: matches {len(matches)} images in {data}, and must match one")
    return matches[0]


def _create_figure_case(
    path: Path,
    pixels: np.ndarray,
    spacing: Spacing | None,
    ground_truth: GroundTruth | None,
    regions: Sequence[RedactionRegion],
) -> FigureCase:
    is_redacted = any(region.applies_to_shape(pixels.shape) for region in regions)
    if not is_redacted and probe(path).has_burned_in_annotation:
        raise FreqsegError(
            f"{path}: declares burnt-in text; set a redaction region, under Blank or with --blank"
        )
    visible = redact_regions(visible_field(pixels), regions)
    if not visible.any():
        raise FreqsegError(f"{path}: the redaction regions cover the whole image")
    return FigureCase(pixels, spacing, ground_truth, visible)
