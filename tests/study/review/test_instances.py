"""Objects with classes, and ignored pixels, in revisions."""

import pytest
from support.studies import create_small_study, create_stripe_mask, decide_case

from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL
from freqseg.study import (
    Edit,
    WriteQueue,
    add_class,
    get_case,
    get_revision,
    load_labelled_mask,
    open_study,
    remove_last_class,
    save_edit,
    withdraw_decision,
)

# Three touching objects.
LABELS = create_stripe_mask(9) + create_stripe_mask(6) + create_stripe_mask(3)


@pytest.fixture
def study_and_case_id(tmp_path):
    study, case_id = create_small_study(tmp_path, ["a.png"])
    add_class(study, "vessel")
    study.save_settings(has_instances=True)
    save_edit(study, Edit(case_id, LABELS, None, object_classes={3: 2}))
    return study, case_id


def create_edit(study, case_id, labels=LABELS, **fields):
    return Edit(case_id, labels, get_case(study, case_id).heads[1], **fields)


def list_objects(study, case_id):
    return load_labelled_mask(study, get_case(study, case_id).heads[1]).list_objects()


def test_edit_inherits_object_classes(study_and_case_id):
    save_edit(study_and_case_id[0], create_edit(*study_and_case_id, LABELS * (LABELS != 2)))
    assert list_objects(*study_and_case_id) == {1: 1, 3: 2}


def test_changing_only_a_class_changes_the_digest(study_and_case_id):
    study, case_id = study_and_case_id
    approved_id = decide_case(study, case_id).heads[1]
    case = save_edit(study, create_edit(study, case_id, object_classes={2: 2}))
    assert case.status == "waiting"
    assert get_revision(study, case.heads[1]).digest != get_revision(study, approved_id).digest


def test_withdrawing_no_lesion_restores_object_classes(study_and_case_id):
    decide_case(*study_and_case_id, "no lesion")
    withdraw_decision(*study_and_case_id, "Ann")
    assert list_objects(*study_and_case_id) == {1: 1, 2: 1, 3: 2}


def test_only_a_class_without_objects_can_be_removed(study_and_case_id):
    study, _ = study_and_case_id
    add_class(study, "unused")
    remove_last_class(study)
    with pytest.raises(FreqsegError, match="in use"):
        remove_last_class(study)


def test_recovery_file_keeps_object_classes(study_and_case_id, tmp_path):
    study, case_id = study_and_case_id
    queue = WriteQueue()
    queue.enqueue_edit(study, create_edit(study, case_id, object_classes={1: 2}), print)
    moved_directory = study.directory.rename(tmp_path / "moved")
    assert queue.flush_writes()
    assert list_objects(open_study(moved_directory), case_id) == {1: 2, 2: 1, 3: 1}


def test_mask_with_only_ignored_pixels_has_no_lesion(study_and_case_id):
    study, case_id = study_and_case_id
    save_edit(study, create_edit(study, case_id, create_stripe_mask(4) * IGNORE_LABEL))
    assert decide_case(study, case_id).status == "no lesion"
