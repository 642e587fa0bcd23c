"""A merge keeps class names, later work and the test set, and reports what conflicts."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from support.studies import (
    copy_study,
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_case_status,
    save_stripe_edit,
)

import freqseg
from freqseg.study import (
    Edit,
    add_class,
    get_case,
    list_all_cases,
    list_revisions,
    load_current_mask,
    load_labelled_mask,
    merge_studies,
    purge_case,
    save_edit,
    set_splits,
    update_class,
)


def approve_class(study, case_id, class_name):
    save_edit(
        study, Edit(case_id, create_stripe_mask(4) * add_class(study, class_name), None, "Ann")
    )
    decide_case(study, case_id)


def get_class_name(study, case_id):
    return study.classes[load_current_mask(study, get_case(study, case_id)).max() - 1]


def test_classes_are_matched_by_name(tmp_path, run_command):
    study, first_id, second_id, _ = create_small_study(tmp_path)
    study_copy = copy_study(study, tmp_path / "copy")
    approve_class(study, first_id, "ulcer")
    approve_class(study_copy, second_id, "tumour")
    assert run_command("merge", tmp_path / "study", tmp_path / "copy")[0] == 0
    assert get_class_name(study, first_id) == "ulcer"
    assert (get_class_name(study, second_id), get_case_status(study, second_id)) == (
        "tumour",
        "approved",
    )


def test_purge_in_a_copy_spares_later_work(tmp_path, run_command):
    study, edited_id, unchanged_id, retained_id = create_small_study(tmp_path)
    save_stripe_edit(study, unchanged_id, 3)
    study_copy = copy_study(study, tmp_path / "copy")
    purge_case(study_copy, edited_id)
    purge_case(study_copy, unchanged_id)
    save_stripe_edit(study, edited_id, 5)
    decide_case(study, edited_id)
    output = run_command("merge", tmp_path / "study", tmp_path / "copy")[1]
    assert [case.id for case in list_all_cases(study)] == [edited_id, retained_id]
    assert get_case_status(study, edited_id) == "approved"
    assert "case0.png" in output


def test_merge_keeps_the_test_set_locked(tmp_path, run_command):
    study, *case_ids = create_small_study(tmp_path)
    for case_id in case_ids:
        decide_case(study, case_id, "no lesion")
    study_copy = copy_study(study, tmp_path / "copy")
    set_splits(study, dict(zip(case_ids, ["test", "train", "val"], strict=True)))
    set_splits(study_copy, dict(zip(case_ids, ["train", "test", "val"], strict=True)))
    output = run_command("merge", tmp_path / "study", tmp_path / "copy")[1]
    assert [case.split for case in list_all_cases(study)] == ["test", "train", "val"]
    assert "test set" in output
    # Either copy may have trained on the other's test case, so only the user can decide.
    with pytest.raises(freqseg.FreqsegError, match="test set is locked"):
        freqseg.export_study(study, tmp_path / "export")


@pytest.mark.parametrize("resolution", ["train", "test"])
def test_resolved_split_propagates_and_is_not_contested_again(tmp_path, resolution):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    decide_case(study, case_id, "no lesion")
    study_copy = copy_study(study, tmp_path / "copy")
    set_splits(study, {case_id: "test"})
    set_splits(study_copy, {case_id: "train"})
    merge_studies(study, study_copy)
    assert len(freqseg.split_study(study).conflicts) == 1
    freqseg.split_study(study, resolve=resolution)
    assert merge_studies(study, study_copy).messages == []
    merge_studies(study_copy, study)
    for resolved_study in (study, study_copy):
        assert freqseg.split_study(resolved_study).placements[case_id].split == resolution


def test_later_work_on_a_purged_case_is_reported_and_not_restored(tmp_path):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    study_copy = copy_study(study, tmp_path / "copy")
    purge_case(study, case_id)
    save_stripe_edit(study_copy, case_id, 5)
    assert "only in the other: a.png" in str(merge_studies(study, study_copy))
    assert list_all_cases(study) == []


def list_class_names(study, revision_id):
    objects = load_labelled_mask(study, revision_id).list_objects()
    return sorted(study.classes[number - 1] for number in objects.values())


CLASS_NAMES = st.sampled_from(["polyp", "ulcer", "tumour", "vessel"])
COPY_INDEX = st.integers(0, 2)
STEP = st.one_of(
    st.tuples(st.just("edit"), COPY_INDEX, st.lists(CLASS_NAMES, min_size=1, max_size=2)),
    st.tuples(st.just("objects"), COPY_INDEX, st.lists(CLASS_NAMES, min_size=1, max_size=3)),
    st.tuples(st.just("merge"), COPY_INDEX, st.integers(1, 2)),
    st.tuples(st.just("purge"), COPY_INDEX, st.none()),
)


def save_named_mask(study, case, class_names, has_instances):
    """Save one stripe per class name, adding missing classes. Return the revision id."""
    labels, object_classes = create_stripe_mask(0), {}
    for label, name in enumerate(class_names, start=1):
        is_known = name in study.classes
        object_classes[label] = (
            study.classes.index(name) + 1 if is_known else add_class(study, name)
        )
        labels[label] = label if has_instances else object_classes[label]
    edit = Edit(
        case.id, labels, case.heads[1], object_classes=object_classes if has_instances else None
    )
    return save_edit(study, edit).heads[1]


@settings(max_examples=15)
@given(st.lists(STEP, min_size=6, max_size=14))
def test_random_merges_change_no_class_name_and_lose_no_revision(steps):
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        study, *_ = create_small_study(root, ["a.png", "b.png"])
        update_class(study, 1, "polyp")
        copies = [study, copy_study(study, root / "b"), copy_study(study, root / "c")]
        expected_names, purged_revision_ids = {}, set()
        final_merges = [("merge", index, offset) for index in range(3) for offset in (1, 2)]
        for step_index, (action, copy_index, argument) in enumerate([*steps, *final_merges]):
            study = copies[copy_index]
            cases = list_all_cases(study)
            if action == "merge":
                merge_studies(study, copies[(copy_index + argument) % 3])
            elif action == "purge" and len(cases) == 2:
                purged_revision_ids |= {
                    revision.id for revision in list_revisions(study, cases[0].id)
                }
                purge_case(study, cases[0].id)
            elif action != "purge":
                names = sorted(argument if action == "objects" else set(argument))
                case = cases[step_index % len(cases)]
                expected_names[save_named_mask(study, case, names, action == "objects")] = names
        surviving_ids = set()
        for study in copies:
            for case in list_all_cases(study):
                for revision in list_revisions(study, case.id):
                    assert list_class_names(study, revision.id) == expected_names[revision.id]
                    surviving_ids.add(revision.id)
        assert surviving_ids >= expected_names.keys() - purged_revision_ids
