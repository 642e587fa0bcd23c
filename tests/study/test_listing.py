import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from support.studies import create_small_study, decide_case

from freqseg.study import (
    CaseQuery,
    ImageLocation,
    Status,
    Study,
    add_cases,
    add_comment,
    get_adjacent_case,
    list_all_cases,
    list_cases,
    matches_query,
    update_case,
)

SPECIAL_TEXT = st.text("aAb \"'%_*()-:^\\İßςé\u0301漢😀\0", max_size=6)


def normalize_text(text):
    return unicodedata.normalize("NFC", text).casefold().replace("\0", " ")


@given(
    st.lists(SPECIAL_TEXT, min_size=1, max_size=3),
    SPECIAL_TEXT,
    st.integers(0, 5),
    st.integers(1, 4),
)
def test_search_finds_exactly_the_comments_with_the_substring(comments, other_text, start, length):
    with tempfile.TemporaryDirectory() as directory:
        study = Study.create(Path(directory))
        case_ids = add_cases(
            study, [ImageLocation(Path(f"/{index}")) for index in range(len(comments))]
        )
        for case_id, text in zip(case_ids, comments, strict=True):
            add_comment(study, case_id, text, "Ann")
        for search_text in (
            other_text,
            comments[0][start : start + length],
            comments[0][-1:].upper(),
        ):
            expected = [
                text
                for text in comments
                if normalize_text(search_text).strip() in normalize_text(text)
            ]
            assert [
                case.comment for case in list_cases(study, CaseQuery(search_text=search_text), 9)
            ] == expected


@pytest.mark.parametrize(
    "search_text", ["NEAR(", 'a" OR "b', "'; DROP TABLE cases; --", "<b>", "=1+1", "Ü"]
)
def test_query_syntax_in_names_is_literal(tmp_path, search_text):
    study = Study.create(tmp_path)
    name = unicodedata.normalize("NFD", f"x{search_text}y.png")
    actual, _ = add_cases(
        study, [ImageLocation(tmp_path / name), ImageLocation(tmp_path / "a b.png")]
    )
    assert [
        case.id for case in list_cases(study, CaseQuery(search_text=search_text.lower()), 9)
    ] == [actual]


def test_second_reader_list_reveals_nothing_of_the_first_reading(tmp_path):
    study, first_id, *_ = create_small_study(tmp_path)
    decide_case(study, first_id, "no lesion")
    add_comment(study, first_id, "ulcer", "Ann")
    assert list_cases(study, CaseQuery(search_text="ulcer", reading=2), 9) == []
    assert len(list_cases(study, CaseQuery(status=Status.WAITING, reading=2), 9)) == 3


@pytest.mark.parametrize("order", ["name", "doubt"])
@pytest.mark.parametrize("search_text", ["", "case", "7"])
def test_pagination_covers_the_list_in_both_directions(tmp_path, monkeypatch, order, search_text):
    monkeypatch.setattr("freqseg.study.storage.case_search._MAX_INDEXED_MATCHES", 100)
    study = Study.create(tmp_path)
    case_ids = add_cases(
        study, [ImageLocation(tmp_path / f"Case{index}.png") for index in range(250)]
    )
    with study.write_transaction() as connection:
        for index, case_id in enumerate(case_ids):
            update_case(connection, case_id, certainty=index % 3 / 3)
    indices = sorted(range(250), key=lambda index: index % 3 if order == "doubt" else 0)
    expected = [f"Case{index}.png" for index in indices if search_text in f"case{index}"]
    query = CaseQuery(order, search_text=search_text)
    for backwards in (False, True):
        actual = []
        while page := list_cases(study, query, 40, actual[-1] if actual else None, backwards):
            actual += page
        assert [case.name for case in actual] == expected[:: -1 if backwards else 1]
    assert get_adjacent_case(study, query, actual[0]) is None
    assert get_adjacent_case(study, query, actual[0], wrap=True).name == expected[0]
    assert matches_query(study, query, list_all_cases(study)[0]) == (search_text != "7")
