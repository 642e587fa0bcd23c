"""The measured results of a study's cases, cached until a case changes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from freqseg.evaluation import ProtocolResult, Quantity
from freqseg.reports import (
    CaseMeasurements,
    LiveResults,
    create_case_measurements,
    get_study_protocol,
)
from freqseg.study import Case, Status, Study, load_labelled_mask


@dataclass(frozen=True)
class CaseResults:
    case: Case
    quantities: dict[str, Quantity]
    """By key: the results of the case's exam or volume, of its protocol, and of its classes."""
    error: str = ""


def create_case_results(
    case: Case, measurements: CaseMeasurements, exam_results: Sequence[ProtocolResult]
) -> CaseResults:
    exam_quantities = measurements.list_exam_quantities(exam_results)
    # The exam's atrial area and the frame's have one CSV key.
    quantities = {f"exam {quantity.key}": quantity for quantity in exam_quantities}
    quantities |= {quantity.key: quantity for quantity in measurements.list_results()}
    return CaseResults(case, quantities, measurements.error)


def collect_titles(results: Iterable[CaseResults]) -> dict[str, str]:
    """Return the title of every quantity in `results`, by key."""
    return {key: quantity.title for item in results for key, quantity in item.quantities.items()}


def sort_by_quantity(
    results: Sequence[CaseResults], key: str, descending: bool
) -> list[CaseResults]:
    """Sort by the quantity `key`, which includes its unit. Cases without it come last."""

    def get_sort_key(item: CaseResults) -> tuple[bool, float]:
        quantity = item.quantities.get(key)
        if quantity is None or quantity.value is None:
            return True, 0
        return False, -quantity.value if descending else quantity.value

    return sorted(results, key=get_sort_key)


class CaseResultCache:
    """Measures masks without reading their images. Use it from one thread only."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Hashable, CaseMeasurements]] = {}
        self._live_results: LiveResults | None = None

    def invalidate_case_list(self) -> None:
        """Call this when cases may have been added or removed. Any thread may call it."""
        self._live_results = None

    def get_live_results(self, study: Study) -> LiveResults:
        """Return the `LiveResults` for the current protocol of `study`."""
        protocol, live_results = get_study_protocol(study), self._live_results
        if not (live_results and live_results.study is study and live_results.protocol == protocol):
            live_results = self._live_results = LiveResults(study, protocol)
        return live_results

    def iter_results(self, study: Study, cases: Sequence[Case]) -> Iterator[CaseResults]:
        """Yield the results of `cases`. Only masks that changed since the last call are read."""
        live_results, class_names = self.get_live_results(study), study.classes
        for case, exam_results in zip(cases, live_results.iter_results(cases), strict=True):
            head_id = None if case.status == Status.UNREADABLE else case.heads[1]
            version = (head_id, case.spacing, class_names, live_results.protocol)
            cached_version, measurements = self._entries.get(case.id, (None, None))
            if measurements is None or cached_version != version:
                measurements = create_case_measurements(case, case.name, class_names)
                if head_id:
                    mask = load_labelled_mask(study, head_id)
                    measurements.measure_mask(mask, None, live_results.protocol)
                    # Caliper points would take tens of kilobytes per case.
                    measurements.analyses = [
                        replace(item, calipers=(), discs=None) for item in measurements.analyses
                    ]
                self._entries[case.id] = version, measurements
            yield create_case_results(case, measurements, exam_results)
