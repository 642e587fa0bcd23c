import numpy as np
import pytest
from support.images import create_blob
from support.studies import (
    SHAPE,
    create_small_study,
    decide_case,
    save_stripe_edit,
    save_stripe_prediction,
)

from freqseg.fewshot import (
    StudyLearner,
    find_learned_model,
    list_proposal_scores,
    save_learned_model,
)
from freqseg.inference import find_seen_images
from freqseg.models import read_card
from freqseg.study import Edit, get_case, list_all_cases, save_edit, set_splits


@pytest.fixture
def study_and_case_ids(tmp_path):
    study, *case_ids = create_small_study(tmp_path, [f"{name}.png" for name in "abcdef"])
    return study, case_ids


def approve_blob(study, case_ids, index, is_inverted=False):
    labels = (create_blob(index, SHAPE)[1] ^ is_inverted).astype(np.uint16)
    save_edit(study, Edit(case_ids[index], labels, get_case(study, case_ids[index]).heads[1]))
    decide_case(study, case_ids[index])


def test_first_masks_are_all_learned_and_test_cases_never(study_and_case_ids, tmp_path):
    study, case_ids = study_and_case_ids
    set_splits(study, {case_ids[5]: "test"})
    approve_blob(study, case_ids, 5)
    learner = StudyLearner(study, dinov2=False, device="cpu")
    assert learner.update_model().model_directory is None
    for index in range(3):
        approve_blob(study, case_ids, index)
        update = learner.update_model()
        assert read_card(update.model_directory).data[-1].images == index + 1
    assert learner.update_model().model_directory is None
    save_learned_model(update.model_directory, tmp_path / "my-model")
    card = read_card(tmp_path / "my-model")
    hashes = [case.perceptual_hash for case in list_all_cases(study)]
    assert (card.name, find_seen_images(hashes, [card])) == ("my-model", {0, 1, 2})


def test_worse_update_is_not_used_even_after_a_restart(study_and_case_ids):
    study, case_ids = study_and_case_ids
    set_splits(study, dict.fromkeys(case_ids[:5], "train") | {case_ids[5]: "val"})
    for index in (0, 5):
        approve_blob(study, case_ids, index)
    first_update = StudyLearner(study, dinov2=False, device="cpu").update_model()
    for index in range(5):
        approve_blob(study, case_ids, index, is_inverted=True)
    update = StudyLearner(study, dinov2=False, device="cpu").update_model()
    assert update.model_directory is None
    assert find_learned_model(study, None) == first_update.model_directory
    assert "not used" in update.message


def test_proposals_are_scored_against_final_masks_in_sign_off_order(study_and_case_ids):
    study, case_ids = study_and_case_ids
    for case_id, final_width in ((case_ids[1], 12), (case_ids[0], 4)):
        save_stripe_prediction(study, case_id, 4)
        save_stripe_edit(study, case_id, final_width)
        decide_case(study, case_id)
    assert list_proposal_scores(study) == [("b.png", "net@abc", 0.5), ("a.png", "net@abc", 1)]
