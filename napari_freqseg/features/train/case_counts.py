"""The number of a study's cases that can be exported and trained on."""

from typing import NamedTuple, Self

from freqseg.study import EXPORTABLE_STATUSES, Study, count_cases_by_status


class CaseCounts(NamedTuple):
    exportable_count: int
    total_count: int

    @classmethod
    def from_study(cls, study: Study) -> Self:
        count_by_status = count_cases_by_status(study)
        exportable_count = sum(count_by_status[status] for status in EXPORTABLE_STATUSES)
        return cls(exportable_count, sum(count_by_status.values()))

    def __str__(self) -> str:
        return (
            f"{self.exportable_count} of {self.total_count} cases are signed off or are existing "
            "ground truth."
        )
