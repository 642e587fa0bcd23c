"""Which masks can test a fine-tuned model, and how objects and ignored pixels are read."""

import numpy as np
import pytest
from support.blob_studies import add_blob_case, add_corrected_cases
from support.images import create_blob

import freqseg
from freqseg.finetuning import find_test_set_warning
from freqseg.finetuning.dataset import create_dataset
from freqseg.finetuning.verified_masks import get_verified_masks
from freqseg.images import IGNORE_LABEL, compute_perceptual_hash
from freqseg.study import Edit, get_case, record_decision, save_edit


@pytest.fixture
def study(tmp_path):
    return freqseg.open_study(tmp_path / "study", create=True)


def test_warning_names_why_no_case_can_test_the_model(study):
    add_corrected_cases(study, 2, 1, 0)
    hashes = (compute_perceptual_hash(create_blob(100)[0]),)
    card = freqseg.list_models()[0].model_copy(update={"training_hashes": hashes})
    assert "no approved case" in find_test_set_warning(study, card)
    add_blob_case(study, 1, "test", predicted=create_blob(1)[1])
    assert "unedited prediction" in find_test_set_warning(study, card)
    add_blob_case(study, 2, "test", final=create_blob(2)[1])
    assert find_test_set_warning(study, card) is None
    hashes = (compute_perceptual_hash(create_blob(2)[0]),)
    seen_card = card.model_copy(update={"training_hashes": hashes})
    assert "trained on every test group" in find_test_set_warning(study, seen_card)


def test_objects_are_trained_as_their_classes(study):
    study.save_settings(classes=["gland", "vessel"], has_instances=True)
    case = get_case(study, add_blob_case(study, 1))
    labels = np.zeros(case.shape, np.uint16)
    labels[0, :4] = 1, 2, 7, IGNORE_LABEL
    edit = Edit(case.id, labels, None, "Ann", object_classes={1: 2, 2: 1, 7: 2})
    record_decision(study, save_edit(study, edit), "approved", "Ann")
    [example] = create_dataset(study, get_verified_masks(study), study.classes).examples
    assert example.load()[1][0, :5].tolist() == [2, 1, 2, IGNORE_LABEL, 0]
    np.testing.assert_array_equal(example.load_object_ids(), labels)


def test_ignored_pixels_are_not_scored(study, tmp_path, tiny_model, tiny_recipe):
    add_corrected_cases(study, 2, 1, 0)
    pixels, mask = create_blob(50)
    labels = mask.astype(np.uint16)
    labels[:, : np.flatnonzero(mask.any(axis=0))[10]] = IGNORE_LABEL
    add_blob_case(study, 50, "test", final=labels)
    add_blob_case(study, 51, "train", final=labels)
    result = freqseg.fine_tune(
        study, tiny_model, tmp_path / "new", recipe=str(tiny_recipe), minutes=0.001
    )
    is_scored = labels != IGNORE_LABEL
    predicted = freqseg.load_model(tiny_model).segment(pixels).mask[is_scored] > 0
    expected = 2 * (predicted & mask[is_scored]).sum() / (predicted.sum() + mask[is_scored].sum())
    assert result.fair.old_dice == pytest.approx(expected)
    assert freqseg.load_model(tmp_path / "new").card.classes == ("object",)
