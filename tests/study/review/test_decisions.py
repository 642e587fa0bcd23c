import math

import numpy as np
import pytest
from support.studies import (
    SHAPE,
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_case_status,
    get_stripe_width,
    load_case_pixels,
    save_stripe_edit,
    save_stripe_prediction,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    Edit,
    RevisionKind,
    add_comment,
    compute_case_agreement,
    compute_study_agreement,
    get_case,
    list_case_history,
    list_revisions,
    load_mask,
    record_decision,
    save_edit,
    set_pixel_spacings,
    withdraw_decision,
)


@pytest.fixture
def study_and_case_id(tmp_path):
    return create_small_study(tmp_path, ["a.png"])


def test_edit_invalidates_approval_permanently(study_and_case_id):
    save_stripe_prediction(*study_and_case_id, 5)
    assert decide_case(*study_and_case_id).status == "approved"
    assert save_stripe_edit(*study_and_case_id, 6).status == "waiting"
    assert save_stripe_edit(*study_and_case_id, 5).status == "waiting"
    assert list_revisions(*study_and_case_id)[-1].model == "net@abc"


def test_changed_image_invalidates_approval_permanently(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    path = decide_case(*study_and_case_id).location.path
    set_pixel_spacings(study_and_case_id[0], {study_and_case_id[1]: (0.1, 0.1)}, "a line")
    write_random_image(path, 99)
    changed_case = load_case_pixels(*study_and_case_id)
    assert (changed_case.status, changed_case.spacing, get_stripe_width(*study_and_case_id)) == (
        "waiting",
        None,
        5,
    )
    write_random_image(path, 0)
    assert load_case_pixels(*study_and_case_id).status == "waiting"


def test_rewriting_equal_pixels_keeps_approval(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    write_random_image(decide_case(*study_and_case_id).location.path, 0)
    assert load_case_pixels(*study_and_case_id).status == "approved"


@pytest.mark.parametrize(
    ("save_revision", "shape"), [(save_stripe_prediction, SHAPE), (save_stripe_edit, (30, 30))]
)
def test_mask_invalidated_by_a_new_image_remains_in_history(
    study_and_case_id, save_revision, shape
):
    write_random_image(save_revision(*study_and_case_id, 5).location.path, 99, shape)
    assert load_case_pixels(*study_and_case_id).heads[1] is None
    assert len(list_revisions(*study_and_case_id)) == 1


def test_decision_on_stale_state_is_rejected(study_and_case_id):
    study, _ = study_and_case_id
    displayed_case = save_stripe_edit(*study_and_case_id, 5)
    save_stripe_edit(*study_and_case_id, 6, "Bob")
    with pytest.raises(FreqsegError, match="changed the mask"):
        record_decision(study, displayed_case, "approved", "Ann")
    displayed_case = get_case(*study_and_case_id)
    decide_case(*study_and_case_id, "needs correction", "Bob")
    with pytest.raises(FreqsegError, match="another user"):
        record_decision(study, displayed_case, "approved", "Ann")
    write_random_image(displayed_case.location.path, 99)
    load_case_pixels(*study_and_case_id)
    with pytest.raises(FreqsegError, match="image has changed"):
        record_decision(study, displayed_case, "approved", "Ann")


def test_displayed_mask_is_approved_despite_a_concurrent_prediction(study_and_case_id):
    displayed_case = save_stripe_prediction(*study_and_case_id, 5)
    save_stripe_prediction(*study_and_case_id, 9)
    assert (
        record_decision(study_and_case_id[0], displayed_case, "approved", "Ann").status
        == "approved"
    )
    assert get_stripe_width(*study_and_case_id) == 5


def test_prediction_never_replaces_a_user_edit(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    decide_case(*study_and_case_id)
    case = save_edit(
        study_and_case_id[0],
        Edit(study_and_case_id[1], create_stripe_mask(9), None, kind=RevisionKind.PREDICTION),
    )
    assert (case.status, get_stripe_width(*study_and_case_id)) == ("approved", 5)


def test_concurrent_saves_are_kept_and_disputed_until_decided(study_and_case_id):
    study, case_id = study_and_case_id
    parent_id = save_stripe_prediction(*study_and_case_id, 4).heads[1]
    save_edit(study, Edit(case_id, create_stripe_mask(5), parent_id, "Ann"))
    assert (
        save_edit(study, Edit(case_id, create_stripe_mask(6), parent_id, "Bob")).status
        == "disputed"
    )
    assert [load_mask(study, item.id)[2].sum() for item in list_revisions(*study_and_case_id)] == [
        4,
        5,
        6,
    ]
    assert decide_case(*study_and_case_id).status == "approved"


@pytest.mark.parametrize(
    ("verdict", "reviewer", "cause"),
    [
        ("approved", "Ann", "no mask"),
        ("unreadable", " ", "name"),
        ("reference", "A", "must be one of"),
    ],
)
def test_invalid_decision_is_rejected(study_and_case_id, verdict, reviewer, cause):
    with pytest.raises(FreqsegError, match=cause):
        decide_case(*study_and_case_id, verdict, reviewer)


@pytest.mark.parametrize("labels", [np.full(SHAPE, -1), np.full(SHAPE, 70000), np.ones((3, 3))])
def test_lossy_or_misshapen_mask_is_rejected(study_and_case_id, labels):
    with pytest.raises(FreqsegError):
        save_edit(study_and_case_id[0], Edit(study_and_case_id[1], labels, None))
    assert list_revisions(*study_and_case_id) == []


def test_empty_mask_differs_from_missing_mask(study_and_case_id):
    assert get_stripe_width(*study_and_case_id) is None
    save_stripe_edit(*study_and_case_id, 0)
    assert (decide_case(*study_and_case_id).status, get_stripe_width(*study_and_case_id)) == (
        "no lesion",
        0,
    )


def test_withdrawing_no_lesion_restores_the_mask_unapproved(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    decide_case(*study_and_case_id)
    decide_case(*study_and_case_id, "no lesion")
    assert get_stripe_width(*study_and_case_id) == 0
    assert withdraw_decision(*study_and_case_id, "Ann").status == "waiting"
    assert get_stripe_width(*study_and_case_id) == 5
    with pytest.raises(FreqsegError, match="no decision"):
        withdraw_decision(*study_and_case_id, "Ann")


def test_withdrawal_reactivates_no_earlier_verdict(study_and_case_id):
    decide_case(*study_and_case_id, "unreadable")
    decide_case(*study_and_case_id, "no lesion")
    assert withdraw_decision(*study_and_case_id, "Ann").status == "waiting"
    assert get_stripe_width(*study_and_case_id) is None


def test_history_describes_each_event_and_author(study_and_case_id):
    save_stripe_prediction(*study_and_case_id, 5)
    save_stripe_edit(*study_and_case_id, 6, tool="brush")
    decide_case(*study_and_case_id)
    add_comment(*study_and_case_id, "<b>=odd</b>", "Bob")
    assert get_case_status(*study_and_case_id) == "approved"
    withdraw_decision(*study_and_case_id, "Bob")
    assert [event.description for event in list_case_history(*study_and_case_id)] == [
        "Predicted by net@abc, threshold 0.5",
        "Edited by Ann (brush)",
        "Marked approved by Ann",
        "Comment by Bob: <b>=odd</b>",
        "Decision withdrawn by Bob",
    ]


def record_both_readings(study, case_id, first_width, second_width):
    save_stripe_edit(study, case_id, first_width)
    decide_case(study, case_id)
    save_stripe_edit(study, case_id, second_width, "Bob", reading=2)
    return decide_case(study, case_id, reviewer="Bob", reading=2)


def test_second_reading_requires_another_reviewer_and_keeps_the_first_mask(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    decide_case(*study_and_case_id)
    with pytest.raises(FreqsegError, match="another reviewer"):
        decide_case(*study_and_case_id, "no lesion", "ANN", reading=2)
    assert decide_case(*study_and_case_id, "no lesion", "Bob", reading=2).status == "disputed"
    assert get_stripe_width(*study_and_case_id) == 5


def test_adjudication_resolves_dispute_without_changing_agreement(study_and_case_id):
    study, _ = study_and_case_id
    assert record_both_readings(*study_and_case_id, 10, 6).status == "disputed"
    save_stripe_edit(*study_and_case_id, 8, "Cy")
    assert decide_case(*study_and_case_id, reviewer="Cy").status == "approved"
    agreement = compute_case_agreement(study, get_case(*study_and_case_id))
    assert (agreement.first.reviewer, agreement.dice, agreement.hd95) == ("Ann", 2 * 6 / 16, 4)
    assert math.isnan(compute_study_agreement(study).kappa)
    assert decide_case(*study_and_case_id, "no lesion", "Bob", reading=2).status == "disputed"


def test_dispute_cannot_be_resolved_from_stale_state(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    displayed_case = decide_case(*study_and_case_id)
    decide_case(*study_and_case_id, "no lesion", "Bob", reading=2)
    with pytest.raises(FreqsegError, match="review it again"):
        record_decision(study_and_case_id[0], displayed_case, "approved", "Ann")


def test_invalidated_approval_is_not_a_first_reading(study_and_case_id):
    save_stripe_edit(*study_and_case_id, 5)
    decide_case(*study_and_case_id)
    save_stripe_edit(*study_and_case_id, 6)
    decide_case(*study_and_case_id, "no lesion", "Bob", reading=2)
    assert compute_case_agreement(study_and_case_id[0], get_case(*study_and_case_id)) is None
    assert decide_case(*study_and_case_id).status == "disputed"


def test_study_agreement_matches_analytic_kappa(tmp_path):
    study, *case_ids = create_small_study(tmp_path, [f"{index}.png" for index in range(4)])
    widths = [(5, 5), (5, 5), (0, 0), (5, 0)]
    statuses = [
        record_both_readings(study, item, *width_pair).status
        for item, width_pair in zip(case_ids, widths, strict=True)
    ]
    assert statuses == ["approved", "approved", "no lesion", "disputed"]
    # They agree on 3 of 4, and by chance on 3/4 * 1/2 + 1/4 * 1/2.
    assert compute_study_agreement(study).kappa == pytest.approx((0.75 - 0.5) / (1 - 0.5))
    assert compute_study_agreement(study).mean_dice == 0.75
