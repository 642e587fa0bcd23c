"""The inputs of an experiment: images that are read on demand, with ground truth if any."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.evaluation import GroundTruth
from freqseg.study import EXPORTABLE_STATUSES, Case, Study, load_labelled_mask, read_case_image

SLIDE_ERROR = "slides are segmented in tiles, and cannot be inspected"


class InspectionImage(NamedTuple):
    pixels: np.ndarray
    """uint8 (H, W) or (H, W, 3)."""
    group: str
    """The patient, video or slide; a value unique to the image if none is known."""
    ground_truth: GroundTruth | None = None


@dataclass(frozen=True)
class InspectionCase:
    name: str
    load_image: Callable[[], InspectionImage]
    """Raises FreqsegError or OSError if the image cannot be used."""
    split: str | None = None


def create_study_case(study: Study, case: Case, pixels: np.ndarray | None = None) -> InspectionCase:
    """Wrap `case`, whose image is `pixels` if given. A signed-off or reference mask is its ground
    truth."""

    def load_image() -> InspectionImage:
        if case.location.region:
            raise FreqsegError(f"{case.name}: {SLIDE_ERROR}")
        image_pixels, group = pixels, case.group
        if image_pixels is None:
            image = read_case_image(case)
            image_pixels, group = image.pixels, group or image.group
        ground_truth = None
        if case.status in EXPORTABLE_STATUSES and (head_id := case.heads[1]):
            class_labels = load_labelled_mask(study, head_id).class_labels
            # The file may have been replaced since the mask was made.
            if class_labels.shape == image_pixels.shape[:2]:
                ground_truth = GroundTruth(class_labels, study.classes)
        return InspectionImage(image_pixels, group or case.id, ground_truth)

    return InspectionCase(case.name, load_image, case.split)
