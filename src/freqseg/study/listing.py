"""Listing, searching and counting cases."""

from freqseg.study.records import Case, CaseQuery, Reading, Status
from freqseg.study.storage.case_search import fetch_case_page, fetch_status_counts, is_query_match
from freqseg.study.storage.database import Study


def list_cases(
    study: Study, query: CaseQuery, limit: int, after: Case | None = None, backwards: bool = False
) -> list[Case]:
    """Return up to `limit` matches that follow `after`; `backwards` reverses the order."""
    with study.read_transaction() as connection:
        return fetch_case_page(connection, query, limit, after, backwards)


def get_adjacent_case(
    study: Study, query: CaseQuery, case: Case | None, backwards: bool = False, wrap: bool = False
) -> Case | None:
    """Return the match that follows `case`. With `wrap`, the first match follows the last."""
    page = list_cases(study, query, 1, case, backwards)
    if not page and wrap and case:
        first_page = list_cases(study, query, 1, None, backwards)
        page = [candidate for candidate in first_page if candidate.id != case.id]
    return page[0] if page else None


def matches_query(study: Study, query: CaseQuery, case: Case) -> bool:
    with study.read_transaction() as connection:
        return is_query_match(connection, query, case.id)


def count_cases_by_status(study: Study, reading: Reading = 1) -> dict[Status, int]:
    with study.read_transaction() as connection:
        return fetch_status_counts(connection, reading)
