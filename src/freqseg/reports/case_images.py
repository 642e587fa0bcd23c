"""A case's image with its outlines in the class colours, and optionally its calipers."""

from collections.abc import Sequence

import numpy as np

from freqseg.images import IGNORE_LABEL, YELLOW, get_label_colour
from freqseg.plotting import draw_label, draw_polyline, render_outline_overlay
from freqseg.reports.case_measurements import CaseMeasurements
from freqseg.reports.study_measurements import VerifiedCase
from freqseg.study import MaskClass

_GREY = (150, 150, 150)
_MAX_NUMBERED_OBJECT_COUNT = 40


def render_case_outlines(
    verified_case: VerifiedCase, classes: Sequence[MaskClass], max_shape: tuple[int, int]
) -> np.ndarray | None:
    """Return uint8 RGB with square pixels that fits `max_shape`; None if there is no image."""
    pixels, mask = verified_case.pixels, verified_case.mask
    if pixels is None:
        return None
    extent = np.multiply(pixels.shape[:2], verified_case.measurements.spacing or 1)
    height, width = np.maximum(1, np.rint(extent * min(max_shape / extent))).astype(int).tolist()
    class_by_label = mask.list_objects() if mask else {}

    def get_colour(label: int) -> tuple[int, int, int]:
        if label == IGNORE_LABEL:
            return _GREY
        number = class_by_label[label]
        return classes[number - 1].colour if number <= len(classes) else get_label_colour(number)

    labels = mask.labels if mask else np.zeros((1, 1), np.uint16)
    return render_outline_overlay(pixels, labels, shape=(height, width), get_colour=get_colour)


def draw_measurements(
    overlay: np.ndarray,
    measurements: CaseMeasurements,
    image_shape: tuple[int, ...],
    shows_object_numbers: bool,
) -> None:
    """Draw the calipers on `overlay`, which is an image of `image_shape` after resizing."""
    scale = np.divide(overlay.shape[:2], image_shape[:2])
    for analysis in measurements.analyses:
        for caliper in analysis.calipers:
            points = (caliper.points + 0.5) * scale - 0.5
            draw_polyline(overlay, points, YELLOW if caliper.label else _GREY)
    objects = measurements.objects or []
    if shows_object_numbers and 1 < len(objects) <= _MAX_NUMBERED_OBJECT_COUNT:
        for number, measurement in enumerate(objects, start=1):
            draw_label(overlay, str(number), *(measurement.centre * scale))
