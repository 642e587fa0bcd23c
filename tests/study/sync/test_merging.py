import itertools
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from support.studies import (
    copy_study,
    create_small_study,
    decide_case,
    get_case_status,
    get_stripe_width,
    load_case_pixels,
    read_table_rows,
    save_stripe_edit,
    save_stripe_prediction,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    ImageLocation,
    add_cases,
    add_comment,
    get_active_decision,
    get_case,
    list_all_cases,
    merge_studies,
    open_study,
    purge_case,
    select_export_cases,
    set_groups,
    set_pixel_spacings,
    set_splits,
    withdraw_decision,
)


@pytest.fixture
def study_pair(tmp_path):
    """A study and its copy, with one case that a model has predicted."""
    study, case_id = create_small_study(tmp_path, ["a.png"])
    save_stripe_prediction(study, case_id, 5)
    return study, copy_study(study, tmp_path / "copy"), case_id


def merge_both_ways(study, study_copy, case_id):
    merge_studies(study, study_copy)
    merge_studies(study_copy, study)
    final_states = {
        (get_case_status(item, case_id), get_stripe_width(item, case_id))
        for item in (study, study_copy)
    }
    assert len(final_states) == 1
    return final_states.pop()


def test_decision_and_its_withdrawal_are_merged(study_pair):
    study, study_copy, case_id = study_pair
    decide_case(study_copy, case_id, reviewer="Bob")
    save_stripe_prediction(study, case_id, 9)
    assert str(merge_studies(study, study_copy)) == "Merged work on 1 cases."
    assert merge_both_ways(*study_pair) == ("approved", 5)
    assert get_active_decision(study, get_case(study, case_id)).reviewer == "Bob"
    withdraw_decision(study_copy, case_id, "Bob")
    assert merge_both_ways(*study_pair)[0] == "waiting"


@pytest.mark.parametrize(
    ("target_value", "source_value", "status"),
    [
        (["approved"], ["needs correction"], "disputed"),
        (["approved"], ["no lesion"], "disputed"),
        (["approved"], [7], "disputed"),
        ([6], [7], "disputed"),
        ([6, "approved"], [7, "approved"], "disputed"),
        (["approved"], ["approved"], "approved"),
        ([7, "approved"], [7], "approved"),
        (["no lesion"], ["no lesion"], "no lesion"),
    ],
)
def test_divergent_work_is_disputed_until_decided(study_pair, target_value, source_value, status):
    study, study_copy, case_id = study_pair
    for side, steps in ((study, target_value), (study_copy, source_value)):
        for step in steps:
            (save_stripe_edit if isinstance(step, int) else decide_case)(side, case_id, step)
    stale_copy = copy_study(study_copy, study_copy.directory.with_name("stale"))
    assert merge_both_ways(*study_pair)[0] == status
    decide_case(study_copy, case_id, "unreadable", "Cy")
    assert merge_both_ways(*study_pair)[0] == "unreadable"
    merge_studies(study, stale_copy)
    assert get_case_status(study, case_id) == "unreadable"


def test_conflicting_second_readings_are_disputed(study_pair):
    study, study_copy, case_id = study_pair
    decide_case(study, case_id, "no lesion", "Bob", reading=2)
    decide_case(study_copy, case_id, "unreadable", "Cy", reading=2)
    assert merge_both_ways(*study_pair)[0] == "disputed"


def test_second_reading_from_a_copy_is_merged(study_pair):
    study, study_copy, case_id = study_pair
    decide_case(study, case_id)
    save_stripe_edit(study_copy, case_id, 5, "Bob", reading=2)
    decide_case(study_copy, case_id, reviewer="Bob", reading=2)
    assert merge_both_ways(*study_pair) == ("approved", 5)
    assert get_case(study, case_id).statuses[2] == "approved"


def test_descendant_edit_wins_despite_clock_skew(study_pair):
    study, study_copy, case_id = study_pair
    save_stripe_edit(study, case_id, 6)
    merge_studies(study_copy, study)
    save_stripe_edit(study_copy, case_id, 7, created="2001-01-01T00:00:00.000000+00:00")
    assert merge_both_ways(*study_pair) == ("waiting", 7)


def test_only_the_approval_of_the_current_image_is_merged(study_pair):
    study, study_copy, case_id = study_pair
    write_random_image(decide_case(study, case_id).location.path, 99)
    load_case_pixels(study_copy, case_id)
    assert merge_both_ways(*study_pair) == ("waiting", None)
    save_stripe_prediction(study_copy, case_id, 8)
    decide_case(study_copy, case_id)
    assert merge_both_ways(*study_pair) == ("approved", 8)
    assert load_case_pixels(study, case_id).status == "approved"


def test_groups_spacings_and_splits_are_merged_without_leakage(tmp_path):
    study, first_id, second_id = create_small_study(tmp_path, ["a.png", "b.png"])
    for item in (first_id, second_id):
        decide_case(study, item, "no lesion")
    set_groups(study, {first_id: "old"})
    study_copy = copy_study(study, tmp_path / "copy")
    set_splits(study, {first_id: "val", second_id: "val"})
    set_splits(study_copy, {first_id: "train"})
    set_groups(study_copy, {first_id: "one patient", second_id: "one patient"})
    set_pixel_spacings(study_copy, {first_id: (0.2, 0.3)}, "a line")
    merge_studies(study, study_copy)
    assert [entry.split for entry in select_export_cases(study)[0]] == ["train", "train"]
    assert get_case(study, first_id).spacing == (0.2, 0.3)


@pytest.mark.parametrize("purged_in_copy", [False, True])
def test_case_added_to_both_copies_is_unified_and_stays_purged(study_pair, purged_in_copy):
    study, study_copy, _ = study_pair
    location = ImageLocation(write_random_image(study.directory.parent / "images" / "new.png", 7))
    case_ids = [
        load_case_pixels(item, *add_cases(item, [location])).id for item in (study, study_copy)
    ]
    save_stripe_edit(study_copy, case_ids[1], 4)
    merge_studies(study, study_copy)
    assert get_stripe_width(study, case_ids[0]) == 4
    purge_case((study, study_copy)[purged_in_copy], case_ids[purged_in_copy])
    merge_studies(study, study_copy)
    merge_studies(study_copy, study)
    assert [len(list_all_cases(item)) for item in (study, study_copy)] == [1, 1]


def test_separate_studies_keep_their_images_with_equal_names(tmp_path):
    study, target_value = create_small_study(tmp_path / "one", ["a.png"])
    other_study, source_value = create_small_study(tmp_path / "two", ["a.png"], first_seed=5)
    save_stripe_edit(other_study, source_value, 4)
    merge_studies(study, other_study)
    assert (
        get_stripe_width(study, target_value),
        load_case_pixels(study, source_value).heads[1] is None,
    ) == (
        None,
        False,
    )
    assert get_case(study, source_value).location.path == tmp_path / "two" / "images" / "a.png"


def test_incompatible_classes_and_self_merge_are_rejected(tmp_path):
    study, target_value = create_small_study(tmp_path / "one", ["a.png"])
    other_study, source_value = create_small_study(tmp_path / "two", ["b.png"])
    for item, case_id, name in (
        (study, target_value, "polyp"),
        (other_study, source_value, "gland"),
    ):
        item.save_settings(classes=[name])
        save_stripe_edit(item, case_id, 3)
    with pytest.raises(FreqsegError, match="classes"):
        merge_studies(study, other_study)
    with pytest.raises(FreqsegError, match="itself"):
        merge_studies(study, open_study(study.directory))
    assert len(list_all_cases(study)) == 1


ACTIONS = {
    "paint": lambda study, case, width: save_stripe_edit(study, case, width),
    "predict": lambda study, case, width: (
        get_stripe_width(study, case) is None and save_stripe_prediction(study, case, width)
    ),
    "approve": lambda study, case, width: decide_case(study, case),
    "reject": lambda study, case, width: decide_case(study, case, "unreadable"),
    "clear": lambda study, case, width: decide_case(study, case, "no lesion"),
    "second": lambda study, case, width: decide_case(study, case, "no lesion", "Bob", reading=2),
    "take back": lambda study, case, width: withdraw_decision(study, case, "Ann"),
    "comment": lambda study, case, width: add_comment(study, case, str(width), "Ann"),
    "purge": lambda study, case, width: width == 1 and purge_case(study, case),
}
STEP = st.tuples(
    st.integers(0, 2), st.sampled_from([*ACTIONS, "merge"]), st.integers(0, 1), st.integers(1, 3)
)


def list_record_ids(study):
    return {
        row[:2] for table in ("revisions", "decisions") for row in read_table_rows(study, table)
    }


def get_state(study):
    return [(case.id, case.heads, case.statuses, case.comment) for case in list_all_cases(study)]


@settings(max_examples=20)
@given(st.lists(STEP, min_size=6, max_size=16), st.permutations(range(3)))
def test_random_merges_lose_no_record_and_converge(steps, order):
    root = Path(tempfile.mkdtemp()).resolve()
    study, *case_ids = create_small_study(root, ["a.png", "b.png"])
    copies = [study, copy_study(study, root / "b"), copy_study(study, root / "c")]
    for side, action, index, number in steps:
        with suppress(FreqsegError):
            if action == "merge":
                merge_studies(copies[side], copies[(side + 1 + index) % 3])
            else:
                ACTIONS[action](copies[side], case_ids[index], number)
    # A purged case survives in the copies that have later work on it, so they need not converge.
    retained_ids = set.intersection(
        *({case.id for case in list_all_cases(item)} for item in copies)
    )
    records = {
        record for item in copies for record in list_record_ids(item) if record[1] in retained_ids
    }
    initial_states = {
        item: [
            (get_case_status(study_copy, item), get_stripe_width(study_copy, item))
            for study_copy in copies
        ]
        for item in retained_ids
    }
    hub, *other_studies = (copies[index] for index in order)
    for other_study in other_studies:
        merge_studies(hub, other_study)
    merged_state = get_state(hub)
    assert {record for record in list_record_ids(hub) if record[1] in retained_ids} == records
    assert {case.id for case in list_all_cases(hub)} >= retained_ids
    for case_id in retained_ids:
        if get_case_status(hub, case_id) not in ("waiting", "disputed"):
            assert (
                get_case_status(hub, case_id),
                get_stripe_width(hub, case_id),
            ) in initial_states[case_id]
    for other_study in other_studies:
        assert merge_studies(hub, other_study).case_count == 0
        assert get_state(hub) == merged_state
    for receiver, sender in itertools.permutations([hub, *other_studies], 2):
        merge_studies(receiver, sender)
    states = [[state for state in get_state(item) if state[0] in retained_ids] for item in copies]
    assert states[0] == states[1] == states[2]
    shutil.rmtree(root)
