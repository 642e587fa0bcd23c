"""The protocol results of the exam or the volume around a case, fast enough to follow editing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from freqseg.evaluation import ProtocolResult, get_protocol
from freqseg.reports.case_measurements import CaseMeasurements
from freqseg.reports.protocol_results import summarize_protocol
from freqseg.reports.stored_frames import StoredFrames
from freqseg.reports.study_measurements import create_case_measurements
from freqseg.study import (
    SIGNED_OFF_STATUSES,
    Case,
    Status,
    Study,
    list_all_cases,
    list_cases_in_file,
    list_review_states,
    load_labelled_mask,
)


class LiveResults:
    """Unlike a report, it does not read the images again. Use it from one thread only.

    It lists the study's files once, so create another after adding or removing cases.
    """

    def __init__(self, study: Study, protocol: str) -> None:
        self.study, self.protocol = study, protocol
        self._path_by_case_id: dict[str, Path] = {}
        self._paths_by_exam: dict[Hashable, set[Path]] = {}
        self._cache: dict[Hashable, CaseMeasurements] = {}

    def find_related_paths(self, case: Case) -> frozenset[Path]:
        """Return the files of the exam or the volume of `case`; empty if there is none."""
        protocol, path = get_protocol(self.protocol), case.location.path
        if (exam_key := protocol.get_exam_key(path)) is None:
            return frozenset(protocol.find_related_paths(path, {path}, set()))
        if case.id not in self._path_by_case_id:
            self._index_files()
        marked_paths = {
            self._path_by_case_id[case_id]
            for case_id in self.study.settings.echo_marks
            if case_id in self._path_by_case_id
        }
        exam_paths = self._paths_by_exam.get(exam_key, {path})
        return frozenset(protocol.find_related_paths(path, exam_paths, marked_paths))

    def list_cases(self, paths: Iterable[Path]) -> list[Case]:
        return [case for path in sorted(paths) for case in list_cases_in_file(self.study, path)]

    def iter_results(self, cases: Iterable[Case]) -> Iterator[list[ProtocolResult]]:
        """Yield the results of the exam or the volume of each case; empty if it has none."""
        protocol = get_protocol(self.protocol)
        paths_by_file: dict[Path, frozenset[Path]] = {}
        results_by_paths: dict[frozenset[Path], list[ProtocolResult]] = {frozenset(): []}
        for case in cases:
            path = case.location.path
            if path not in paths_by_file:
                paths_by_file[path] = self.find_related_paths(case)
            if (paths := paths_by_file[path]) not in results_by_paths:
                results_by_paths[paths] = self._summarize_cases(self.list_cases(paths))
            yield protocol.select_results(results_by_paths[paths], path, case.location.frame)

    def _index_files(self) -> None:
        protocol = get_protocol(self.protocol)
        self._path_by_case_id = {case.id: case.location.path for case in list_all_cases(self.study)}
        self._paths_by_exam = defaultdict(set)
        for path in set(self._path_by_case_id.values()):
            self._paths_by_exam[protocol.get_exam_key(path)].add(path)

    def _summarize_cases(self, cases: Sequence[Case]) -> list[ProtocolResult]:
        """The analyses of the latest `cases` stay cached, by revision."""
        study = self.study
        settings, class_names = study.settings, study.classes
        stored_frames, cache, frames = StoredFrames(study), {}, []
        for case, state in zip(cases, list_review_states(study, cases), strict=True):
            key: Hashable = (case.id, case.heads[1], case.spacing, class_names, settings.model)
            measurements = self._cache.get(key)
            if measurements is None or not measurements.analyses:
                measurements = create_case_measurements(case, case.name, class_names)
                if head_id := case.heads[1]:
                    measurements.analyze_mask(load_labelled_mask(study, head_id), self.protocol)
                else:
                    stored_frames.analyze_frame(case, measurements, self.protocol)
            cache[key] = measurements
            is_signed = state.decision and case.status in SIGNED_OFF_STATUSES
            reviewer = state.decision.reviewer if state.decision and is_signed else ""
            measurements.review_columns = {"status": str(case.status), "signed_by": reviewer}
            measurements.echo_marks = settings.echo_marks.get(case.id, {})
            if case.status != Status.UNREADABLE:
                frames.append(measurements)
        self._cache = cache
        return summarize_protocol(self.protocol, frames)
