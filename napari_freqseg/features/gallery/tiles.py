"""One case of the gallery: its image with the mask's outline, and its results."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from freqseg.evaluation import ProtocolResult, Quantity
from freqseg.reports import LiveResults, render_case_outlines, verify_cases
from freqseg.study import Case, Status, get_case, list_classes
from napari_freqseg.features.gallery.case_results import CaseResults, create_case_results

_THREAD_COUNT = 2


@dataclass(eq=False)
class Tile:
    results: CaseResults
    overlay: np.ndarray | None
    """uint8 (H, W, 3) with square pixels; None if the image cannot be read."""
    leading_quantities: list[Quantity]
    """The results to display, in order: the exam's, then those of the first class in the mask."""
    class_name: str
    """That class, if the study has several."""
    is_mask_empty: bool
    is_rendered: bool = False
    """Set once this tile has been painted on the screen."""

    @property
    def case(self) -> Case:
        return self.results.case

    @property
    def is_approvable(self) -> bool:
        """Whether the case is pending, and its image and mask have been on the screen."""
        has_mask = self.overlay is not None and self.case.heads[1] is not None
        return self.is_rendered and has_mask and self.case.status == Status.WAITING


def load_tiles(
    live_results: LiveResults, case_ids: list[str], max_shape: tuple[int, int]
) -> list[Tile]:
    """Read the cases again. `max_shape` is the (height, width) of a tile's image on the screen."""
    study = live_results.study
    cases, classes = [get_case(study, case_id) for case_id in case_ids], list_classes(study)

    def load_tile(case: Case, exam_results: list[ProtocolResult]) -> Tile:
        # One at a time, so that a case without a mask is decoded too.
        [verified_case] = verify_cases(study, [case], protocol=live_results.protocol)
        measurements, class_name = verified_case.measurements, ""
        quantities = measurements.list_exam_quantities(exam_results)
        for analysis in measurements.list_present_analyses()[:1]:
            class_name = analysis.class_name if len(classes) > 1 and not quantities else ""
            quantities += analysis.quantities
        return Tile(
            create_case_results(verified_case.case, measurements, exam_results),
            render_case_outlines(verified_case, classes, max_shape),
            [quantity for quantity in quantities if quantity.value is not None],
            class_name,
            is_mask_empty=measurements.objects == [],
        )

    # The frames of one video share a decoder, which is fastest in order.
    has_distinct_files = len({case.location.path for case in cases}) == len(cases)
    with ThreadPoolExecutor(_THREAD_COUNT if has_distinct_files else 1) as executor:
        return list(executor.map(load_tile, cases, live_results.iter_results(cases)))
